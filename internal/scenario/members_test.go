package scenario

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

func addressGroup(w *sim.World) balancer {
	return asGroup(w, w.Home.AddTargetGroup(account.TargetGroupSpec{Name: "api", VPC: w.VPC.ID, Type: types.TargetTypeEnumIp, Drain: 30 * time.Second}))
}

func TestAnEndpointsAddressesAreAttachedAndFollowed(t *testing.T) {
	sim.CrashAtEachWrite(t, sim.Options{}, func(w *sim.World) {
		b, endpoint := addressGroup(w), w.Home.AddEndpoint("api", w.VPC.Subnets[0])
		succeeds(w, w.Stack("api").Create(b.targets([]any{sim.Props{"VpcEndpoint": "api", "Port": 443}})))
		before := w.Home.Members(b.id)
		equal(w, "members", len(before), 1)
		w.Home.MoveEndpoint(endpoint, w.VPC.Subnets[1])
		w.Sleep(15 * time.Minute)
		after := w.Home.Members(b.id)
		equal(w, "moved", len(after) == 1 && !slices.Equal(before, after), true)
		b.wasAt(w.Calls(b.deregister)[0].At, account.Healthy, after...)
		succeeds(w, w.Stack("api").Delete())
		equal(w, "members", len(w.Home.Members(b.id)), 0)
	})
}

func TestAnEndpointThatCannotBeReadKeepsItsTargets(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		b, endpoint := addressGroup(w), w.Home.AddEndpoint("api", w.VPC.Subnets...)
		succeeds(w, w.Stack("api").Create(b.targets([]any{sim.Props{"VpcEndpoint": endpoint}})))
		w.Home.Remove(endpoint)
		w.Sleep(10 * time.Minute)
		equal(w, "members", len(w.Home.Members(b.id)), 2)
		says(w, w.Published("Belay Drift Detected")[0].Detail, endpoint)
	})
}

func TestAGroupThatTheStackDoesNotOwnFollowsScaling(t *testing.T) {
	for name, build := range balancerKinds {
		t.Run(name, func(t *testing.T) {
			sim.CrashAtEachWrite(t, sim.Options{}, func(w *sim.World) {
				b := build(w, "web", time.Minute)
				group := w.Home.AddGroup(account.GroupSpec{Name: "theirs", Size: 2, Instance: account.InstanceSpec{Subnets: w.VPC.Subnets}})
				unchanged := asItWas(w)
				r := succeeds(w, w.Stack("web").Create(b.targets([]any{sim.Props{"AutoScalingGroup": group}})))
				b.wasAt(r.Reply().At, account.Healthy, w.Home.GroupMembers(group)...)
				more := w.Home.ScaleOut(group, 1)
				w.Sleep(2 * time.Minute)
				b.is(account.Healthy, more...)
				b.wasAt(succeeds(w, w.Stack("web").Delete()).Reply().At, account.Absent, w.Home.GroupMembers(group)...)
				unchanged()
			})
		})
	}
}

func TestAnEmptyGroupDoesNotCountAsHealthy(t *testing.T) {
	onBoth(t, sim.Options{Config: sim.Config{}}, 0, func(w *sim.World, b balancer) {
		member := []any{sim.Props{"AutoScalingGroup": w.Home.AddGroup(account.GroupSpec{Name: "empty", Instance: account.InstanceSpec{Subnets: w.VPC.Subnets}})}}
		unchanged := asItWas(w)
		failsWith(w, w.Stack("healthy").Create(b.targets(member)), "no instance in service")
		unchanged()
		succeeds(w, w.Stack("registered").Create(b.targets(member, sim.Props{"WaitFor": "registered"})))
		w.Sleep(10 * time.Minute)
		equal(w, "drift events", len(w.Published("Belay Drift Detected")), 0)
	})
}

func TestABalancerThatTheGroupAlreadyHadStays(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		group := w.Home.AddGroup(account.GroupSpec{Name: "theirs", Size: 1, Balancers: []string{b.id}, Instance: account.InstanceSpec{Subnets: w.VPC.Subnets}})
		succeeds(w, w.Stack("web").Create(b.targets([]any{sim.Props{"AutoScalingGroup": group}})))
		succeeds(w, w.Stack("web").Delete())
		equal(w, "writes", len(w.Writes()), 0)
	})
}
