//go:build bench

package scenario

import (
	"fmt"
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
	"github.com/belay-aws/belay/internal/sim/bench"
)

// The model's own times, which are AWS's part of each figure.
const modelBoot, modelStop, modelAttach = 10 * time.Second, 20 * time.Second, 2 * time.Second

// timeEach records a scenario's overhead with one member and with many.
func timeEach(t *testing.T, name string, many int, scenario func(w *sim.World, n int) time.Duration) {
	for size, n := range map[string]int{"one": 1, "many": many} {
		options := measured(0)
		options.Capabilities = sim.AllCapabilities
		options.Account.Timing = account.Timing{Boot: modelBoot, Stop: modelStop, Attach: modelAttach}
		sim.Run(t, options, func(w *sim.World) { bench.Record(w.T, name+"_"+size+"_overhead_s", scenario(w, n).Seconds()) })
	}
}

func slowestReply(w *sim.World, r sim.Result) (took time.Duration) {
	for _, request := range succeeds(w, r).Requests {
		took = max(took, request.Await().Took)
	}
	return took
}

// slowestHook launches instances, and returns the time from their running to the last hook's end.
func slowestHook(w *sim.World, group string, n int) (took time.Duration) {
	w.Settle()
	running, ids := time.Now().Add(modelBoot), w.Home.ScaleOut(group, n)
	w.Sleep(10 * time.Minute)
	for _, id := range ids {
		took = max(took, hookAnswered(w, "join", id, "CONTINUE").Sub(running))
	}
	return took
}

func TestSpeedOfHandOver(t *testing.T) {
	volumes := func(w *sim.World, n int) func() []sim.Resource {
		all := newPool(w, "Volume", 0, n)
		return func() (template []sim.Resource) {
			for i, id := range neighbours(w, n) {
				template = append(template, all[i].attachment(id, allowingStop()))
				template[i].LogicalID = fmt.Sprint("Data", i)
			}
			return template
		}
	}
	timeEach(t, "attach", 20, func(w *sim.World, n int) time.Duration {
		return slowestReply(w, w.Stack("db").Create(volumes(w, n)()...)) - modelAttach
	})
	timeEach(t, "handover", 20, func(w *sim.World, n int) time.Duration {
		onNewServers := volumes(w, n)
		succeeds(w, w.Stack("db").Create(onNewServers()...))
		w.Settle()
		return slowestReply(w, w.Stack("db").Update(onNewServers()...)) - modelStop - 2*modelAttach
	})
	timeEach(t, "pool", 50, func(w *sim.World, n int) time.Duration {
		newPool(w, "Volume", 0, n)
		group := statefulGroup(w, 1)
		succeeds(w, w.Stack("rule").Create(hookedRule(w, nil, poolEntry("Volume"))))
		return slowestHook(w, group, n) - modelAttach
	})
}

func TestSpeedOfNATRoutes(t *testing.T) {
	timeEach(t, "nat", 20, func(w *sim.World, n int) time.Duration {
		var entries []any
		for i := range n {
			table, _ := privateTable(w, fmt.Sprint("private", i))
			entries = append(entries, natEntry(table))
		}
		group := statefulGroup(w, 1)
		succeeds(w, w.Stack("nat").Create(hookedRule(w, nil, entries...)))
		return slowestHook(w, group, 1)
	})
}

func TestSpeedOfMovingServersApart(t *testing.T) {
	timeEach(t, "apart", 6, func(w *sim.World, n int) time.Duration {
		spec, b, ids := inFirstZone(w), newGroup(w, "web", 0), neighbours(w, n)
		spec.PlacementGroup = w.Home.AddPlacementGroup("spread", "spread")
		succeeds(w, w.Stack("web").Create(b.targets(ids)))
		w.Settle()
		took := slowestReply(w, w.Stack("apart").Create(apart(append(w.Home.AddInstances(1, spec), ids...), allowingStop())))
		for _, id := range ids {
			took -= modelStop + modelBoot + w.Account.HealthDelay(id)
		}
		return took
	})
}
