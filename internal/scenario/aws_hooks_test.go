package scenario

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

func TestWithNoTimeoutALaunchHookWaitsAsLongAsItsStack(t *testing.T) {
	hooked := func(w *sim.World, b balancer) []sim.Resource {
		group := sim.GroupSpec{Size: 2, Creation: &sim.CreationPolicy{Count: 2, Timeout: 30 * time.Minute}}
		group.Hooks = []account.Hook{{Name: "join", Timeout: 5 * time.Minute}}
		rule := sim.Props{"Match": sim.Props{"Stack": sim.StackName, "LogicalId": "Group"}, "Signal": true, "LaunchHook": "join"}
		return []sim.Resource{fleetRule(w, rule, b.entry()), sim.Group("Group", group).After("Rule")}
	}
	onBoth(t, healthyAfter(25*time.Minute), 0, func(w *sim.World, b balancer) {
		succeeds(w, w.Stack("web").Create(hooked(w, b)...))
		for _, id := range w.Home.GroupMembers("web-Group") {
			b.wasAt(hookAnswered(w, "join", id, "CONTINUE"), account.Healthy, id)
		}

		// No stack waits for a later launch, so that one has the default Timeout.
		start, id := time.Now(), w.Home.ScaleOut("web-Group", 1)[0]
		w.Sleep(time.Hour)
		atMost(w, "time to ABANDON", hookAnswered(w, "join", id, "ABANDON").Sub(start), 11*time.Minute)
	})
}

func TestAHookIsAnsweredAfterABriefStandbyWhoseEventsAreLost(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		hookedGroup(w, account.GroupSpec{Hooks: []account.Hook{{Name: "join", Timeout: 5 * time.Minute}, theirHook}})
		succeeds(w, w.Stack("rule").Create(fleetRule(w, with(matchOnGroup("asg"), sim.Props{"LaunchHook": "join"}), b.entry())))
		id := w.Home.ScaleOut("asg", 1)[0]
		w.Sleep(10*time.Minute + 10*time.Second)
		completeTheirHook(w, "asg", id)
		equal(w, "Belay's answers while the other hook waited", len(w.Calls("CompleteLifecycleAction")), 1)

		w.Deliver(func(f sim.Function, _ json.RawMessage) []time.Duration {
			if f == sim.InstanceEvent {
				return nil
			}
			return []time.Duration{0}
		})
		w.Home.EnterStandby(id)
		w.Sleep(5 * time.Second)
		w.Home.ExitStandby(id)
		returned := time.Now()
		w.Sleep(10 * time.Minute)
		equal(w, "answered after its return", hookAnswered(w, "join", id, "CONTINUE").After(returned), true)
	})
}

func TestAReplacedGroupsTerminateHookIsAnsweredUnderItsOwnName(t *testing.T) {
	t.Run("it leaves the rule", func(t *testing.T) {
		replaceHookedGroup(t, func(_ *sim.World, group string) sim.Props { return matchOnGroup(group) })
	})
	t.Run("it still matches", func(t *testing.T) {
		replaceHookedGroup(t, func(w *sim.World, _ string) sim.Props {
			for _, id := range slices.Concat(w.Home.GroupMembers("blue"), w.Home.GroupMembers("green")) {
				strangerDid(w, w.Home.Tag(id, "role", "web"))
			}
			return matchOnRole(w, "web")
		})
	})
}

func replaceHookedGroup(t *testing.T, match func(w *sim.World, group string) sim.Props) {
	t.Helper()
	onBoth(t, sim.Options{}, 30*time.Second, func(w *sim.World, b balancer) {
		rule := func(group string) sim.Resource {
			return fleetRule(w, with(match(w, group), sim.Props{"TerminateHook": "leave-" + group}), b.entry())
		}
		blue := groupOf(w, "blue", 1, account.Hook{Name: "leave-blue", Terminate: true})
		groupOf(w, "green", 1, account.Hook{Name: "leave-green", Terminate: true})
		succeeds(w, w.Stack("web").Create(rule("blue")))
		succeeds(w, w.Stack("web").Update(rule("green")))
		w.Sleep(nextRetry)
		w.Home.ScaleIn("blue", blue...)
		w.Sleep(time.Minute)
		b.wasAt(hookAnswered(w, "leave-blue", blue[0], "CONTINUE"), account.Absent, blue...)
	})
}

func TestAnotherRulesTimeoutStillEndsAHookThatAStackWaitsFor(t *testing.T) {
	onBoth(t, healthyAfter(24*time.Hour), 0, func(w *sim.World, b balancer) {
		match := sim.Props{"Match": sim.Props{"Stack": "web", "LogicalId": "Group"}}
		succeeds(w, w.Stack("signal").Create(fleetRule(w, with(sim.Props{"Signal": true}, match), b.entry())))
		succeeds(w, w.Stack("hook").Create(fleetRule(w, with(sim.Props{"LaunchHook": "join"}, match, within("3m")), b.entry())))
		group := sim.GroupSpec{Size: 1, Creation: &sim.CreationPolicy{Timeout: 30 * time.Minute}}
		group.Hooks = []account.Hook{{Name: "join"}}
		start := time.Now()
		create := w.Stack("web").GoCreate(sim.Group("Group", group))
		w.Sleep(time.Minute)
		id := w.Home.GroupMembers("web-Group")[0]
		create.Wait()
		atMost(w, "time to ABANDON", hookAnswered(w, "join", id, "ABANDON").Sub(start), 4*time.Minute)
	})
}

func TestAnOldInstanceOwesItsReadyTagOnceItHasANewRootVolume(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		id := w.Home.GroupMembers(hookedGroup(w, account.GroupSpec{Size: 1}))[0]
		succeeds(w, w.Stack("rule").Create(hookedRule(w, sim.Props{"ReadyTag": "ready"}, b.entry())))
		w.Sleep(time.Minute)
		w.Home.ReplaceRootVolume(id)
		w.Sleep(8 * time.Minute)
		b.is(account.Absent, id)
		strangerDid(w, w.Home.Tag(id, "ready", "ok"))
		w.Sleep(time.Minute)
		b.wasAt(hookAnswered(w, "join", id, "CONTINUE"), account.Healthy, id)
	})
}
