package scenario

import (
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

var poolTags = map[string]string{"pool": "data*"}

// statefulGroup adds the group asg, with the hooks join and leave, in the first zones.
func statefulGroup(w *sim.World, zones int) string {
	return w.Home.AddGroup(account.GroupSpec{
		Name: "asg", Instance: account.InstanceSpec{Subnets: w.VPC.Subnets[:zones]},
		Hooks: []account.Hook{{Name: "join"}, {Name: "leave", Terminate: true}},
	})
}

func newPool(w *sim.World, sort string, subnet, n int) (members []gear) {
	for range n {
		members = append(members, newGear(w, sort, subnet, poolTags))
	}
	return members
}

func poolEntry(sort string) sim.Props { return sim.Props{sort: sim.Props{"Tags": poolTags}} }

// shareOut checks that each instance had exactly one member when its hook was completed.
func shareOut(w *sim.World, members []gear, ids ...string) {
	w.T.Helper()
	for _, id := range ids {
		at, count := hookAnswered(w, "join", id, "CONTINUE"), 0
		for _, g := range members {
			if g.holderAt(at) == id && g.holderAt(time.Now()) == id {
				count++
			}
		}
		equal(w, "members held by "+id, count, 1)
	}
}

func succession(w *sim.World, g gear) {
	group := statefulGroup(w, 1)
	succeeds(w, w.Stack("rule").Create(hookedRule(w, sim.Props{"Timeout": "30m"}, sim.Props{g.property: g.id})))
	old := w.Home.ScaleOut(group, 1)[0]
	w.Sleep(5 * time.Minute)
	g.wasHeldBy(hookAnswered(w, "join", old, "CONTINUE"), old)
	successor := w.Home.ScaleOut(group, 1)[0]
	w.Sleep(10 * time.Minute)
	if g.property != "Address" {
		g.heldBy(old)
		equal(w, "the successor's hook", hookEnd(w, "join", successor).New, "")
	}
	w.Home.ScaleIn(group, old)
	w.Sleep(7 * time.Minute)
	if left := hookAnswered(w, "leave", old, "CONTINUE"); g.property != "Address" {
		g.wasHeldBy(left, old)
	}
	g.wasHeldBy(hookAnswered(w, "join", successor, "CONTINUE"), successor)
	g.heldBy(successor)
	equal(w, "stops", len(w.Calls("StopInstances")), 0)
}

func TestALaunchWaitsForTheOldHolderWhoseHookIsCompletedWithoutDetaching(t *testing.T) {
	onGear(t, gearSorts, succession)
}

func TestASuccessionSurvivesACrashAroundAnyWrite(t *testing.T) {
	sim.CrashAtEachWrite(t, mighty(0), safely(func(w *sim.World) {
		g, group := newGear(w, "Volume", 0, poolTags), statefulGroup(w, 1)
		succeeds(w, w.Stack("rule").Create(hookedRule(w, sim.Props{"Timeout": "30m"}, poolEntry("Volume"))))
		old := w.Home.ScaleOut(group, 1)[0]
		w.Sleep(4 * time.Minute)
		shareOut(w, []gear{g}, old)
		w.Home.ScaleIn(group, old)
		successor := w.Home.ScaleOut(group, 1)[0]
		w.Sleep(7 * time.Minute)
		g.wasHeldBy(hookAnswered(w, "leave", old, "CONTINUE"), old)
		shareOut(w, []gear{g}, successor)
	}))
}

func TestALaunchThatTimesOutNamesTheHolderAndLeavesItAlone(t *testing.T) {
	onGear(t, pluggedSorts, func(w *sim.World, g gear) {
		group := statefulGroup(w, 1)
		succeeds(w, w.Stack("rule").Create(hookedRule(w, sim.Props{"Timeout": "3m"}, sim.Props{g.property: g.id})))
		old := w.Home.ScaleOut(group, 1)[0]
		w.Sleep(2 * time.Minute)
		late := w.Home.ScaleOut(group, 1)[0]
		w.Sleep(10 * time.Minute)
		hookAnswered(w, "join", late, "ABANDON")
		says(w, w.Published("Belay Request Failed")[0].Detail, old, g.id)
		g.heldBy(old)
	})
}

func TestASuccessorTakesOverFromAStoppedHolder(t *testing.T) {
	onGear(t, pluggedSorts, func(w *sim.World, g gear) {
		spec := inFirstZone(w)
		spec.Profile = "db"
		old := w.Home.AddInstances(1, spec)[0]
		succeeds(w, w.Stack("rule").Create(fleetRule(w, sim.Props{"Match": sim.Props{"InstanceProfile": "db"}}, sim.Props{g.property: g.id})))
		halt(w, old)
		w.Settle()
		g.heldBy(old)
		successor := w.Home.Launch(1, spec)[0]
		w.Sleep(2 * time.Minute)
		g.heldBy(successor)
		succeeds(w, w.Stack("rule").Delete())
		g.heldBy(successor)
		areAll(w, "stopped", old)
	})
}

func TestNoTwoInstancesGetTheSameMemberOfAPool(t *testing.T) {
	for _, sort := range gearSorts {
		t.Run(sort, func(t *testing.T) {
			lagOrNot(t, func(w *sim.World) {
				lookalike := newGear(w, sort, 0, map[string]string{"pool": "database"})
				members, group := append(newPool(w, sort, 0, 10), newPool(w, sort, 1, 10)...), statefulGroup(w, 2)
				succeeds(w, w.Stack("rule").Create(hookedRule(w, nil, poolEntry(sort))))
				ids := w.Home.ScaleOut(group, 20)
				w.Sleep(3 * time.Minute)
				shareOut(w, members, ids...)
				w.Home.ScaleIn(group, ids[:6]...)
				next := w.Home.ScaleOut(group, 6)
				w.Sleep(5 * time.Minute)
				shareOut(w, members, append(next, ids[6:]...)...)
				lookalike.heldBy("")
			})
		})
	}
}

func TestRulesWhosePoolsOverlapShareNoMember(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		var members []gear
		for range 4 {
			members = append(members, newGear(w, "Volume", 0, map[string]string{"a": "1", "b": "1"}))
		}
		var ids []string
		for _, name := range []string{"a", "b"} {
			entry := sim.Props{"Volume": sim.Props{"Tags": sim.Props{name: 1}}}
			succeeds(w, w.Stack(name).Create(fleetRule(w, sim.Props{"Match": sim.Props{"InstanceProfile": name}}, entry)))
		}
		for _, name := range []string{"a", "b"} {
			ids = append(ids, w.Home.Launch(2, account.InstanceSpec{Subnets: w.VPC.Subnets[:1], Profile: name})...)
		}
		w.Sleep(2 * time.Minute)
		holders := map[string]bool{}
		for _, g := range members {
			holders[g.holderAt(time.Now())] = true
		}
		for _, id := range ids {
			equal(w, id+" has a volume", holders[id], true)
		}
	})
}

func TestAnEmptyPoolFailsTheLaunchAndNamesTheHolders(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		taken, far, foreigner := newGear(w, "Volume", 0, poolTags), newGear(w, "Volume", 1, poolTags), neighbours(w, 1)[0]
		w.Home.AddAttachment(taken.id, foreigner)
		group := statefulGroup(w, 1)
		succeeds(w, w.Stack("rule").Create(hookedRule(w, sim.Props{"Timeout": "2m"}, poolEntry("Volume"))))
		id := w.Home.ScaleOut(group, 1)[0]
		w.Sleep(5 * time.Minute)
		hookAnswered(w, "join", id, "ABANDON")
		says(w, w.Published("Belay Request Failed")[0].Detail, foreigner, taken.id, w.VPC.Zones[0])
		taken.heldBy(foreigner)
		far.heldBy("")
	})
}

func TestAnInstanceKeepsItsMemberThroughARestartAndANewRule(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		members, spec := newPool(w, "Volume", 0, 3), inFirstZone(w)
		spec.Profile = "db"
		id := w.Home.AddInstances(1, spec)[0]
		w.Home.AddAttachment(members[2].id, id)
		rule := func(revision int) sim.Resource {
			return fleetRule(w, sim.Props{"Match": sim.Props{"InstanceProfile": "db"}, "Revision": revision}, poolEntry("Volume"))
		}
		succeeds(w, w.Stack("rule").Create(rule(1)))
		halt(w, id)
		equal(w, "start", w.Home.Start(id), nil)
		w.Sleep(2 * time.Minute)
		succeeds(w, w.Stack("rule").Update(rule(2)))
		equal(w, "the last launch worked", fleetOutcome(w, id).OK, true)
		equal(w, "writes", len(w.Writes()), 0)
	})
}

func TestVolumesComeBeforeTheReadyTagAndAddressesAfter(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		volume, address, group := newGear(w, "Volume", 0, nil), newGear(w, "Address", 0, nil), statefulGroup(w, 1)
		succeeds(w, w.Stack("rule").Create(hookedRule(w, sim.Props{"ReadyTag": "ready"}, sim.Props{"Address": address.id}, sim.Props{"Volume": volume.id})))
		id := w.Home.ScaleOut(group, 1)[0]
		w.Sleep(3 * time.Minute)
		volume.heldBy(id)
		address.heldBy("")
		equal(w, "tag", w.Home.Tag(id, "ready", "ok"), nil)
		w.Sleep(time.Minute)
		address.wasHeldBy(hookAnswered(w, "join", id, "CONTINUE"), id)
	})
}

func TestARuleCanVerifyThatEachInstanceHasAMemberOfAPool(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		members, spec := newPool(w, "Volume", 0, 2), inFirstZone(w)
		spec.Profile = "db"
		id := w.Home.AddInstances(1, spec)[0]
		rule := fleetRule(w, sim.Props{"Match": sim.Props{"InstanceProfile": "db"}, "Mode": "verify", "Timeout": 30}, poolEntry("Volume"))
		failsWith(w, w.Stack("before").Create(rule), id, "has none")
		w.Home.AddAttachment(members[1].id, id)
		succeeds(w, w.Stack("after").Create(rule))
		equal(w, "writes", len(w.Writes()), 0)
	})
}

func TestAMemberLeftOnAnInstanceReturnsToThePoolOnceThatStops(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		theirs, g, spec := newGear(w, "Volume", 0, poolTags), newGear(w, "Volume", 0, poolTags), inFirstZone(w)
		foreigner := neighbours(w, 1)[0]
		w.Home.AddAttachment(theirs.id, foreigner)
		spec.Profile, spec.Tags = "db", fleetTags
		match := sim.Props{"InstanceProfile": "db", "Vpc": w.VPC.ID, "Tags": fleetTags}
		old := w.Home.AddInstances(1, spec)[0]
		succeeds(w, w.Stack("rule").Create(fleetRule(w, sim.Props{"Match": match}, poolEntry("Volume"))))
		for key := range fleetTags {
			equal(w, "untag", w.Home.Untag(old, key), nil)
		}
		successor := w.Home.Launch(1, spec)[0]
		w.Sleep(3 * time.Minute)
		g.heldBy(old)
		halt(w, old, foreigner)
		w.Sleep(time.Minute)
		g.heldBy(successor)
		theirs.heldBy(foreigner)
	})
}
