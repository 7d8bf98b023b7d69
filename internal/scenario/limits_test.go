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

func TestAnInterfaceIsFoundInAnAccountThatHasVeryMany(t *testing.T) {
	sim.Run(t, sim.Options{Config: sim.Config{Capabilities: sim.AllCapabilities}}, func(w *sim.World) {
		id := w.Home.AddInstances(1100, account.InstanceSpec{Subnets: w.VPC.Subnets[:1]})[0]
		eni, stack := w.Home.AddInterface(w.VPC.Subnets[0], map[string]string{"Name": "service"}), w.Stack("db")
		succeeds(w, stack.Create(sim.Custom("Plug", "BelayAttachment", sim.Props{"Instance": id, "NetworkInterface": "service"})))
		equal(w, "the interface", stack.Attr("Plug", "ResourceId"), eni)
	})
}

func TestSwappingAGroupsOnlyFunctionKeepsTheOldAndSaysHow(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		b := asGroup(w, w.Home.AddTargetGroup(account.TargetGroupSpec{Name: "api", Type: "lambda", NoChecks: true}))
		function, stack := "arn:aws:lambda:us-east-1:"+sim.AccountID+":function:api:", w.Stack("api")
		succeeds(w, stack.Create(b.targets(function+"blue")))
		failsWith(w, stack.Update(b.targets(function+"green")), "TooManyTargets", "Targets: []")
		b.is(account.Unchecked, function+"blue")
		succeeds(w, stack.Update(b.targets([]string{})))
		succeeds(w, stack.Update(b.targets(function+"green")))
		b.is(account.Unchecked, function+"green")
	})
}
