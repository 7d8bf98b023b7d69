package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

func TestARuleMayMatchMoreAndLongerTagsThanEC2CanFilterBy(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		b, tags := newGroup(w, "web", 0), map[string]string{"a": strings.Repeat("x", 256)}
		for i := range 49 {
			tags[fmt.Sprint("key", i)] = "yes"
		}
		ids := w.Home.AddInstances(2, account.InstanceSpec{Subnets: w.VPC.Subnets, Tags: tags})
		equal(w, "tagging", w.Home.Tag(ids[1], "a", "no"), nil)
		succeeds(w, w.Stack("rule").Create(fleetRule(w, sim.Props{"Match": sim.Props{"Vpc": w.VPC.ID, "Tags": tags}}, b.entry())))
		b.is(account.Healthy, ids[0])
		b.is(account.Absent, ids[1])
	})
}

func TestAClassicLoadBalancersOwnThrottlingIsWaitedOut(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		b, ids := newClassic(w, "web", 0), w.Servers(1)
		w.Inject(sim.On("DescribeLoadBalancers", 2, sim.Fault{Effect: sim.FailBefore, Err: &types.DependencyThrottleException{}}))
		succeeds(w, w.Stack("web").Create(b.targets(ids)))
		b.is(account.Healthy, ids...)
	})
}

func TestReplacingARootVolumeDrainsFirstAndWaitsForHealthAgain(t *testing.T) {
	underEveryDelivery(t, time.Minute, func(w *sim.World, b balancer) {
		group := hookedGroup(w, account.GroupSpec{})
		succeeds(w, w.Stack("rule").Create(hookedRule(w, nil, b.entry())))
		id := w.Home.ScaleOut(group, 1)[0]
		w.Sleep(fleetCatchUp)
		w.Home.ReplaceRootVolume(id)
		w.Sleep(3*time.Minute + 2*fleetCatchUp)
		b.wasAt(hookAnswered(w, "leave", id, "CONTINUE"), account.Absent, id)
		b.wasAt(hookAnswered(w, "join", id, "CONTINUE"), account.Healthy, id)
		equal(w, "state", w.Home.Lifecycle(id), "InService")
	})
}
