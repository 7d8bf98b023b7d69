package scenario

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

func apart(instances any, more ...sim.Props) sim.Resource {
	return sim.Custom("Apart", "BelayAntiAffinity", with(sim.Props{"Instances": instances}, more...))
}

func placedIn(w *sim.World, group string, ids ...string) {
	w.T.Helper()
	for _, id := range ids {
		equal(w, "the placement group of "+id, w.Home.Value(account.KindPlacement, id, ""), group)
	}
}

// spreadOut checks that a request has put the instances in a spread group.
func spreadOut(w *sim.World, r sim.Result, ids ...string) {
	w.T.Helper()
	group := succeeds(w, r).Reply().Attr("ResourceId")
	equal(w, "the strategy of "+group, w.Home.Value(account.KindPlacementGroup, group, ""), "spread")
	placedIn(w, group, ids...)
}

// oneAtATime checks that each instance was drained when Belay stopped it, and all the others healthy.
func oneAtATime(b balancer, ids []string) (stops int) {
	b.w.T.Helper()
	for _, c := range b.w.Account.Journal() {
		if c.Kind != account.KindInstance || c.New != "stopping" || c.Actor != sim.Actor {
			continue
		}
		stops++
		for _, id := range ids {
			if id == c.Parent {
				b.wasAt(c.At, account.Absent, id)
			} else {
				b.wasAt(c.At, account.Healthy, id)
			}
		}
	}
	return stops
}

func TestInstancesThatAreAlreadyApartAreLeftAlone(t *testing.T) {
	sim.Run(t, mighty(0), func(w *sim.World) {
		zoned := w.Home.AddInstances(2, account.InstanceSpec{Subnets: w.VPC.Subnets})
		succeeds(w, w.Stack("zones").Create(apart(zoned)))
		spec := inFirstZone(w)
		spec.PlacementGroup = w.Home.AddPlacementGroup("theirs", types.PlacementStrategySpread)
		ids := w.Home.AddInstances(2, spec)
		spreadOut(w, w.Stack("group").Create(apart(ids, allowingStop(), sim.Props{"OnDelete": "restore"})), ids...)
		spreadOut(w, w.Stack("check").Create(apart(ids, sim.Props{"Mode": "verify"})), ids...)
		failsWith(w, w.Stack("wrong").Create(apart(neighbours(w, 2), sim.Props{"Mode": "verify"})), "may share hardware")
		succeeds(w, w.Stack("check").Delete())
		succeeds(w, w.Stack("group").Delete())
		equal(w, "writes", len(w.Writes()), 0)
	})
}

func TestStoppedInstancesAreMovedStayStoppedAndAreKeptApartAfterDelete(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		ids := neighbours(w, 3)
		halt(w, ids...)
		r := w.Stack("pair").Create(apart(ids))
		spreadOut(w, r, ids...)
		areAll(w, "stopped", ids...)
		w.ResetUsage()
		succeeds(w, w.Stack("pair").Update(apart(ids, sim.Props{"Revision": 2})))
		succeeds(w, w.Stack("pair").Delete())
		w.Settle()
		spreadOut(w, r, ids...)
		equal(w, "writes", len(w.Writes()), 0)
	})
}

func TestAGroupIsAdoptedSoThatItsMembersNeedNotMove(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		spec := inFirstZone(w)
		spec.PlacementGroup = w.Home.AddPlacementGroup("theirs", types.PlacementStrategySpread)
		ids, named := append(w.Home.AddInstances(1, spec), neighbours(w, 1)...), neighbours(w, 2)
		restored := asItWas(w)
		halt(w, append(named, ids[1])...)
		succeeds(w, w.Stack("adopt").Create(apart(ids, sim.Props{"OnDelete": "restore"})))
		succeeds(w, w.Stack("name").Create(apart(named, sim.Props{"OnDelete": "restore", "PlacementGroup": "Theirs"})))
		placedIn(w, "theirs", append(ids, named...)...)
		succeeds(w, w.Stack("adopt").Delete())
		succeeds(w, w.Stack("name").Delete())
		restored()
	})
}

func moveAndRestore(w *sim.World, b balancer, n int) {
	ids := neighbours(w, n)
	w.Home.AddMembers(b.id, ids[0]) // someone else's, on a balancer that Belay knows
	succeeds(w, w.Stack("web").Create(b.targets(ids[1:])))
	w.Sleep(time.Minute)
	restored := asItWas(w)
	r := w.Stack("pair").Create(apart(ids, allowingStop(), sim.Props{"OnDelete": "restore"}))
	spreadOut(w, r, ids...)
	b.wasAt(r.Reply().At, account.Healthy, ids...)
	b.wasAt(succeeds(w, w.Stack("pair").Delete()).Reply().At, account.Healthy, ids...)
	restored()
	equal(w, "stops", oneAtATime(b, ids), 2*n)
	equal(w, "drift", len(w.Published("Belay Drift Detected")), 0)
}

func TestRunningInstancesAreDrainedAndMovedOneAtATimeInAndOut(t *testing.T) {
	for _, lag := range []time.Duration{0, account.MaxLag} {
		onBoth(t, mighty(lag), 5*time.Minute, func(w *sim.World, b balancer) { moveAndRestore(w, b, 3) })
	}
}

func TestAMoveSurvivesACrashAroundAnyWrite(t *testing.T) {
	sim.CrashAtEachWrite(t, mighty(0), func(w *sim.World) { moveAndRestore(w, newGroup(w, "web", 0), 2) })
}

func TestAnInstanceIsDrainedFromAGroupThatKnowsItByAddress(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		ids := neighbours(w, 2)
		b := asGroup(w, w.Home.AddTargetGroup(account.TargetGroupSpec{Name: "ips", VPC: w.VPC.ID, Type: "ip"}))
		instance, _ := w.Home.Instance(ids[0])
		succeeds(w, w.Stack("web").Create(b.targets([]string{*instance.PrivateIpAddress})))
		spreadOut(w, w.Stack("pair").Create(apart(ids, allowingStop())), ids...)
		b.wasAt(w.Calls("StopInstances")[0].At, account.Absent, *instance.PrivateIpAddress)
		b.is(account.Healthy, *instance.PrivateIpAddress)
	})
}

func TestInstancesThatARuleAttachedAreMovedOneAtATimeToo(t *testing.T) {
	onBoth(t, mighty(2*time.Second), time.Minute, func(w *sim.World, b balancer) {
		ids := w.Home.AddInstances(2, account.InstanceSpec{Subnets: w.VPC.Subnets[:1], Tags: fleetTags})
		succeeds(w, w.Stack("rule").Create(fleetRule(w, nil, b.entry())))
		r := w.Stack("pair").Create(apart(ids, allowingStop()))
		spreadOut(w, r, ids...)
		b.wasAt(r.Reply().At, account.Healthy, ids...)
		equal(w, "stops", oneAtATime(b, ids), 2)
	})
}

func noCapacity(w *sim.World) {
	b, ids := newGroup(w, "web", 0), neighbours(w, 2)
	succeeds(w, w.Stack("web").Create(b.targets(ids)))
	restored := asItWas(w)
	w.Home.FailStarts(ids[0], 1000, true)
	failsWith(w, w.Stack("pair").Create(apart(ids, allowingStop())), ids[0], "InsufficientInstanceCapacity", "started again")
	areAll(w, "running", ids...)
	w.Sleep(5 * time.Minute)
	b.is(account.Healthy, ids...)
	restored()
}

func TestAServerWithoutCapacityInTheGroupIsStartedAgainWhereItWas(t *testing.T) {
	lagOrNot(t, noCapacity)
	sim.CrashAtEachWrite(t, mighty(0), noCapacity)
}

func TestAServerThatCannotStartAnywhereIsStartedOnceItCan(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		b, ids := newGroup(w, "web", 0), neighbours(w, 2)
		w.Home.AddMembers(b.id, ids[0])
		succeeds(w, w.Stack("web").Create(b.targets(ids[1:])))
		w.Home.FailStarts(ids[0], 50, false)
		failsWith(w, w.Stack("pair").Create(apart(ids, allowingStop(), sim.Props{"Timeout": "2m"})), "InsufficientInstanceCapacity")
		w.Sleep(30 * time.Minute)
		areAll(w, "running", ids...)
		b.is(account.Healthy, ids...)
	})
}

func TestAMoveCancelledAtAnyMomentLeavesEveryServerServing(t *testing.T) {
	for after := 2 * time.Second; after < 3*time.Minute; after += 7 * time.Second {
		t.Run(after.String(), func(t *testing.T) {
			lagOrNot(t, func(w *sim.World) {
				b, ids := newClassic(w, "web", 10*time.Second), neighbours(w, 2)
				w.Home.AddMembers(b.id, ids[0])
				succeeds(w, w.Stack("web").Create(b.targets(ids[1:])))
				create := w.Stack("pair").GoCreate(apart(ids, allowingStop()), sim.Failing("Boom", time.Hour))
				w.Sleep(after)
				create.Cancel()
				equal(w, "status", create.Wait().Status, "ROLLBACK_COMPLETE")
				w.Sleep(5 * time.Minute)
				areAll(w, "running", ids...)
				b.is(account.Healthy, ids...)
			})
		})
	}
}

func TestAReplacedServerJoinsItsPartnerWhichIsNeverStoppedAgain(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		s := w.Stack("pair")
		pair := func(version string, more ...sim.Resource) []sim.Resource {
			return append(more, sim.Server("A", "1", inFirstZone(w)), sim.Server("B", version, inFirstZone(w)), apart([]string{sim.Ref("A"), sim.Ref("B")}, allowingStop()))
		}
		r := s.Create(pair("1")...)
		spreadOut(w, r, s.Ref("A"), s.Ref("B"))
		w.ResetUsage()
		equal(w, "status", s.Update(pair("2", sim.Failing("Boom", 0).After("Apart"))...).Status, "UPDATE_ROLLBACK_COMPLETE")
		spreadOut(w, r, s.Ref("A"), s.Ref("B"))
		spreadOut(w, s.Update(pair("3")...), s.Ref("A"), s.Ref("B"))
		areAll(w, "running", s.Ref("A"), s.Ref("B"))
		for _, stop := range w.Calls("StopInstances") {
			equal(w, "the partner was stopped", strings.Contains(stop.String(), s.Ref("A")), false)
		}
		succeeds(w, s.Delete())
	})
}

func TestWhatCannotBeKeptApartIsRefusedBeforeAnyWrite(t *testing.T) {
	beside := func(spec account.InstanceSpec) func(*sim.World) (any, sim.Props) {
		return func(w *sim.World) (any, sim.Props) {
			spec.Subnets = w.VPC.Subnets[:1]
			return append(neighbours(w, 1), w.Home.AddInstances(1, spec)...), nil
		}
	}
	pairWith := func(second any) func(*sim.World) (any, sim.Props) {
		return func(w *sim.World) (any, sim.Props) { return []any{neighbours(w, 1)[0], second}, nil }
	}
	for cause, build := range map[string]func(*sim.World) (any, sim.Props){
		"at most seven":            func(w *sim.World) (any, sim.Props) { return neighbours(w, 8), nil },
		"set AllowStop":            func(w *sim.World) (any, sim.Props) { return neighbours(w, 2), sim.Props{"AllowStop": false} },
		"strategy cluster":         func(w *sim.World) (any, sim.Props) { return neighbours(w, 2), sim.Props{"PlacementGroup": "close"} },
		"Candidates: close":        func(w *sim.World) (any, sim.Props) { return neighbours(w, 2), sim.Props{"PlacementGroup": "typo"} },
		"Spot":                     beside(account.InstanceSpec{Spot: true}),
		"m5d.large) would erase":   beside(account.InstanceSpec{Type: "m5d.large"}),
		"instance-store data":      beside(account.InstanceSpec{StoreRoot: true}),
		"dedicated tenancy":        beside(account.InstanceSpec{Tenancy: types.TenancyDedicated}),
		"in placement group close": beside(account.InstanceSpec{PlacementGroup: "close"}),
		"a map|!Ref":               pairWith(sim.Props{"InstanceId": "i-0123456789abcdef0"}),
		"Instances[1]|!Ref":        pairWith(""),
		`"Server2"|!Ref`:           pairWith("Server2"),
		"DNS name|!Ref":            pairWith("ip-10-0-0-1.ec2.internal"),
		"Auto Scaling group asg": func(w *sim.World) (any, sim.Props) {
			return w.Home.GroupMembers(w.Home.AddGroup(account.GroupSpec{Name: "asg", Size: 2, Instance: inFirstZone(w)})), nil
		},
		"does not fit": func(w *sim.World) (any, sim.Props) {
			ids := neighbours(w, 2)
			succeeds(w, w.Stack("web").Create(newGroup(w, "web", 5*time.Minute).targets(ids)))
			return ids, sim.Props{"Timeout": "8m"}
		},
	} {
		t.Run(cause, func(t *testing.T) {
			sim.Run(t, mighty(0), func(w *sim.World) {
				w.Home.AddPlacementGroup("close", types.PlacementStrategyCluster)
				instances, more := build(w)
				w.ResetUsage()
				r := failsWith(w, w.Stack("pair").Create(apart(instances, allowingStop(), more)), strings.Split(cause, "|")...)
				atMost(w, "time to refuse", r.Reply().Took, time.Second)
				equal(w, "writes", len(w.Writes()), 0)
			})
		})
	}
}

func TestMembersThatDoNotExistYetAreWaitedFor(t *testing.T) {
	sim.Run(t, mighty(0), func(w *sim.World) {
		ids := neighbours(w, 2)
		late, _ := w.Home.Instance(ids[1])
		w.Home.Remove(ids[1])
		create := w.Stack("pair").GoCreate(apart(ids, allowingStop()))
		w.Sleep(2 * time.Minute)
		equal(w, "writes", len(w.Writes()), 0)
		w.Home.Put(late)
		spreadOut(w, create.Wait(), ids...)
		failsWith(w, w.Stack("never").Create(apart([]string{ids[0], "i-0123456789abcdef0"})), "no instance i-0123456789abcdef0")
	})
}

func TestRequiredTagRefusesAnUntaggedServerBeforeItIsDrained(t *testing.T) {
	options := mighty(0)
	options.RequiredTag = "belay"
	sim.Run(t, options, func(w *sim.World) {
		ids := neighbours(w, 2)
		equal(w, "tag", w.Home.Tag(ids[0], "belay", "yes"), nil)
		failsWith(w, w.Stack("bare").Create(apart(ids, allowingStop())), "RequiredTag", ids[1])
		equal(w, "writes", len(w.Writes()), 0)
		equal(w, "tag", w.Home.Tag(ids[1], "belay", "yes"), nil)
		spreadOut(w, w.Stack("tagged").Create(apart(ids, allowingStop())), ids...)
	})
}
