package scenario

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

func TestServersAreHealthyAtTheAnswerWhetherNewOrExisting(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids := append(w.Servers(2), w.Launch(1, nil)...) // the last is still pending
		r := succeeds(w, w.Stack("web").Create(b.targets(ids)))
		b.wasAt(r.Reply().At, account.Healthy, ids...)
		equal(w, "ResourceId", r.Reply().Attr("ResourceId"), b.id)
		equal(w, "Warnings", r.Reply().Attr("Warnings"), "")
	})
}

func TestALoneRequestPassesThroughApplyVerifyAndAnswerOnce(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		succeeds(w, w.Stack("web").Create(b.targets(w.Servers(3))))
		w.Settle()
		equal(w, "executions", len(w.Executions()), 1)
		equal(w, "states", strings.Join(w.Executions()[0].States, ", "), "Apply, Verify, Answer, More to do?, Done")
		equal(w, "register calls", len(w.Calls(b.register)), 1)
		if strings.Contains(w.Executions()[0].Input, "http") {
			w.T.Fatalf("the execution's input holds a URL: %s", w.Executions()[0].Input)
		}
	})
}

func TestDeletingAStackLeavesSharedAndEarlierMembers(t *testing.T) {
	onBoth(t, sim.Options{}, 30*time.Second, func(w *sim.World, b balancer) {
		ids := w.Servers(4)
		earlier, shared, own, other := ids[0], ids[1], ids[2], ids[3]
		w.Home.AddMembers(b.id, earlier)
		unchanged := asItWas(w)
		first, second := w.Stack("first"), w.Stack("second")
		succeeds(w, first.Create(b.targets([]string{earlier, shared, own})))
		succeeds(w, second.Create(b.targets([]string{shared, other})))
		succeeds(w, first.Delete())
		b.is(account.Healthy, earlier, shared, other)
		b.is(account.Absent, own)
		succeeds(w, second.Delete())
		unchanged()
	})
}

func TestVerifyModeNeverWrites(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids := w.Servers(2)
		w.Home.AddMembers(b.id, ids[0])
		verify := sim.Props{"Mode": "verify", "Timeout": 60}
		succeeds(w, w.Stack("there").Create(b.targets(ids[:1], verify)))
		succeeds(w, w.Stack("there").Delete())
		failsWith(w, w.Stack("missing").Create(b.targets(ids, verify)), ids[1], "not attached")
		equal(w, "writes", len(w.Writes()), 0)
	})
}

func TestOneMemberOfAListMayOnlyBeVerified(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids := w.Servers(2)
		op := w.Stack("web").GoCreate(b.targets([]any{ids[0], sim.Props{"Id": ids[1], "Mode": "verify"}}))
		w.Sleep(time.Minute)
		b.is(account.Absent, ids[1])
		_ = w.Home.Register(b.id, ids[1])
		b.wasAt(succeeds(w, op.Wait()).Reply().At, account.Healthy, ids...)
		succeeds(w, w.Stack("web").Delete())
		b.is(account.Absent, ids[0])
		b.is(account.Healthy, ids[1])
	})
}

func TestTurningAClaimIntoACheckLeavesTheLink(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids := w.Servers(1)
		succeeds(w, w.Stack("web").Create(b.targets(ids)))
		r := succeeds(w, w.Stack("web").Update(b.targets(ids, sim.Props{"Mode": "verify"})))
		says(w, r.Reply().Attr("Warnings"), "left in place")
		w.Settle()
		b.is(account.Healthy, ids...)
	})
}

func TestADrainingMemberIsRegisteredAgainAndWaitedFor(t *testing.T) {
	onBoth(t, sim.Options{Account: account.Options{Lag: 3 * time.Second}}, 5*time.Minute, func(w *sim.World, b balancer) {
		ids := w.Servers(1)
		w.Home.AddMembers(b.id, ids...)
		w.Home.Deregister(b.id, ids...)
		w.Sleep(5 * time.Second)
		b.wasAt(succeeds(w, w.Stack("web").Create(b.targets(ids))).Reply().At, account.Healthy, ids...)
		w.Sleep(10 * time.Minute)
		b.is(account.Healthy, ids...)
	})
}

func TestAnUnhealthyMemberFailsInTimeWithItsReasonAndPollingStops(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids := w.Servers(2)
		w.Home.AddMembers(b.id, ids[0])
		fallSick(w, ids[0])
		unchanged := asItWas(w)
		r := failsWith(w, w.Stack("web").Create(b.targets(ids, sim.Props{"Timeout": "2m"})), ids[0], "ealth", "raise Timeout")
		equal(w, "status", r.Status, "ROLLBACK_COMPLETE")
		atMost(w, "time to the answer", r.Reply().Took, 2*time.Minute)
		atMost(w, "time not waited", 2*time.Minute-r.Reply().Took, 20*time.Second)
		unchanged()
		w.Settle()
		w.ResetUsage()
		w.Sleep(30 * time.Minute)
		equal(w, "later polls", len(w.Calls(b.poll)), 0)
		says(w, w.Published("Belay Request Failed")[0].Detail, ids[0])
	})
}

func TestAGroupThatCannotTurnHealthyFailsSoonWithTheCure(t *testing.T) {
	for name, edit := range map[string]func(*sim.World, *account.TargetGroupSpec){
		"no listener":      func(_ *sim.World, s *account.TargetGroupSpec) { s.NoListener = true },
		"zone not enabled": func(w *sim.World, s *account.TargetGroupSpec) { s.Zones = w.VPC.Zones[1:] },
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, sim.Options{}, func(w *sim.World) {
				spec := account.TargetGroupSpec{Name: "web", VPC: w.VPC.ID}
				edit(w, &spec)
				b := asGroup(w, w.Home.AddTargetGroup(spec))
				ids := w.Home.AddInstances(1, account.InstanceSpec{Subnets: w.VPC.Subnets[:1]})
				r := failsWith(w, w.Stack("healthy").Create(b.targets(ids)), "Target.NotInUse", "DependsOn", "WaitFor: registered")
				atMost(w, "time to the answer", r.Reply().Took, 40*time.Second)
				succeeds(w, w.Stack("registered").Create(b.targets(ids, sim.Props{"WaitFor": "registered"})))
				equal(w, "registered", w.Home.Member(b.id, ids[0]).Registered(), true)
			})
		})
	}
}

func TestAClassicMemberInAZoneThatIsOffFailsSoon(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		b := newClassic(w, "web", 0)
		w.Home.AddClassic(account.ClassicSpec{Name: b.id, Subnets: w.VPC.Subnets[1:]})
		ids := w.Home.AddInstances(1, account.InstanceSpec{Subnets: w.VPC.Subnets[:1]})
		r := failsWith(w, w.Stack("web").Create(b.targets(ids)), "add a subnet")
		atMost(w, "time to the answer", r.Reply().Took, 40*time.Second)
	})
}

func TestRegisteredIsEnoughWithoutHealthChecks(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		b := asGroup(w, w.Home.AddTargetGroup(account.TargetGroupSpec{Name: "web", VPC: w.VPC.ID, NoChecks: true}))
		ids := w.Servers(1)
		succeeds(w, w.Stack("web").Create(b.targets(ids)))
		b.is(account.Unchecked, ids...)
	})
}

func TestATerminatedInstanceFailsAtOnce(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids := w.Servers(3)
		w.Home.AddMembers(b.id, ids[2])
		w.Home.Terminate(ids[1:]...)
		w.Sleep(time.Minute)
		for _, dead := range ids[1:] { // one that was never registered, and one that still is
			r := failsWith(w, w.Stack("web-"+dead).Create(b.targets([]string{ids[0], dead})), dead, "terminated")
			atMost(w, "time to the answer", r.Reply().Took, 3*time.Second)
			b.is(account.Absent, ids[0])
		}
	})
}

func TestAnIdThatEC2HasForgottenDoesNotHoldARequestUp(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		w.Home.AddMembers(b.id, "i-0dead0dead0dead00")
		unchanged := asItWas(w)
		ids := w.Servers(2)
		succeeds(w, w.Stack("web").Create(b.targets(ids)))
		w.Home.Terminate(ids[0])
		w.Sleep(2 * time.Hour)
		succeeds(w, w.Stack("web").Delete())
		unchanged()
		failsWith(w, w.Stack("stale").Create(b.targets([]string{"i-0dead0dead0dead00"})), "i-0dead0dead0dead00")
	})
}

func TestOneBadMemberHurtsOnlyItsOwnRequest(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		elsewhere := w.Home.AddInstances(1, account.InstanceSpec{Subnets: w.Home.AddVPC(account.VPCSpec{Name: "other"}).Subnets})
		ids := append(w.Servers(8), elsewhere[0], "i-0123456789abcdef0")
		var ops []*sim.Operation
		for _, id := range ids {
			ops = append(ops, w.Stack("web-"+id).GoCreate(b.targets([]string{id})))
		}
		for _, op := range ops[:8] {
			succeeds(w, op.Wait())
		}
		failsWith(w, ops[8].Wait(), "not in "+w.VPC.ID)
		failsWith(w, ops[9].Wait(), "no such instance")
	})
}

func TestABadAddressIsFoundInItsBatch(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		b := asGroup(w, w.Home.AddTargetGroup(account.TargetGroupSpec{Name: "web", VPC: w.VPC.ID, Type: types.TargetTypeEnumIp}))
		good := w.Stack("good").GoCreate(b.targets([]string{"10.0.0.7", "10.0.0.8", "10.0.0.9"}))
		failsWith(w, w.Stack("bad").Create(b.targets([]string{"10.0.0.6", "8.8.8.8"})), "8.8.8.8")
		succeeds(w, good.Wait())
		b.is(account.Absent, "10.0.0.6")
	})
}

func TestRenamingALogicalIdNeverRemovesTheTarget(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		resource := b.targets(w.Servers(1))
		succeeds(w, w.Stack("web").Create(resource))
		resource.LogicalID = "Renamed"
		succeeds(w, w.Stack("web").Update(resource))
		w.Settle()
		equal(w, "writes", len(w.Writes()), 1)
		succeeds(w, w.Stack("web").Delete())
		equal(w, "members", len(w.Home.Members(b.id)), 0)
	})
}

func TestMovingToAnotherPortAddsAndVerifiesBeforeItRemoves(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		b, id := newGroup(w, "web", time.Minute), w.Servers(1)[0]
		succeeds(w, w.Stack("web").Create(b.targets([]string{id})))
		physical := w.Stack("web").Ref("Targets")
		r := succeeds(w, w.Stack("web").Update(b.targets([]any{sim.Props{"Id": id, "Port": 8080}})))
		b.wasAt(w.Calls(b.deregister)[0].At, account.Healthy, id+":8080")
		b.wasAt(r.Reply().At, account.Absent, id+":80")
		equal(w, "physical id", w.Stack("web").Ref("Targets"), physical)
	})
}

func TestAFailedUpdateKeepsTheEarlierMembersAndWithdrawsTheNew(t *testing.T) {
	onBoth(t, sim.Options{}, time.Minute, func(w *sim.World, b balancer) {
		ids := w.Servers(2)
		succeeds(w, w.Stack("web").Create(b.targets(ids[:1])))
		unchanged, since := asItWas(w), w.Home.Member(b.id, ids[0]).Since
		w.Home.SetFailing(ids[1], true)
		r := failsWith(w, w.Stack("web").Update(b.targets(ids[1:])), ids[1])
		equal(w, "status", r.Status, "UPDATE_ROLLBACK_COMPLETE")
		unchanged()
		equal(w, "healthy since", w.Home.Member(b.id, ids[0]).Since, since)
	})
}

func TestARollbackWarnsOfBadHealthAndOfMembersThatAreGone(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids := w.Servers(3)
		succeeds(w, w.Stack("web").Create(b.targets(ids[:2])))
		op := w.Stack("web").GoUpdate(b.targets(ids[2:]), sim.Failing("Boom", 2*time.Minute).After("Targets"))
		w.Sleep(time.Minute)
		w.Home.Terminate(ids[0])
		w.Home.SetFailing(ids[1], true)
		r := op.Wait()
		equal(w, "status", r.Status, "UPDATE_ROLLBACK_COMPLETE")
		says(w, r.Requests[1].Await().Attr("Warnings"), ids[0], "terminated", ids[1])
		b.is(account.Failing, ids[1])
		b.is(account.Healthy, ids[2])
		recovered(w, ids[1])
		w.Sleep(6 * time.Minute)
		b.is(account.Absent, ids[2])
	})
}

func TestADeleteIsAnsweredAfterTheDrainWhichIsSleptThrough(t *testing.T) {
	onBoth(t, sim.Options{}, 5*time.Minute, func(w *sim.World, b balancer) {
		ids := w.Servers(2)
		succeeds(w, w.Stack("web").Create(b.targets(ids)))
		w.ResetUsage()
		r := succeeds(w, w.Stack("web").Delete())
		b.wasAt(r.Reply().At, account.Absent, ids...)
		atMost(w, "time to the answer", r.Reply().Took, 5*time.Minute+3*time.Second)
		atMost(w, "polls", len(w.Calls(b.poll)), 15)
		equal(w, "slept", slices.Contains(w.Executions()[len(w.Executions())-1].States, "Wait"), true)
	})
}

func TestADrainThatCannotFitIsRefusedBeforeAnyWrite(t *testing.T) {
	onBoth(t, sim.Options{}, 5*time.Minute, func(w *sim.World, b balancer) {
		ids, short := w.Servers(2), sim.Props{"ServiceTimeout": 240}
		r := succeeds(w, w.Stack("web").Create(b.targets(ids[:1], short)))
		says(w, r.Reply().Attr("Warnings"), "drains for 5m0s")
		w.ResetUsage()
		failsWith(w, w.Stack("web").Update(b.targets(ids[1:], short)), "drains for 5m0s", "ServiceTimeout")
		failsWith(w, w.Stack("web").Delete(), "drains for 5m0s")
		equal(w, "writes", len(w.Writes()), 0)
	})
}

func TestAShortTimeoutDoesNotFailTheDeleteAfterAFailedCreate(t *testing.T) {
	onBoth(t, sim.Options{}, 5*time.Minute, func(w *sim.World, b balancer) {
		ids := w.Servers(1)
		w.Home.SetFailing(ids[0], true)
		equal(w, "status", w.Stack("web").Create(b.targets(ids, sim.Props{"Timeout": 30})).Status, "ROLLBACK_COMPLETE")
		b.is(account.Absent, ids...)
	})
}

func TestDeleteSucceedsWithNoWriteWhenTheParentIsGone(t *testing.T) {
	onBoth(t, sim.Options{}, time.Minute, func(w *sim.World, b balancer) {
		succeeds(w, w.Stack("web").Create(b.targets(w.Servers(1))))
		w.Home.DeleteParent(b.id)
		w.ResetUsage()
		succeeds(w, w.Stack("web").Delete())
		equal(w, "writes", len(w.Writes()), 0)
	})
}

func TestALoadBalancerMadeAgainUnderItsNameIsNotTouched(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		b, ids := newClassic(w, "web", 0), w.Servers(1)
		succeeds(w, w.Stack("web").Create(b.targets(ids)))
		w.Classic("web", 0)
		w.Home.AddMembers("web", ids...)
		w.ResetUsage()
		succeeds(w, w.Stack("web").Delete())
		equal(w, "writes", len(w.Writes()), 0)
		b.is(account.Healthy, ids...)
	})
}

func TestOnDeleteKeepLeavesTheLinksAndSaysSo(t *testing.T) {
	onBoth(t, sim.Options{}, time.Hour, func(w *sim.World, b balancer) {
		ids := w.Servers(1)
		succeeds(w, w.Stack("web").Create(b.targets(ids, sim.Props{"OnDelete": "keep"})))
		says(w, succeeds(w, w.Stack("web").Delete()).Reply().Reason, "left in place", ids[0])
		succeeds(w, w.Stack("next").Create(b.targets(ids)))
		succeeds(w, w.Stack("next").Delete())
		w.Settle()
		b.is(account.Healthy, ids...)
	})
}

func TestMinHealthyPercentCountsTheNewMembers(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids, most := w.Servers(6), sim.Props{"MinHealthyPercent": 75, "Timeout": "3m"}
		w.Home.SetFailing(ids[3], true)
		r := succeeds(w, w.Stack("web").Create(b.targets(ids[:4], most)))
		says(w, r.Reply().Attr("Warnings"), ids[3])
		b.wasAt(r.Reply().At, account.Healthy, ids[:3]...)
		w.Home.SetFailing(ids[5], true)
		failsWith(w, w.Stack("web").Update(b.targets(ids, most)), ids[5])
	})
}

func TestMinHealthyPercentOfZeroStillRegistersBeforeItAnswers(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids := w.Servers(2)
		r := succeeds(w, w.Stack("web").Create(b.targets(ids, sim.Props{"MinHealthyPercent": 0})))
		equal(w, "registered before the verdict", r.Reply().At.Sub(w.Calls(b.register)[0].At) > 300*time.Millisecond, true)
		says(w, r.Reply().Attr("Warnings"), "rogress")
	})
}

func TestOnlyANewRevisionVerifiesEveryMemberAgain(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids := w.Servers(2)
		succeeds(w, w.Stack("web").Create(b.targets(ids[:1])))
		w.Home.SetFailing(ids[0], true)
		w.Sleep(time.Minute)
		says(w, succeeds(w, w.Stack("web").Update(b.targets(ids))).Reply().Attr("Warnings"), ids[0])
		failsWith(w, w.Stack("web").Update(b.targets(ids, sim.Props{"Revision": 2})), ids[0])
		w.Home.SetFailing(ids[0], false)
		w.ResetUsage()
		succeeds(w, w.Stack("web").Update(b.targets(ids, sim.Props{"Revision": 3})))
		equal(w, "writes", len(w.Writes()), 0)
	})
}

func TestAnEmptyListIsValidAndRemovesWhatWasThere(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		unchanged := asItWas(w)
		equal(w, "ResourceId", succeeds(w, w.Stack("web").Create(b.targets([]string{}))).Reply().Attr("ResourceId"), b.id)
		succeeds(w, w.Stack("web").Update(b.targets(w.Servers(1))))
		succeeds(w, w.Stack("web").Update(b.targets([]string{})))
		unchanged()
	})
}

func TestEveryTypeOfTargetIsAttachedAndRemoved(t *testing.T) {
	function := "arn:aws:lambda:us-east-1:" + sim.AccountID + ":function:api"
	for kind, members := range map[types.TargetTypeEnum]func(*sim.World) any{
		"ip": func(*sim.World) any {
			return []any{"10.0.0.9", sim.Props{"Id": "192.168.1.4", "Port": 8443, "AvailabilityZone": "all"}}
		},
		"lambda": func(*sim.World) any { return []string{function} },
		"alb":    func(w *sim.World) any { w.Home.AddALB("inner", w.VPC.ID); return []string{"inner"} },
	} {
		t.Run(string(kind), func(t *testing.T) {
			sim.Run(t, sim.Options{}, func(w *sim.World) {
				b := asGroup(w, w.Home.AddTargetGroup(account.TargetGroupSpec{Name: "web", VPC: w.VPC.ID, Type: kind, NoChecks: kind == "lambda"}))
				succeeds(w, w.Stack("web").Create(b.targets(members(w))))
				equal(w, "has members", len(w.Home.Members(b.id)) > 0, true)
				for _, member := range w.Home.Members(b.id) {
					equal(w, member+" works", w.Home.Member(b.id, member).Working(), true)
				}
				succeeds(w, w.Stack("web").Delete())
				equal(w, "members", len(w.Home.Members(b.id)), 0)
			})
		})
	}
}

func TestNamesAndUntidyInputMeanTheSameAsIds(t *testing.T) {
	options := sim.Options{Account: account.Options{EmptyPages: true, PageSize: 2}}
	sim.Run(t, options, func(w *sim.World) {
		ids := w.Servers(4)
		for i, id := range ids {
			_ = w.Home.Tag(id, "Name", fmt.Sprintf("web *%d", i))
		}
		list := fmt.Sprintf(" web *0, WEB *1,\r\n%s ,arn:aws:ec2:us-east-1:%s:instance/%s", strings.ToUpper(ids[2]), sim.AccountID, ids[3])
		tags := map[string]string{"Name": "front end"}
		group := asGroup(w, w.Home.AddTargetGroup(account.TargetGroupSpec{Name: "by-tag", VPC: w.VPC.ID, Tags: tags}))
		classic := newClassic(w, "by-tag", 0)
		w.Home.AddClassic(account.ClassicSpec{Name: "by-tag", Subnets: w.VPC.Subnets, Tags: tags})
		for _, b := range []balancer{group, classic} {
			for i, name := range []string{"by-tag", " front end "} {
				stack := w.Stack(fmt.Sprint(b.property, i))
				r := succeeds(w, stack.Create(b.targets(list, sim.Props{b.property: name, "WaitFor": " Healthy", "Timeout": "PT5M"})))
				equal(w, "ResourceId", r.Reply().Attr("ResourceId"), b.id)
				b.is(account.Healthy, ids...)
			}
		}
	})
}

func TestEveryCallGoesToTheParentsRegion(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		far := w.Account.Region("eu-west-1")
		vpc := far.AddVPC(account.VPCSpec{})
		ids := far.AddInstances(1, account.InstanceSpec{Subnets: vpc.Subnets, Tags: map[string]string{"Name": "far"}})
		group := far.AddTargetGroup(account.TargetGroupSpec{Name: "web", VPC: vpc.ID})
		far.AddClassic(account.ClassicSpec{Name: "web", Subnets: vpc.Subnets})
		near := newClassic(w, "web", 0)
		succeeds(w, w.Stack("by-arn").Create(asGroup(w, group).targets([]string{"far"})))
		succeeds(w, w.Stack("by-property").Create(near.targets(ids, sim.Props{"Region": "eu-west-1"})))
		equal(w, "healthy there", far.Member("web", ids[0]).Working() && far.Member(group, ids[0]).Working(), true)
		succeeds(w, w.Stack("by-property").Delete())
		w.Sleep(10 * time.Minute)
		for _, call := range w.Calls("ec2", "elasticloadbalancing") {
			equal(w, call.Action+"'s Region", call.Region, "eu-west-1")
		}
	})
}
