package scenario

import (
	"strings"
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

// hookedGroup adds the group asg, by default with the hooks join and leave.
func hookedGroup(w *sim.World, spec account.GroupSpec) string {
	spec.Name, spec.Instance.Subnets = "asg", w.VPC.Subnets
	if spec.Hooks == nil {
		spec.Hooks = []account.Hook{{Name: "join", Timeout: 2 * time.Minute}, {Name: "leave", Terminate: true, Timeout: 2 * time.Minute}}
	}
	return w.Home.AddGroup(spec)
}

func hookedRule(w *sim.World, more sim.Props, attach ...any) sim.Resource {
	return fleetRule(w, with(sim.Props{"Match": sim.Props{"AutoScalingGroup": "asg"}, "LaunchHook": "join", "TerminateHook": "leave"}, more), attach...)
}

// hookEnd returns how one of an instance's hooks last ended.
func hookEnd(w *sim.World, hook, id string) (end account.Change) {
	for _, change := range w.Account.Journal() {
		if change.Kind == account.KindHook && strings.HasSuffix(change.Parent, "/"+hook) && change.Member == id && change.New != "waiting" {
			end = change
		}
	}
	return end
}

func hookAnswered(w *sim.World, hook, id, want string) time.Time {
	w.T.Helper()
	end := hookEnd(w, hook, id)
	equal(w, "hook "+hook+" of "+id, end.New+" by "+end.Actor, want+" by "+sim.Actor)
	return end.At
}

func TestHooksContinueOnceEveryRuleHasPassedAndAfterTheDrain(t *testing.T) {
	underEveryDelivery(t, 5*time.Minute, func(w *sim.World, b balancer) {
		group, second := hookedGroup(w, account.GroupSpec{}), newGroup(w, "second", 0)
		succeeds(w, w.Stack("rule").Create(hookedRule(w, nil, b.entry())))
		succeeds(w, w.Stack("second").Create(fleetRule(w, sim.Props{"Match": sim.Props{"AutoScalingGroup": group}}, second.entry())))
		ids := w.Home.ScaleOut(group, 3)
		w.Sleep(fleetCatchUp)
		for _, id := range ids {
			at := hookAnswered(w, "join", id, "CONTINUE")
			b.wasAt(at, account.Healthy, id)
			second.wasAt(at, account.Healthy, id)
		}
		w.Home.ScaleIn(group, ids...)
		w.Sleep(5*time.Minute + fleetCatchUp)
		for _, id := range ids { // the drain is longer than the hook's timeout, so this needs heartbeats
			b.wasAt(hookAnswered(w, "leave", id, "CONTINUE"), account.Absent, id)
		}
		equal(w, "completions", len(w.Calls("CompleteLifecycleAction")), 6)
	})
}

func TestHooksSurviveACrashAroundAnyWrite(t *testing.T) {
	sim.CrashAtEachWrite(t, sim.Options{}, func(w *sim.World) {
		b := newGroup(w, "web", 20*time.Second)
		group := hookedGroup(w, account.GroupSpec{Hooks: []account.Hook{{Name: "join"}, {Name: "leave", Terminate: true}}})
		succeeds(w, w.Stack("rule").Create(hookedRule(w, nil, b.entry())))
		id := w.Home.ScaleOut(group, 1)[0]
		w.Sleep(5 * time.Minute)
		b.wasAt(hookAnswered(w, "join", id, "CONTINUE"), account.Healthy, id)
		w.Home.ScaleIn(group, id)
		w.Sleep(5 * time.Minute)
		b.wasAt(hookAnswered(w, "leave", id, "CONTINUE"), account.Absent, id)
	})
}

func TestAnUnhealthyLaunchIsAbandonedAndItsCauseKept(t *testing.T) {
	underEveryDelivery(t, 0, func(w *sim.World, b balancer) {
		group := hookedGroup(w, account.GroupSpec{Instance: account.InstanceSpec{Tags: map[string]string{account.FailingTag: "failing"}}})
		succeeds(w, w.Stack("rule").Create(hookedRule(w, sim.Props{"Timeout": "5m"}, b.entry())))
		id := w.Home.ScaleOut(group, 1)[0]
		w.Sleep(15 * time.Minute)
		hookAnswered(w, "join", id, "ABANDON")
		b.is(account.Absent, id)
		says(w, w.Published("Belay Request Failed")[0].Detail, id, "ealth")
		for _, item := range w.Ledger.Items() {
			if item.Sort == "instance/"+id {
				says(w, string(item.Data), "ealth")
				atMost(w, "time short of 30 days", 30*24*time.Hour-time.Until(item.Expires), 15*time.Minute)
				return
			}
		}
		w.T.Fatal("the verdict is gone")
	})
}

func TestOnFailureContinueLetsTheLaunchGoOnWithAWarning(t *testing.T) {
	underEveryDelivery(t, 0, func(w *sim.World, b balancer) {
		group := hookedGroup(w, account.GroupSpec{Instance: account.InstanceSpec{Tags: map[string]string{account.FailingTag: "failing"}}})
		succeeds(w, w.Stack("rule").Create(hookedRule(w, sim.Props{"Timeout": "1m", "OnFailure": "continue"}, b.entry())))
		id := w.Home.ScaleOut(group, 1)[0]
		w.Sleep(5 * time.Minute)
		hookAnswered(w, "join", id, "CONTINUE")
		b.is(account.Failing, id)
		says(w, strings.Join(fleetOutcome(w, id).Warnings, " "), "ealth")
	})
}

func TestAHookThatNoRuleNamesIsLeftAlone(t *testing.T) {
	underEveryDelivery(t, 0, func(w *sim.World, b balancer) {
		group := hookedGroup(w, account.GroupSpec{Hooks: []account.Hook{{Name: "join"}, {Name: "theirs"}}})
		succeeds(w, w.Stack("rule").Create(hookedRule(w, sim.Props{"TerminateHook": ""}, b.entry())))
		id := w.Home.ScaleOut(group, 1)[0]
		w.Sleep(20 * time.Minute)
		hookAnswered(w, "join", id, "CONTINUE")
		equal(w, "lifecycle", w.Home.Lifecycle(id), "Pending:Wait")
		equal(w, "completions", len(w.Calls("CompleteLifecycleAction")), 1)
	})
}

func TestAWarmInstanceIsAttachedOnlyOnceItLeavesThePool(t *testing.T) {
	for name, running := range map[string]bool{"stopped": false, "running": true} {
		t.Run(name, func(t *testing.T) {
			underEveryDelivery(t, 30*time.Second, func(w *sim.World, b balancer) {
				group := hookedGroup(w, account.GroupSpec{WarmRunning: running, ReuseWarm: true})
				succeeds(w, w.Stack("rule").Create(hookedRule(w, nil, b.entry())))
				id := w.Home.Warm(group, 1)[0]
				w.Sleep(fleetCatchUp)
				hookAnswered(w, "join", id, "CONTINUE")
				equal(w, "register calls", len(w.Calls(b.register)), 0)
				for range 2 {
					equal(w, "instance", w.Home.ScaleOut(group, 1)[0], id)
					w.Sleep(fleetCatchUp)
					b.wasAt(hookAnswered(w, "join", id, "CONTINUE"), account.Healthy, id)
					w.Home.ScaleIn(group, id)
					w.Sleep(fleetCatchUp)
					b.wasAt(hookAnswered(w, "leave", id, "CONTINUE"), account.Absent, id)
				}
			})
		})
	}
}

func TestAHookThatHasEndedIsNotTriedAgain(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		group := hookedGroup(w, account.GroupSpec{Hooks: []account.Hook{{Name: "join", Timeout: 30 * time.Second, Continue: true}}})
		succeeds(w, w.Stack("rule").Create(hookedRule(w, sim.Props{"TerminateHook": ""}, b.entry())))
		w.Inject(sim.On("RecordLifecycleActionHeartbeat", -1, sim.Fault{Effect: sim.FailBefore, Err: sim.ErrDenied}))
		id := w.Home.ScaleOut(group, 1)[0]
		w.Home.SetFailing(id, true)
		w.Sleep(2 * time.Minute)
		w.Home.SetFailing(id, false)
		w.Settle()
		equal(w, "completions", len(w.Calls("CompleteLifecycleAction")), 1)
		b.is(account.Healthy, id)
	})
}

func TestManyInstancesLeaveManyBalancersOnSharedPolls(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		var balancers []balancer
		var attach []any
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			balancers = append(balancers, newGroup(w, name, 5*time.Minute))
			attach = append(attach, balancers[len(balancers)-1].entry())
		}
		group := hookedGroup(w, account.GroupSpec{Size: 60})
		succeeds(w, w.Stack("rule").Create(hookedRule(w, nil, attach...)))
		ids := w.Home.GroupMembers(group)
		w.Sleep(time.Minute)
		w.ResetUsage()
		w.Home.ScaleIn(group, ids...)
		w.Sleep(6 * time.Minute)
		for _, id := range ids {
			balancers[4].wasAt(hookAnswered(w, "leave", id, "CONTINUE"), account.Absent, id)
		}
		atMost(w, "polls", len(w.Calls("DescribeTargetHealth")), 80)
		atMost(w, "deregister calls", len(w.Calls("DeregisterTargets")), 15)
		atMost(w, "heartbeats", len(w.Calls("RecordLifecycleActionHeartbeat")), 60*8*2)
		atMost(w, "seconds in functions", int(w.Usage().GBSeconds*8), 300)
	})
}

func TestALaunchHookWorksWhateverAutoScalingsTiming(t *testing.T) {
	options := sim.Options{Account: account.Options{Quirks: account.Quirks{LateGroupTags: true, HookWhilePending: true}}, NoSweep: true}
	onBoth(t, options, 0, func(w *sim.World, b balancer) {
		group := hookedGroup(w, account.GroupSpec{})
		succeeds(w, w.Stack("rule").Create(hookedRule(w, nil, b.entry())))
		id := w.Home.ScaleOut(group, 1)[0]
		w.Sleep(time.Minute)
		b.wasAt(hookAnswered(w, "join", id, "CONTINUE"), account.Healthy, id)
	})
}

func TestARuleAnswersTheHooksThatWereWaitingBeforeIt(t *testing.T) {
	onBoth(t, sim.Options{NoSweep: true}, 0, func(w *sim.World, b balancer) {
		id := w.Home.ScaleOut(hookedGroup(w, account.GroupSpec{}), 1)[0]
		w.Sleep(30 * time.Second)
		succeeds(w, w.Stack("rule").Create(hookedRule(w, nil, b.entry())))
		b.wasAt(hookAnswered(w, "join", id, "CONTINUE"), account.Healthy, id)
	})
}
