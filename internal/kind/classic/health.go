package classic

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
)

// Observe implements link.Kind. It takes two reads: the load balancer, for its
// identity and its list, and the members' health. Most polls need only one.
func (k *Kind) Observe(ctx context.Context, parent link.Parent, links []link.Tracked) (view link.View, err error) {
	var balancer *types.LoadBalancerDescription
	if !k.identifiedWithin(parent, 15*time.Second) {
		if balancer, err = k.describe(ctx, parent); balancer == nil {
			return link.View{Gone: true}, err
		}
		listed := lists(balancer)
		needsHealth := func(l link.Tracked) bool { return listed[l.Slot] || !l.New }
		if len(links) > 0 && !slices.ContainsFunc(links, needsHealth) {
			view.Slots = make(map[string]link.Seen, len(listed))
			for id := range listed {
				view.Slots[id] = link.Seen{State: link.Pending}
			}
			return view, nil
		}
	}
	if view, err = k.health(ctx, parent); err != nil || view.Gone {
		return view, err
	}
	// A load balancer that is made again starts empty. So while every member is
	// still there, its identity need not be read with each poll.
	unreported := func(l link.Tracked) bool { _, ok := view.Slots[l.Slot]; return !ok }
	if !slices.ContainsFunc(links, unreported) {
		return view, nil
	}
	if balancer == nil {
		if balancer, err = k.describe(ctx, parent); balancer == nil {
			return link.View{Gone: true}, err
		}
	}
	// Health leaves out terminated instances, which stay registered all the same.
	var stale []string
	listed := lists(balancer)
	for _, l := range links {
		if !unreported(l) || !listed[l.Slot] {
			continue
		}
		stale = append(stale, l.Slot)
		if l.Removing { // It is not gone while it is listed, whatever EC2 says.
			view.Slots[l.Slot] = link.Seen{State: link.Pending, Reason: "the load balancer still lists it"}
		}
	}
	unfit, err := k.Clients.Unfit(ctx, parent.Region, "", stale)
	for _, id := range stale {
		// Any other instance has just come or gone, and one of the two reads lags.
		if problem, ok := unfit[id]; ok && (problem.Outlook != link.Curable || problem.Excused) {
			view.Slots[id] = cloud.Ailing(problem)
		}
	}
	return view, err
}

// health names no instances, since one that was never registered would fail the call.
func (k *Kind) health(ctx context.Context, parent link.Parent) (link.View, error) {
	out, err := k.Clients.ELB(parent.Region).DescribeInstanceHealth(ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: name(parent)})
	if cloud.Is(err, notFound) {
		return link.View{Gone: true}, nil
	} else if err != nil {
		return link.View{}, err
	}
	view := link.View{Slots: make(map[string]link.Seen, len(out.InstanceStates))}
	for _, state := range out.InstanceStates {
		view.Slots[aws.ToString(state.InstanceId)] = read(state)
	}
	return view, nil
}

// read goes by the description first: an instance that is leaving still reads InService.
func read(state types.InstanceState) link.Seen {
	description := aws.ToString(state.Description)
	reason := fmt.Sprintf("%s (%s)", aws.ToString(state.State), strings.TrimSuffix(description, "."))
	switch has := func(text string) bool { return strings.Contains(description, text) }; {
	case has("not currently registered"):
		return link.Seen{}
	case has("deregistration currently in progress"):
		return link.Seen{State: link.Leaving, Reason: reason}
	case has("not configured to route traffic"):
		return link.Seen{State: link.Blocked, Reason: reason + ": add a subnet in the instance's zone to the load balancer, or set WaitFor: registered"}
	case has("terminated state"):
		return link.Seen{State: link.Broken, Fatal: true, Halted: true, Reason: reason + ": " + cloud.NameARunningOne}
	case has("stopped state"):
		return link.Seen{State: link.Blocked, Halted: true, Reason: reason + ": start it"}
	case has("Disable Availability Zone"), has("transient error"):
	case aws.ToString(state.State) == "InService":
		return link.Seen{State: link.Working}
	case has("has not passed") && !has("has failed"): // It has yet to pass enough of them, as any that is starting has.
		reason += ": check the service, the health check and the security groups"
	case has("health checks"):
		return link.Seen{State: link.Unhealthy, Reason: reason + ": check the service, the health check and the security groups"}
	}
	return link.Seen{State: link.Pending, Reason: reason}
}
