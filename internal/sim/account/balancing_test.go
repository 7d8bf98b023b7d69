package account_test

import (
	"testing"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/belay-aws/belay/internal/sim/account"
)

func instances(ids ...string) (list []types.Instance) {
	for _, id := range ids {
		list = append(list, types.Instance{InstanceId: &id})
	}
	return list
}

func (w *world) join(ids ...string) string {
	return code(w.ELB.RegisterInstancesWithLoadBalancer(ctx, &elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: &w.lb, Instances: instances(ids...)}))
}

func (w *world) leave(ids ...string) string {
	return code(w.ELB.DeregisterInstancesFromLoadBalancer(ctx, &elb.DeregisterInstancesFromLoadBalancerInput{LoadBalancerName: &w.lb, Instances: instances(ids...)}))
}

func (w *world) health(ids ...string) string {
	out, err := w.ELB.DescribeInstanceHealth(ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: &w.lb, Instances: instances(ids...)})
	if err != nil || len(out.InstanceStates) == 0 {
		return code(out, err)
	}
	return *out.InstanceStates[0].State + ": " + *out.InstanceStates[0].Description
}

func (w *world) balancer() types.LoadBalancerDescription {
	return ok(w.ELB.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerNames: []string{w.lb}})).LoadBalancerDescriptions[0]
}

func (w *world) create(port int32) string {
	return code(w.ELB.CreateLoadBalancer(ctx, &elb.CreateLoadBalancerInput{
		LoadBalancerName: new("made"), Subnets: w.vpc.Subnets, Listeners: []types.Listener{{Protocol: new("http"), LoadBalancerPort: port, InstancePort: &port}},
	}))
}

func TestClassic(t *testing.T) {
	promises{
		"a member is in service after the delay, and still while it drains": func(w *world) {
			w.is(w.join(w.i), "")
			w.is(w.health(), "OutOfService: Instance registration is still in progress.")
			wait(healthDelay)
			w.is(w.health(), "InService: N/A")
			w.is(w.leave(w.i), "")
			w.is(w.health(), "InService: Instance deregistration currently in progress.")
			wait(drain)
			w.is(w.health(), "")
			w.is(w.health(w.i), "OutOfService: Instance is not currently registered with the LoadBalancer.")
		},
		"one bad id fails the whole batch": func(w *world) {
			w.is(w.join(w.i, unknown), "InvalidInstance")
			w.is(len(w.r.Members(w.lb)), 0)
			w.r.AddMembers(w.lb, w.i)
			w.is(w.leave(w.i, w.j), "InvalidInstance")
			w.is(w.health(w.j), "InvalidInstance")
			w.is(w.r.Member(w.lb, w.i).Condition, account.Healthy)
		},
		"a stale member is listed, has no health, and can be removed": func(w *world) {
			w.r.AddMembers(w.lb, unknown)
			w.is(*w.balancer().Instances[0].InstanceId, unknown)
			w.is(w.health(), "")
			w.is(w.leave(unknown), "")
		},
		"a namesake has a new identity and no members": func(w *world) {
			w.r.AddMembers(w.lb, w.i)
			before := *w.balancer().CreatedTime
			w.r.AddClassic(account.ClassicSpec{Name: w.lb, Subnets: w.vpc.Subnets[:1]})
			w.is(w.balancer().CreatedTime.Equal(before), false)
			w.is(w.leave(w.i), "InvalidInstance")
			w.is(w.join(w.j), "")
			w.is(w.r.Member(w.lb, w.j).Condition, account.ZoneOff)
		},
		"creating again succeeds only with the same settings": func(w *world) {
			before := w.a.Snapshot()
			w.is([]string{w.create(80), w.create(80), w.create(81)}, []string{"", "", "DuplicateLoadBalancerName"})
			for range 2 {
				ok(w.ELB.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: new("made")}))
			}
			w.is(w.a.Snapshot(), before)
		},
		"a refused setting changes nothing": func(w *world) {
			before := w.a.Snapshot()
			w.is(code(w.ELB.DetachLoadBalancerFromSubnets(ctx, &elb.DetachLoadBalancerFromSubnetsInput{LoadBalancerName: &w.lb, Subnets: w.vpc.Subnets})), "InvalidConfigurationRequest")
			w.is(code(w.ELB.CreateLoadBalancerListeners(ctx, &elb.CreateLoadBalancerListenersInput{LoadBalancerName: &w.lb, Listeners: []types.Listener{
				{Protocol: new("TCP"), LoadBalancerPort: 22, InstancePort: new(int32(22))}, {Protocol: new("TCP"), LoadBalancerPort: 80, InstancePort: new(int32(80))},
			}})), "DuplicateListener")
			w.is(w.a.Snapshot(), before)
			w.is(len(w.balancer().ListenerDescriptions), 1)
		},
	}.keep(t, account.Options{})
}

func (w *world) register(targets ...v2types.TargetDescription) string {
	return code(w.ELBv2.RegisterTargets(ctx, &elbv2.RegisterTargetsInput{TargetGroupArn: &w.tg, Targets: targets}))
}

func target(id string) v2types.TargetDescription { return v2types.TargetDescription{Id: &id} }

func (w *world) targetHealth(id string) string {
	in := &elbv2.DescribeTargetHealthInput{TargetGroupArn: &w.tg, Targets: []v2types.TargetDescription{target(id)}}
	h := ok(w.ELBv2.DescribeTargetHealth(ctx, in)).TargetHealthDescriptions[0].TargetHealth
	return string(h.State) + " " + string(h.Reason)
}

func TestTargetHealth(t *testing.T) {
	edit := func(f func(*account.TargetGroup)) func(*world) {
		return func(w *world) { w.r.EditTargetGroup(w.tg, f) }
	}
	for want, arrange := range map[string]func(*world){
		"healthy ":                                 func(*world) {},
		"unhealthy Target.FailedHealthChecks":      func(w *world) { w.is(w.r.Tag(w.i, account.FailingTag, "failing"), nil) },
		"draining Target.DeregistrationInProgress": func(w *world) { w.r.Deregister(w.tg, w.i) },
		"unused Target.InvalidState":               func(w *world) { w.is(w.r.Stop(w.i), nil) },
		"unused Target.NotInUse":                   edit(func(g *account.TargetGroup) { g.InUse = false }),
		"unavailable Target.HealthCheckDisabled":   edit(func(g *account.TargetGroup) { g.HealthCheckEnabled = new(false) }),
	} {
		promises{want: func(w *world) {
			w.is(w.targetHealth(w.i), "unused Target.NotRegistered")
			w.is(w.register(target(w.i)), "")
			w.is(w.targetHealth(w.i), "initial Elb.RegistrationInProgress")
			arrange(w)
			wait(healthDelay)
			w.is(w.targetHealth(w.i), want)
		}}.keep(t, account.Options{})
	}
}

func TestTargetGroups(t *testing.T) {
	promises{
		"a pending instance fails its batch": func(w *world) {
			w.is(w.register(target(w.i), target(w.r.Launch(1, w.spec)[0])), "InvalidTarget")
			w.is(len(w.r.Members(w.tg)), 0)
		},
		"an overridden port has to be repeated": func(w *world) {
			w.is(w.register(v2types.TargetDescription{Id: &w.i, Port: new(int32(81))}), "")
			ok(w.ELBv2.DeregisterTargets(ctx, &elbv2.DeregisterTargetsInput{TargetGroupArn: &w.tg, Targets: []v2types.TargetDescription{target(w.i)}}))
			wait(drain)
			w.is(w.r.Members(w.tg), []string{w.i + ":81"})
		},
		"registering brings a draining target back": func(w *world) {
			w.r.AddMembers(w.tg, w.i)
			w.r.Deregister(w.tg, w.i)
			wait(time.Second)
			left := time.Now()
			wait(time.Second)
			w.is(w.register(target(w.i)), "")
			healthy := time.Now().Add(healthDelay)
			wait(drain)
			w.is(w.r.Member(w.tg, w.i), account.Status{Condition: account.Healthy, Since: healthy})
			w.is(w.r.MemberAt(w.tg, w.i, left).Condition, account.Draining)
		},
		"an address is private, and outside the VPC has a zone": func(w *world) {
			w.tg = w.r.AddTargetGroup(account.TargetGroupSpec{Name: "ip", VPC: w.vpc.ID, Type: "ip"})
			w.is(w.register(target("10.0.0.9")), "")
			w.is(w.register(target("192.168.0.9")), "ValidationError")
			w.is(w.register(v2types.TargetDescription{Id: new("192.168.0.9"), AvailabilityZone: new("all")}), "")
			w.is(w.register(v2types.TargetDescription{Id: new("203.0.113.9"), AvailabilityZone: new("all")}), "ValidationError")
		},
		"a group takes 1,000 targets": func(w *world) {
			w.is(w.r.Register(w.tg, w.r.AddInstances(1000, w.spec)...), nil)
			w.is(w.register(target(w.i)), "TooManyTargets")
		},
	}.keep(t, account.Options{})
}

func TestQuirksGoTheOtherWay(t *testing.T) {
	promises{
		"a refused batch is partly applied": func(w *world) {
			w.is(w.join(w.i, unknown), "InvalidInstance")
			w.is(w.r.Members(w.lb), []string{w.i})
		},
		"an unknown id deregisters": func(w *world) { w.is(w.leave(w.j), "") },
		"a terminated member vanishes": func(w *world) {
			w.r.AddMembers(w.tg, w.i)
			w.r.Terminate(w.i)
			wait(time.Minute)
			w.is(len(w.r.Members(w.tg)), 0)
		},
		"a repeated create fails": func(w *world) { w.is(w.create(80)+w.create(80), "DuplicateLoadBalancerName") },
		"a repeated route fails": func(w *world) {
			w.is(w.route("0.0.0.0/0", w.vpc.Gateway)+w.route("0.0.0.0/0", w.vpc.Gateway), "RouteAlreadyExists")
		},
	}.keep(t, account.Options{Quirks: account.Quirks{
		PartialBatches: true, DeregisterIgnoresUnknown: true, TerminatedMembersVanish: true, RepeatedCreateFails: true, RepeatedRouteFails: true,
	}})
}
