package store_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/store"
	"github.com/google/go-cmp/cmp"
)

func TestMemoryKeepsTheContract(t *testing.T) { contract(t, &store.Memory{}) }

// contract is what the ledger may assume of any Store.
func contract(t *testing.T, s store.Store) {
	promises := map[string]func(table){
		"an absent item reads as its key alone":          absentItem,
		"an item comes back as it was put":               roundTrip,
		"a put needs the version that it expects":        expectVersion,
		"a put needs the counter that it expects":        expectCounter,
		"repeating a put that took effect succeeds":      repeatedPut,
		"of racing puts exactly one wins":                racingPuts,
		"no concurrent bump is lost":                     racingBumps,
		"a bump keeps the data and saves it from expiry": bumpKeepsData,
		"a delete spares an item that has changed":       conditionalDelete,
		"a query reads every page, in order":             longQuery,
		"a shelf lists what is on it now":                shelves,
	}
	for name, promise := range promises {
		t.Run(name, func(t *testing.T) {
			promise(table{t, s, store.Key{Partition: rand.Text(), Sort: `a "quoted" #key :é`}})
		})
	}
}

// A table is a Store under test, with a key that no other test uses.
type table struct {
	*testing.T
	store.Store
	key store.Key
}

func (t table) item(version string) store.Item {
	return store.Item{Key: t.key, Format: 1, Version: version, Data: []byte("data " + version)}
}

func (t table) put(item store.Item, expect store.Expect, want error) {
	t.Helper()
	if err := t.Put(t.Context(), item, expect); !errors.Is(err, want) {
		t.Fatalf("Put(%s) = %v, want %v", item.Version, err, want)
	}
}

func (t table) bump(shelf string) store.Item {
	item, err := t.Bump(t.Context(), t.key, shelf)
	if err != nil {
		t.Error(err)
	}
	return item
}

func (t table) equal(want, got any, err error) {
	t.Helper()
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatalf("error %v, (-want +got):\n%s", err, diff)
	}
}

func (t table) holds(want store.Item) {
	t.Helper()
	got, err := t.Get(t.Context(), t.key)
	t.equal(want, got, err)
}

func absentItem(t table) { t.holds(store.Item{Key: t.key}) }

func roundTrip(t table) {
	item := t.item("1")
	item.Shelf, item.Expires, item.Data = t.key.Partition, time.Unix(4e9, 0), []byte{0, 255, '\n'}
	t.put(item, store.Expect{}, nil)
	t.holds(item)
	t.put(t.item("2"), store.Expect{Any: true}, nil)
	t.holds(t.item("2"))
}

func expectVersion(t table) {
	t.put(t.item("1"), store.Expect{Version: "0"}, store.ErrConflict)
	t.put(t.item("1"), store.Expect{}, nil)
	t.put(t.item("2"), store.Expect{}, store.ErrConflict)
	t.put(t.item("2"), store.Expect{Version: "0"}, store.ErrConflict)
	t.holds(t.item("1"))
	t.put(t.item("2"), store.Expect{Version: "1"}, nil)
	t.holds(t.item("2"))
}

func expectCounter(t table) {
	t.put(t.item("1"), store.Expect{Counter: new(int64(0))}, nil)
	t.bump(t.key.Partition)
	next := t.item("2")
	t.put(next, store.Expect{Version: "1", Counter: new(int64(0))}, store.ErrConflict)
	t.put(next, store.Expect{Version: "1", Counter: new(int64(1))}, nil)
	next.Counter = 1
	t.holds(next)
}

func repeatedPut(t table) {
	t.put(t.item("1"), store.Expect{}, nil)
	t.put(t.item("1"), store.Expect{}, nil)
	t.holds(t.item("1"))
}

func race(n int, run func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { run(i) })
	}
	group.Wait()
}

func racingPuts(t table) {
	var won atomic.Int32
	race(20, func(i int) {
		if t.Put(t.Context(), t.item(fmt.Sprint(i)), store.Expect{}) == nil {
			won.Add(1)
		}
	})
	t.equal(int32(1), won.Load(), nil)
}

func racingBumps(t table) {
	race(20, func(int) { t.bump(t.key.Partition) })
	t.holds(store.Item{Key: t.key, Counter: 20, Shelf: t.key.Partition})
	t.put(t.item("1"), store.Expect{}, nil) // a bumped item has still never been put
}

func bumpKeepsData(t table) {
	item := t.item("1")
	item.Expires = time.Unix(4e9, 0)
	t.put(item, store.Expect{}, nil)
	item.Expires, item.Counter, item.Shelf = time.Time{}, 1, t.key.Partition
	t.equal(item, t.bump(item.Shelf), nil)
	t.holds(item)
}

func conditionalDelete(t table) {
	t.put(t.item("1"), store.Expect{}, nil)
	t.equal(nil, nil, t.Delete(t.Context(), t.key, "0"))
	t.holds(t.item("1"))
	for range 2 {
		t.equal(nil, nil, t.Delete(t.Context(), t.key, "1"))
		t.holds(store.Item{Key: t.key})
	}
}

// longQuery writes more than the megabyte that DynamoDB returns at a time.
func longQuery(t table) {
	want := make([]store.Item, 6)
	for i := len(want) - 1; i >= 0; i-- {
		want[i] = t.item("1")
		want[i].Sort, want[i].Data = fmt.Sprint(i), make([]byte, 250_000)
		_, _ = rand.Read(want[i].Data)
		t.put(want[i], store.Expect{}, nil)
	}
	got, err := t.Query(t.Context(), t.key.Partition)
	if err != nil || !cmp.Equal(want, got, cmp.Comparer(bytes.Equal)) {
		t.Fatalf("got %d items and error %v, want the %d that were put, in order", len(got), err, len(want))
	}
}

func shelves(t table) {
	shelf := t.key.Partition
	var keys []store.Key
	for _, sort := range []string{"c", "b", "a"} {
		item := t.item("1")
		item.Sort, item.Shelf = sort, shelf
		t.put(item, store.Expect{}, nil)
		keys = append(keys, item.Key)
	}
	t.key = keys[1]
	t.put(t.item("2"), store.Expect{Version: "1"}, nil)
	got, err := t.List(t.Context(), shelf)
	t.equal([]store.Key{keys[2], keys[0]}, got, err)
}
