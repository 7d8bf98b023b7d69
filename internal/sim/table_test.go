package sim_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/store"
)

func incompressible(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func TestTheTableBillsAsDynamoDBDoes(t *testing.T) {
	options := playing(sim.Reconcile, func(ctx context.Context, env sim.Env, _ json.RawMessage) (any, error) {
		item := store.Item{Key: key, Version: "1", Shelf: "a", Data: incompressible(4500)}
		first := env.Store.Put(ctx, item, store.Expect{}) // 5 units, and 1 for the index
		item.Version = "2"
		refused := env.Store.Put(ctx, item, store.Expect{}) // 5
		_, bumped := env.Store.Bump(ctx, key, "b")          // 5, and 2 for the index
		_, got := env.Store.Get(ctx, key)                   // 2
		_, listed := env.Store.List(ctx, "b")               // 0.5
		return errors.Is(refused, store.ErrConflict), errors.Join(first, bumped, got, listed)
	})
	options.Meter = true
	sim.Run(t, options, func(w *sim.World) {
		conflict, _ := w.Invoke(sim.Reconcile, "")
		equal(w.T, "conflict", string(conflict), "true")
		equal(w.T, "units", []float64{w.Usage().WriteUnits, w.Usage().ReadUnits}, []float64{18, 2.5})
	})
}

func TestTheIndexLagsAndItemsExpireLate(t *testing.T) {
	options := playing("", nil)
	options.IndexLag, options.ExpiryLag = time.Second, time.Hour
	sim.Run(t, options, func(w *sim.World) {
		w.Ledger.Load([]store.Item{{Key: key, Version: "1", Shelf: "a", Expires: time.Now()}})
		var counts []int
		for _, pause := range []time.Duration{0, time.Minute, time.Hour, time.Second} {
			w.Sleep(pause)
			keys, _ := w.Ledger.List(w.T.Context(), "a")
			counts = append(counts, len(w.Ledger.Items()), len(keys))
		}
		equal(w.T, "items and keys", counts, []int{1, 0, 1, 1, 0, 1, 0, 0})
	})
}

func TestAnItemOver400KBIsRefused(t *testing.T) {
	sim.Run(t, playing("", nil), func(w *sim.World) {
		err := w.Ledger.Put(w.T.Context(), store.Item{Key: key, Version: "1", Data: incompressible(400 << 10)}, store.Expect{})
		equal(w.T, "code", cloud.Code(err), "ValidationException")
	})
}
