package scenario

import (
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

func TestTheSweepAnswersWhenNoWriterCanRun(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		unchanged := asItWas(w)
		create := request(w, cfn.RequestCreate, b.targets(w.Servers(1), sim.Props{"ServiceTimeout": 600})).Deliver()
		w.Sleep(3 * time.Second)
		heal := w.Inject(func(c sim.Call) (fault sim.Fault) {
			if c.Function == sim.Reconcile {
				fault.Effect = sim.CrashBefore
			}
			return fault
		})
		says(w, create.Await().Reason, "i-", "raise Timeout")
		heal()
		w.Settle()
		unchanged()
	})
}

func TestTheSweepAndAWriterNeverGiveTwoVerdicts(t *testing.T) {
	// The writer is paused with a pass in hand while the sweep times the request out.
	options := sim.Options{Account: account.Options{HealthDelay: func(string) time.Duration { return 20 * time.Second }}}
	onBoth(t, options, 0, func(w *sim.World, b balancer) {
		ids := w.Servers(2)
		request(w, cfn.RequestCreate, b.targets(ids[:1])).Deliver().Await()
		update := request(w, cfn.RequestUpdate, b.targets(ids[1:], sim.Props{"Timeout": 30})).Deliver()
		w.Sleep(19 * time.Second)
		paused := false
		w.Inject(func(c sim.Call) (fault sim.Fault) {
			if c.Function == sim.Reconcile && c.Action == "UpdateItem" && !paused {
				paused, fault.Delay = true, 20*time.Second
			}
			return fault
		})
		w.Sleep(10 * time.Second)
		_, _ = w.Invoke(sim.Sweep, struct{}{})
		w.Settle()
		equal(w, "replies", len(update.Replies()), 1)
		equal(w, "succeeded", update.Await().OK(), false)
		b.is(account.Healthy, ids[0])
		b.is(account.Absent, ids[1])
	})
}

func TestDriftIsReportedOnceAndNotFought(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids := w.Servers(2)
		succeeds(w, w.Stack("web").Create(b.targets(ids)))
		w.Home.Deregister(b.id, ids[0])
		w.Sleep(time.Hour)
		b.is(account.Absent, ids[0])
		equal(w, "drift events", len(w.Published("Belay Drift Detected")), 1)
		says(w, w.Published()[0].Detail, ids[0], "stack/web")
		equal(w, "metrics", len(w.Logs(`"Drift":1`, `"_aws"`)), 1)
		equal(w, "executions", len(w.Executions()), 2)
	})
}

func TestDriftIsRepairedOnRequest(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids := w.Servers(1)
		succeeds(w, w.Stack("web").Create(b.targets(ids, sim.Props{"Drift": "repair"})))
		w.Home.Deregister(b.id, ids...)
		w.Sleep(7 * time.Minute)
		b.is(account.Healthy, ids...)
		succeeds(w, w.Stack("web").Delete())
		b.is(account.Absent, ids...)
	})
}

func TestTheSweepStartsNothingForAParentThatIsInOrder(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		succeeds(w, w.Stack("web").Create(b.targets(w.Servers(2))))
		w.Settle()
		w.ResetUsage()
		w.Sleep(time.Hour)
		equal(w, "executions", w.Usage().Executions, 0)
		equal(w, "polls", len(w.Calls(b.poll)), 12)
	})
}

func TestTheLedgerEmptiesOnceAllOwnersAreGone(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		succeeds(w, w.Stack("web").Create(b.targets(w.Servers(2))))
		succeeds(w, w.Stack("web").Delete())
		w.Settle()
		for _, item := range w.Ledger.Items() {
			equal(w, item.Partition+" expires", !item.Expires.IsZero() && item.Shelf == "", true)
		}
	})
}

func TestAnExecutionHandsOverLongBeforeTheHistoryLimit(t *testing.T) {
	sim.Run(t, sim.Options{Quiet: true}, func(w *sim.World) {
		b := newGroup(w, "web", 0)
		succeeds(w, w.Stack("rule").Create(fleetRule(w, sim.Props{"Timeout": "7h"}, b.entry())))
		ids := w.Launch(1, fleetTags)
		w.Home.SetFailing(ids[0], true)
		w.Sleep(6 * time.Hour)
		w.Home.SetFailing(ids[0], false)
		w.Settle()
		b.is(account.Healthy, ids...)
		longest := 0
		for _, execution := range w.Executions() {
			longest = max(longest, execution.Events)
		}
		atMost(w, "history events", longest, 12500)
		equal(w, "handed over", len(w.Executions()) > 2, true)
	})
}

func TestTheSweepReportsASubnetThatHasLostItsTable(t *testing.T) {
	sim.Run(t, sim.Options{Config: sim.Config{Capabilities: sim.AllCapabilities}}, func(w *sim.World) {
		table := sim.Props{"RouteTable": w.Home.AddRouteTable(w.VPC.ID, "private"), "Subnets": w.VPC.Subnets}
		succeeds(w, w.Stack("net").Create(sim.Custom("Table", "BelayRouteTable", table)))
		w.Home.Associate(w.VPC.Subnets[0], "")
		w.Sleep(10 * time.Minute)
		equal(w, "drift events", len(w.Published("Belay Drift Detected")), 1)
		says(w, w.Published()[0].Detail, w.VPC.Subnets[0])
	})
}
