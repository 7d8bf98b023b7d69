package targetgroup

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
)

// Observe implements link.Kind. It names no targets, so one call serves any
// number of them and no stale member can fail it.
func (k Kind) Observe(ctx context.Context, parent link.Parent, links []link.Tracked) (link.View, error) {
	out, err := k.Clients.ELBv2(parent.Region).DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &parent.ID})
	if cloud.Is(err, notFound) {
		return link.View{Gone: true}, nil
	} else if err != nil {
		return link.View{}, err
	}
	view := link.View{Slots: make(map[string]link.Seen, len(out.TargetHealthDescriptions))}
	zones := map[string]string{}
	for _, d := range out.TargetHealthDescriptions {
		if d.Target == nil || d.TargetHealth == nil {
			continue
		}
		slot := Link(aws.ToString(d.Target.Id), int(aws.ToInt32(d.Target.Port)), "").Slot
		seen := read(*d.TargetHealth)
		seen.Halted = d.TargetHealth.Reason == types.TargetHealthReasonEnumInvalidState
		if seen.ShiftedAway = shiftedAway(d.AdministrativeOverride); seen.ShiftedAway {
			seen.Warnings = []string{"a zonal shift keeps traffic from its zone, so it takes none until that ends"}
		}
		view.Slots[slot], zones[slot] = seen, aws.ToString(d.Target.AvailabilityZone)
	}
	refuseOtherZones(links, zones, view)
	// The health reason is the same for an instance that is starting and one that is gone.
	var slots, ids []string
	for _, l := range links {
		if id, _ := Member(l.Slot); l.Awaited && view.Slots[l.Slot].Halted {
			slots, ids = append(slots, l.Slot), append(ids, id)
		}
	}
	unfit, err := k.Clients.Unfit(ctx, parent.Region, "", ids)
	for i, slot := range slots {
		if problem, ok := unfit[ids[i]]; ok {
			view.Slots[slot] = cloud.Ailing(problem)
		}
	}
	if err != nil {
		return view, err
	}
	return view, k.explainVanished(ctx, parent.Region, links, view)
}

// explainVanished marks the members that have gone because their instances have
// ended. AWS takes those out of a target group by itself.
func (k Kind) explainVanished(ctx context.Context, region string, links []link.Tracked, view link.View) error {
	var slots, ids []string
	for _, l := range links {
		id, _ := Member(l.Slot)
		if l.Held && cloud.IsInstance(id) && view.Slots[l.Slot].State == link.Absent {
			slots, ids = append(slots, l.Slot), append(ids, id)
		}
	}
	instances, unread, err := k.Clients.ReachableInstances(ctx, region, ids)
	for i, id := range ids {
		switch instance, known := instances[id]; {
		case err != nil:
		case unread[id] != nil: // It is no drift until EC2 says that the instance is still there.
			view.Slots[slots[i]] = link.Seen{Halted: true, Reason: "it is not registered, and EC2 cannot say whether the instance has been terminated"}
		case !known || cloud.Ended(instance):
			view.Slots[slots[i]] = link.Seen{Halted: true, Reason: "the instance has been terminated: " + cloud.NameARunningOne}
		}
	}
	return err
}

// refuseOtherZones fails each address that someone else has registered in another
// zone than a request asks for. AWS keeps the zone of the first registration.
func refuseOtherZones(links []link.Tracked, zones map[string]string, view link.View) {
	for _, l := range links {
		want, have := l.Options[ZoneOption], zones[l.Slot]
		if want == "" || have == "" || strings.EqualFold(want, have) {
			continue
		}
		if l.Awaited && !l.Ours && view.Slots[l.Slot].State.Present() {
			reason := fmt.Sprintf("it is registered with AvailabilityZone %s, not %s: give that zone, or deregister it first", have, want)
			view.Slots[l.Slot] = link.Seen{State: link.Broken, Fatal: true, Reason: reason}
		}
	}
}

// shiftedAway reports whether a zonal shift keeps traffic from a target, however healthy it is.
func shiftedAway(override *types.AdministrativeOverride) bool {
	return override != nil && strings.HasPrefix(string(override.State), "zonal_shift")
}

func read(health types.TargetHealth) link.Seen {
	reason := fmt.Sprintf("%s (%s)", health.State, strings.Trim(string(health.Reason)+": "+aws.ToString(health.Description), ": ."))
	switch {
	case health.State == types.TargetHealthStateEnumHealthy, health.Reason == types.TargetHealthReasonEnumHealthCheckDisabled:
		return link.Seen{State: link.Working}
	case health.State == types.TargetHealthStateEnumDraining:
		return link.Seen{State: link.Leaving, Reason: reason}
	case health.Reason == types.TargetHealthReasonEnumNotRegistered:
		return link.Seen{}
	case health.Reason == types.TargetHealthReasonEnumNotInUse:
		return link.Seen{State: link.Blocked, Reason: reason + ": add a DependsOn on the group's listener and enable the target's zone on the load balancer, or set WaitFor: registered"}
	case health.State == types.TargetHealthStateEnumUnused:
		return link.Seen{State: link.Blocked, Reason: reason + ": make the target usable, or remove it"}
	case strings.HasPrefix(string(health.State), "unhealthy"):
		return link.Seen{State: link.Unhealthy, Reason: reason + ": check the service, the health check and the security groups"}
	}
	return link.Seen{State: link.Pending, Reason: reason}
}
