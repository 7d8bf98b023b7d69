package scenario

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

// atAnyLag runs a scenario with reads that lag by up to a minute, erratically and steadily.
func atAnyLag(t *testing.T, scenario func(*sim.World)) {
	t.Helper()
	for _, lag := range []time.Duration{20 * time.Second, account.MaxLag} {
		for seed := range uint64(4) {
			options := mighty(lag)
			options.Account.Seed, options.Account.Quirks.SteadyLag = seed, seed == 0
			options.Account.HealthDelay = func(string) time.Duration { return time.Duration(3+4*seed) * time.Second }
			t.Run(fmt.Sprint(lag, " with seed ", seed), func(t *testing.T) { sim.Run(t, options, scenario) })
		}
	}
}

func TestCreatingAndDeletingAMemberInTurnNeverPassesOnAStaleRead(t *testing.T) {
	for name, build := range balancerKinds {
		for _, drain := range []time.Duration{0, 30 * time.Second} {
			t.Run(fmt.Sprint(name, " draining for ", drain), func(t *testing.T) {
				atAnyLag(t, func(w *sim.World) {
					b, ids := build(w, "web", drain), w.Servers(1)
					for range 3 {
						b.wasAt(succeeds(w, w.Stack("web").Create(b.targets(ids))).Reply().At, account.Healthy, ids...)
						b.wasAt(succeeds(w, w.Stack("web").Delete()).Reply().At, account.Absent, ids...)
					}
				})
			})
		}
	}
}

func TestCreatingAndDeletingAnAttachmentInTurnNeverPassesOnAStaleRead(t *testing.T) {
	for _, sort := range gearSorts {
		t.Run(sort, func(t *testing.T) {
			atAnyLag(t, func(w *sim.World) {
				g, id := newGear(w, sort, 0, nil), neighbours(w, 1)[0]
				for range 3 {
					g.wasHeldBy(succeeds(w, w.Stack("db").Create(g.attachment(id, allowingStop()))).Reply().At, id)
					g.wasHeldBy(succeeds(w, w.Stack("db").Delete()).Reply().At, "")
					areAll(w, "running", id)
				}
			})
		})
	}
}

func TestARouteThatGoesBackAndForthIsNeverTakenForSomeoneElses(t *testing.T) {
	atAnyLag(t, func(w *sim.World) {
		table, s := w.Home.AddRouteTable(w.VPC.ID, "private"), w.Stack("net")
		first, second := w.VPC.Gateway, w.Home.AddGateway("tgw", "transit")
		succeeds(w, s.Create(routeTable(table, routeList(anywhere, first))))
		for _, target := range []string{second, first, second} {
			succeeds(w, s.Update(routeTable(table, routeList(anywhere, target))))
			routeIs(w, table, anywhere, target)
		}
		succeeds(w, s.Delete())
		routeIs(w, table, anywhere, "")
	})
}

func TestAStaleReadNeverDrainsAnInstanceThatHasJustStartedOrBeenTagged(t *testing.T) {
	atAnyLag(t, func(w *sim.World) {
		b, restarted, tagged := newGroup(w, "web", 0), fleetRunning(w, 1)[0], w.Servers(1)[0]
		succeeds(w, w.Stack("rule").Create(fleetRule(w, nil, b.entry())))
		halt(w, restarted)
		w.Sleep(fleetCatchUp)
		stayed := b.neverDrops(restarted, tagged)
		strangerDid(w, w.Home.Start(restarted))
		strangerDid(w, w.Home.Tag(tagged, "role", "web"))
		w.Sleep(nextRetry)
		stayed()
		b.is(account.Healthy, restarted, tagged)
	})
}

func TestARequestThatUndoesNoRecentWritePaysNothingForStaleReads(t *testing.T) {
	const health, overhead = 5 * time.Second, 2 * time.Second
	onBoth(t, healthyAfter(health), 0, func(w *sim.World, b balancer) {
		ids, s := w.Servers(2), w.Stack("web")
		atMost(w, "a Create", succeeds(w, s.Create(b.targets(ids[:1]))).Reply().Took, health+overhead)
		atMost(w, "adding a member at once", succeeds(w, s.Update(b.targets(ids))).Reply().Took, health+overhead)
		w.Sleep(70 * time.Second)
		atMost(w, "a later removal", succeeds(w, s.Update(b.targets(ids[1:]))).Reply().Took, overhead)
		w.Sleep(70 * time.Second)
		atMost(w, "a later return", succeeds(w, s.Update(b.targets(ids))).Reply().Took, health+overhead)
		w.Home.Deregister(b.id, ids[0])
		w.Sleep(nextRetry)
		atMost(w, "mending old drift", succeeds(w, s.Update(b.targets(ids, sim.Props{"Revision": 2}))).Reply().Took, health+overhead)
	})
}

func TestARequestWaitsForReadsToShowWhatItsStackHasJustMade(t *testing.T) {
	options := mighty(account.MaxLag)
	options.Account.Quirks.SteadyLag = true
	made := func(create func() string) sim.Resource {
		return sim.Resource{LogicalID: "New", Type: "AWS::Made", Native: func(_ context.Context, c sim.Change) sim.Outcome {
			if c.RequestType == cfn.RequestDelete {
				return sim.Outcome{}
			}
			return sim.Outcome{PhysicalID: create()}
		}}
	}
	for name, template := range map[string]func(*sim.World) []sim.Resource{
		"a route table": func(w *sim.World) []sim.Resource {
			table := made(func() string {
				out, err := w.Home.Direct().EC2.CreateRouteTable(w.T.Context(), &ec2.CreateRouteTableInput{VpcId: &w.VPC.ID})
				strangerDid(w, err)
				return *out.RouteTable.RouteTableId
			})
			routes := []any{sim.Props{"Destination": "0.0.0.0/0", "Target": w.VPC.Gateway}}
			return []sim.Resource{table, sim.Custom("Routes", "BelayRouteTable", sim.Props{"RouteTable": sim.Ref("New"), "Routes": routes})}
		},
		"a Classic load balancer": func(w *sim.World) []sim.Resource {
			classic := made(func() string {
				_, err := w.Home.Direct().ELB.CreateLoadBalancer(w.T.Context(), &elb.CreateLoadBalancerInput{
					LoadBalancerName: new("new-web"), Subnets: w.VPC.Subnets,
					Listeners: []elbtypes.Listener{{LoadBalancerPort: 80, InstancePort: new(int32(80)), Protocol: new("HTTP")}},
				})
				strangerDid(w, err)
				return "new-web"
			})
			return []sim.Resource{classic, sim.Custom("Web", "BelayTargets", sim.Props{"LoadBalancer": sim.Ref("New"), "Targets": w.Servers(1)})}
		},
		"an instance": func(w *sim.World) []sim.Resource {
			server := made(func() string { return w.Home.Launch(1, inFirstZone(w))[0] })
			return []sim.Resource{server, newGroup(w, "web", 0).targets([]string{sim.Ref("New")})}
		},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, options, func(w *sim.World) {
				resources := template(w)
				w.Sleep(account.MaxLag)
				succeeds(w, w.Stack("app").Create(resources...))
			})
		})
	}
}
