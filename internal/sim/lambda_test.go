package sim_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/store"
)

var key = store.Key{Partition: "p", Sort: "s"}

func TestFaultsDoWhatTheySay(t *testing.T) {
	type outcome struct {
		Bumps  int64
		Failed bool
	}
	// The toy bumps twice, and ignores errors and its context as best it can.
	options := playing(sim.Reconcile, func(ctx context.Context, env sim.Env, _ json.RawMessage) (any, error) {
		_, err := env.Store.Bump(ctx, key, "shelf")
		_, _ = env.Store.Bump(context.WithoutCancel(ctx), key, "shelf")
		return nil, err
	})
	for fault, want := range map[sim.Fault]outcome{
		{}:                        {2, false},
		{Effect: sim.FailBefore}:  {1, true},
		{Effect: sim.FailAfter}:   {2, true},
		{Effect: sim.Twice}:       {3, false},
		{Effect: sim.CrashBefore}: {0, true},
		{Effect: sim.CrashAfter}:  {1, true},
		{Delay: 59 * time.Second}: {2, false},
		{Delay: 61 * time.Second}: {0, true},
	} {
		sim.Run(t, options, func(w *sim.World) {
			w.Inject(sim.On("UpdateItem", 1, fault))
			_, err := w.Invoke(sim.Reconcile, "")
			w.Settle()
			item, _ := w.Ledger.Get(w.T.Context(), key)
			equal(w.T, string(fault.Effect)+fault.Delay.String(), outcome{item.Counter, err != nil}, want)
		})
	}
}

func TestAnAsyncInvokeThatTimesOutIsTriedThreeTimesAndQueued(t *testing.T) {
	starts := make(chan string, 9)
	options := playing(sim.InstanceEvent, func(ctx context.Context, _ sim.Env, _ json.RawMessage) (any, error) {
		starts <- time.Now().UTC().Format("04:05")
		<-ctx.Done()
		return nil, ctx.Err()
	})
	options.NoSweep = true
	sim.Run(t, options, func(w *sim.World) {
		w.InvokeAsync(sim.InstanceEvent, "")
		w.Settle()
		equal(w.T, "attempts", len(starts), 3)
		equal(w.T, "starts", []string{<-starts, <-starts, <-starts}, []string{"00:00", "02:00", "05:00"})
		equal(w.T, "GB-seconds", w.Usage().GBSeconds, 3*60*0.125)
		if queue := w.FailureQueue(); len(queue) != 1 || !errors.Is(queue[0].Err, sim.ErrTimedOut) {
			w.T.Errorf("failure queue: %v", queue)
		}
	})
}

func TestInvokesOverTheConcurrencyLimitWaitTheirTurn(t *testing.T) {
	options := playing(sim.InstanceEvent, func(ctx context.Context, env sim.Env, _ json.RawMessage) (any, error) {
		time.Sleep(10 * time.Second)
		return env.Store.Bump(ctx, key, "shelf")
	})
	options.Concurrency = 2
	sim.Run(t, options, func(w *sim.World) {
		for range 5 {
			w.InvokeAsync(sim.InstanceEvent, "")
		}
		w.Sleep(11 * time.Second)
		equal(w.T, "early calls", len(w.Calls()), 2)
		w.Settle()
		equal(w.T, "calls", len(w.Calls()), 5)
		equal(w.T, "uses", w.Uses(), []sim.Use{{Function: sim.InstanceEvent, Service: "dynamodb", Action: "UpdateItem"}})
	})
}

func TestRedeployingChangesTheConfigAndKeepsTheLedger(t *testing.T) {
	options := playing(sim.Reconcile, func(ctx context.Context, env sim.Env, _ json.RawMessage) (any, error) {
		item, err := env.Store.Bump(ctx, key, "shelf")
		env.Log.Info("bumped", "tag", env.RequiredTag, "to", item.Counter)
		return nil, err
	})
	sim.Run(t, options, func(w *sim.World) {
		for _, tag := range []string{"old", "new"} {
			w.Redeploy(sim.Config{RequiredTag: tag})
			_, _ = w.Invoke(sim.Reconcile, "")
		}
		equal(w.T, "lines", len(w.Logs(`"tag":"new","to":2`)), 1)
	})
}
