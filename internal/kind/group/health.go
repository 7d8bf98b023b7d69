package group

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
)

// source is what Auto Scaling calls a balancer: an ARN, or a Classic one's name.
func source(balancer link.Parent) string {
	if arn.IsARN(balancer.ID) {
		return balancer.ID
	}
	name, _, _ := strings.Cut(balancer.ID, "@")
	return name
}

// Observe implements link.Kind. The group's own state for a balancer says only
// that one instance has passed, so health is read from the balancer.
func (k Kind) Observe(ctx context.Context, parent link.Parent, links []link.Tracked) (link.View, error) {
	groups, err := k.Clients.Groups(ctx, parent.Region, parent.ID)
	if err != nil || len(groups) == 0 {
		return link.View{Gone: true}, err
	}
	view := link.View{Slots: map[string]link.Seen{}}
	for _, slot := range slices.Concat(groups[0].LoadBalancerNames, groups[0].TargetGroupARNs) {
		view.Slots[slot] = link.Seen{State: link.Working}
	}
	for _, l := range links {
		_, attached := view.Slots[l.Slot]
		if !l.Awaited && !l.Removing {
			continue
		}
		if removing, err := k.removing(ctx, parent, l.Slot); err != nil {
			return link.View{}, err
		} else if removing {
			view.Slots[l.Slot] = link.Seen{State: link.Leaving, Reason: "the group is still deregistering its instances"}
			continue
		}
		if !attached && !l.Ours {
			continue
		}
		members, err := k.members(ctx, groups[0], l)
		if err != nil {
			return link.View{}, err
		}
		view.Slots[l.Slot] = judge(members, attached)
	}
	return view, nil
}

// removing reports whether the group is part of the way through detaching a balancer.
func (k Kind) removing(ctx context.Context, parent link.Parent, slot string) (bool, error) {
	client := k.Clients.AutoScaling(parent.Region)
	var states []string
	var err error
	if arn.IsARN(slot) {
		pages := autoscaling.NewDescribeLoadBalancerTargetGroupsPaginator(client, &autoscaling.DescribeLoadBalancerTargetGroupsInput{AutoScalingGroupName: &parent.ID})
		states, err = cloud.All(ctx, pages, func(page *autoscaling.DescribeLoadBalancerTargetGroupsOutput) (states []string) {
			for _, s := range page.LoadBalancerTargetGroups {
				states = append(states, aws.ToString(s.State)+" "+aws.ToString(s.LoadBalancerTargetGroupARN))
			}
			return states
		})
	} else {
		pages := autoscaling.NewDescribeLoadBalancersPaginator(client, &autoscaling.DescribeLoadBalancersInput{AutoScalingGroupName: &parent.ID})
		states, err = cloud.All(ctx, pages, func(page *autoscaling.DescribeLoadBalancersOutput) (states []string) {
			for _, s := range page.LoadBalancers {
				states = append(states, aws.ToString(s.State)+" "+aws.ToString(s.LoadBalancerName))
			}
			return states
		})
	}
	return slices.Contains(states, "Removing "+slot), err
}

type member struct {
	id      string
	serving bool
	link.Seen
}

// members reads the group's instances on a link's balancer.
func (k Kind) members(ctx context.Context, group types.AutoScalingGroup, l link.Tracked) ([]member, error) {
	balancer, err := link.ParseParent(l.Options["balancer"])
	if err != nil {
		return nil, err
	}
	members := make([]member, len(group.Instances))
	tracked := make([]link.Tracked, len(group.Instances))
	for i, instance := range group.Instances {
		members[i] = member{id: aws.ToString(instance.InstanceId), serving: instance.LifecycleState == types.LifecycleStateInService}
		tracked[i].Slot = strings.TrimSuffix(members[i].id+":"+l.Options["port"], ":")
	}
	view, err := k.Kinds[balancer.Kind].Observe(ctx, balancer, tracked)
	for i := range members {
		members[i].Seen = view.Slots[tracked[i].Slot]
	}
	return members, err
}

func judge(members []member, attached bool) link.Seen {
	if !attached {
		if i := slices.IndexFunc(members, func(m member) bool { return m.State == link.Leaving }); i >= 0 {
			return link.Seen{State: link.Leaving, Reason: members[i].id + " is " + members[i].Reason}
		}
		return link.Seen{}
	}
	members = slices.DeleteFunc(members, func(m member) bool { return !m.serving })
	if len(members) == 0 {
		return link.Seen{State: link.Pending, Reason: "the group has no instance in service: scale it out, or set WaitFor: registered"}
	}
	for _, m := range members {
		switch m.State {
		case link.Working:
		case link.Blocked:
			return link.Seen{State: link.Blocked, Reason: fmt.Sprintf("%s is %s", m.id, m.Reason)}
		case link.Absent:
			return link.Seen{State: link.Pending, Reason: "the group has not registered " + m.id + ": check that its AddToLoadBalancer process is not suspended"}
		default:
			return link.Seen{State: link.Pending, Reason: fmt.Sprintf("%s is %s", m.id, m.Reason)}
		}
	}
	return link.Seen{State: link.Working}
}
