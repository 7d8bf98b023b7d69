package scenario

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

// withoutRollback runs a scenario on a stack that does not roll back, in each order that AWS may have.
func withoutRollback(t *testing.T, scenario func(*sim.World, balancer, *sim.Stack)) {
	t.Helper()
	for _, order := range []sim.Cleanup{sim.BeforeRetry, sim.AfterRetry} {
		t.Run(string(order), func(t *testing.T) {
			onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
				s := w.Stack("web")
				s.NoRollback = order
				scenario(w, b, s)
			})
		})
	}
}

func TestWithRollbackOffAFailedCreateCanBeTriedAgain(t *testing.T) {
	for name, resource := range map[string]func(*sim.World, balancer, []string) sim.Resource{
		"a list": func(_ *sim.World, b balancer, ids []string) sim.Resource { return b.targets(ids, within("2m")) },
		"a rule": func(w *sim.World, b balancer, _ []string) sim.Resource { return fleetRule(w, within("2m"), b.entry()) },
	} {
		for _, cancelled := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", cancelled: ", cancelled), func(t *testing.T) {
				withoutRollback(t, func(w *sim.World, b balancer, s *sim.Stack) {
					ids, unchanged := fleetRunning(w, 2), asItWas(w)
					fallSick(w, ids[0])
					create := s.GoCreate(resource(w, b, ids))
					if cancelled { // CloudFormation then makes an id up.
						w.Sleep(30 * time.Second)
						create.Cancel()
					}
					equal(w, "status", create.Wait().Status, "CREATE_FAILED")
					recovered(w, ids[0])
					succeeds(w, s.Update(resource(w, b, ids)))
					w.Sleep(nextRetry)
					b.is(account.Healthy, ids...)
					succeeds(w, s.Delete())
					unchanged()
				})
			})
		}
	}
}

func TestWithRollbackOffAFailedUpdateKeepsServingWhateverComesNext(t *testing.T) {
	for _, next := range []string{"a retry", "the old template", "a Delete"} {
		t.Run(next, func(t *testing.T) {
			withoutRollback(t, func(w *sim.World, b balancer, s *sim.Stack) {
				old, successor, unchanged := w.Servers(1), w.Servers(1), asItWas(w)
				succeeds(w, s.Create(b.targets(old)))
				kept := b.neverBelow(1)
				fallSick(w, successor...)
				equal(w, "status", s.Update(b.targets(successor, within("2m"))).Status, "UPDATE_FAILED")
				w.Sleep(nextRetry)
				b.is(account.Healthy, old...)
				recovered(w, successor...)
				switch next {
				case "a retry":
					succeeds(w, s.Update(b.targets(successor, within("2m"))))
					b.is(account.Healthy, successor...)
					b.is(account.Absent, old...)
				case "the old template":
					succeeds(w, s.Update(b.targets(old)))
					b.is(account.Healthy, old...)
					b.is(account.Absent, successor...)
				}
				kept()
				succeeds(w, s.Delete())
				unchanged()
			})
		})
	}
}

func TestWithRollbackOffTheOldMatchCanBeDeployedAgain(t *testing.T) {
	withoutRollback(t, func(w *sim.World, b balancer, s *sim.Stack) {
		blue, green := groupOf(w, "blue", 2), groupOf(w, "green", 2)
		rule := func(group string) sim.Resource {
			return fleetRule(w, with(matchOnGroup(group), within("2m")), b.entry())
		}
		succeeds(w, s.Create(rule("blue")))
		stayed := b.neverDrops(blue...)
		fallSick(w, green...)
		equal(w, "status", s.Update(rule("green")).Status, "UPDATE_FAILED")
		succeeds(w, s.Update(rule("blue")))
		stayed()
		b.is(account.Absent, green...)
	})
}

func TestAnInstanceThatIsStillPendingIsWaitedFor(t *testing.T) {
	options := mighty(0)
	options.Account.Timing.Boot = 2 * time.Minute
	onBoth(t, options, 0, func(w *sim.World, b balancer) {
		ids, g := w.Home.Launch(1, inFirstZone(w)), newGear(w, "Volume", 0, nil)
		succeeds(w, w.Stack("web").Create(b.targets(ids), g.attachment(ids[0])))
		b.is(account.Healthy, ids...)
		g.heldBy(ids[0])
	})
}

func TestARequestThatAnIdleStackDidNotSendChangesNothing(t *testing.T) {
	for _, request := range []cfn.RequestType{cfn.RequestCreate, cfn.RequestUpdate, cfn.RequestDelete} {
		t.Run(string(request), func(t *testing.T) {
			onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
				ids, s := w.Servers(2), w.Stack("web")
				forged := succeeds(w, s.Create(b.targets(ids))).Requests[0].Event
				forged.RequestID, forged.RequestType, forged.ResourceProperties = "", request, b.targets([]string{}).Props
				if request != cfn.RequestCreate {
					forged.PhysicalResourceID = s.Ref("Targets")
				}
				quiet := writesNothing(w)
				says(w, w.Send(forged).Await().Reason, "CREATE_COMPLETE", "nothing was changed")
				w.Sleep(nextRetry)
				quiet()
				succeeds(w, s.Delete())
				b.is(account.Absent, ids...)
			})
		})
	}
}

func TestADateInTheFutureDoesNotKeepLaterRequestsOut(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids := w.Servers(1)
		event := cfn.Event{RequestType: cfn.RequestCreate, ResourceType: "Custom::BelayTargets", ResourceProperties: b.targets(ids).Props}
		created := w.NewRequestDated(event, time.Now().AddDate(50, 0, 0)).Deliver().Await()
		equal(w, "the Create", created.OK(), true)
		event.RequestType, event.PhysicalResourceID = cfn.RequestDelete, created.PhysicalResourceID
		equal(w, "the Delete", w.Send(event).Await().OK(), true)
		b.is(account.Absent, ids...)
	})
}

func TestServiceTimeoutCountsAtTheTopOfAnEvent(t *testing.T) {
	for _, value := range []string{`"120"`, `120`} {
		onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
			ids := w.Servers(1)
			fallSick(w, ids...)
			request := w.NewRequest(cfn.Event{RequestType: cfn.RequestCreate, ResourceType: "Custom::BelayTargets", ResourceProperties: b.targets(ids).Props})
			w.InvokeAsync(sim.CustomResource, append(json.RawMessage(`{"ServiceTimeout":`+value+","), request.Payload()[1:]...))
			reply := request.Await()
			says(w, reply.Reason, ids[0])
			atMost(w, "time to the answer", reply.Took, 2*time.Minute)
		})
	}
}

func TestAPanicInAReadThatRunsBesideOthersIsAnswered(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		groupOf(w, "one", 1)
		groupOf(w, "two", 1)
		w.Inject(func(c sim.Call) sim.Fault {
			if c.Action == "DescribeAutoScalingGroups" {
				panic("a bug")
			}
			return sim.Fault{}
		})
		r := failsWith(w, w.Stack("web").Create(b.targets(groupTargets("one", "two"))), "Belay has a fault (a bug)")
		atMost(w, "time to the answer", r.Reply().Took, 5*time.Second)
	})
}

func TestARequestWhoseStackCannotBeAskedChangesNothing(t *testing.T) {
	for name, hide := range map[string]func(*sim.World, *cfn.Event){
		"the read is denied": func(w *sim.World, _ *cfn.Event) {
			w.Inject(sim.On("DescribeStacks", -1, sim.Fault{Effect: sim.FailBefore, Err: sim.ErrDenied}))
		},
		"the id is of no stack": func(_ *sim.World, e *cfn.Event) {
			e.StackID = strings.Replace(e.StackID, ":stack/", ":other:stack/", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
				ids, s := w.Servers(2), w.Stack("web")
				e := succeeds(w, s.Create(b.targets(ids))).Requests[0].Event
				e.RequestID, e.RequestType, e.PhysicalResourceID = "", cfn.RequestDelete, s.Ref("Targets")
				hide(w, &e)
				equal(w, "the Delete succeeded", w.Send(e).Await().OK(), false)
				b.is(account.Healthy, ids...)
			})
		})
	}
}

func TestTheDeleteOfACancelledCreateLeavesItsSuccessorThatIsUnderWay(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		ids, s := w.Servers(2), w.Stack("web")
		create := s.GoCreate(b.targets(ids))
		w.Sleep(2 * time.Second)
		e := w.Requests()[0].Event
		e.RequestID, e.RequestType, e.PhysicalResourceID = "", cfn.RequestDelete, "web-Targets-MADEUP"
		equal(w, "the Delete succeeded", w.Send(e).Await().OK(), true)
		succeeds(w, create.Wait())
		b.is(account.Healthy, ids...)
	})
}
