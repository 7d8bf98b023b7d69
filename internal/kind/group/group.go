// Package group attaches a load balancer or a target group to an Auto Scaling
// group, which then registers its own instances as it scales.
package group

import (
	"context"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
)

// Name is the kind's name. Its parents' ids are the groups' names.
const Name = "group"

// Kind implements link.Kind.
type Kind struct {
	Clients *cloud.Clients
	// Kinds has the load balancers' kinds, which read the instances' health.
	Kinds map[string]link.Kind
}

// Traits implements link.Kind.
func (Kind) Traits() link.Traits {
	return link.Traits{Name: Name, Noun: "Auto Scaling group", Balancer: true}
}

// Claim returns the claim that a group serve a balancer, on the given port if
// it is a target group.
func Claim(group string, balancer link.Parent, port int) link.Claim {
	options := map[string]string{link.BalancerOption: balancer.Key()}
	if port != 0 {
		options["port"] = strconv.Itoa(port)
	}
	return link.Claim{Parent: link.Parent{Kind: Name, Region: balancer.Region, ID: group}, Link: link.Link{Slot: source(balancer), Options: options}}
}

// Attach implements link.Kind.
func (k Kind) Attach(ctx context.Context, parent link.Parent, changes []link.Change) (err error) {
	client, slots := k.Clients.AutoScaling(parent.Region), []string{changes[0].Slot}
	if arn.IsARN(slots[0]) {
		_, err = client.AttachLoadBalancerTargetGroups(ctx, &autoscaling.AttachLoadBalancerTargetGroupsInput{AutoScalingGroupName: &parent.ID, TargetGroupARNs: slots})
	} else {
		_, err = client.AttachLoadBalancers(ctx, &autoscaling.AttachLoadBalancersInput{AutoScalingGroupName: &parent.ID, LoadBalancerNames: slots})
	}
	if cloud.Refused(err) && changes[0].Seen.State == link.Leaving {
		return link.Wait("it is still being detached (%s)", cloud.Cause(err))
	}
	return err
}

// Detach implements link.Kind.
func (k Kind) Detach(ctx context.Context, parent link.Parent, changes []link.Change) (err error) {
	client, slots := k.Clients.AutoScaling(parent.Region), []string{changes[0].Slot}
	if arn.IsARN(slots[0]) {
		_, err = client.DetachLoadBalancerTargetGroups(ctx, &autoscaling.DetachLoadBalancerTargetGroupsInput{AutoScalingGroupName: &parent.ID, TargetGroupARNs: slots})
	} else {
		_, err = client.DetachLoadBalancers(ctx, &autoscaling.DetachLoadBalancersInput{AutoScalingGroupName: &parent.ID, LoadBalancerNames: slots})
	}
	if cloud.Is(err, "ValidationError") && !cloud.Passing(err) { // It is not attached, which reads will show once they have settled.
		return link.Wait("%s", cloud.Cause(err))
	}
	return err
}

// Drain implements link.Drainer: the longest drain of the balancers that the links name.
func (k Kind) Drain(ctx context.Context, _ link.Parent, links []link.Link) (longest time.Duration, err error) {
	for _, l := range links {
		balancer, err := link.ParseParent(l.Options[link.BalancerOption])
		if err != nil {
			return 0, err
		}
		drain, err := k.Kinds[balancer.Kind].(link.Drainer).Drain(ctx, balancer, nil)
		if err != nil {
			return 0, err
		}
		longest = max(longest, drain)
	}
	return longest, nil
}

// Trail implements link.Trailer: the longest trail of the balancers that the links name.
func (k Kind) Trail(ctx context.Context, _ link.Parent, links []link.Link) (longest time.Duration, err error) {
	for _, l := range links {
		balancer, _ := link.ParseParent(l.Options[link.BalancerOption]) // Drain has refused a bad key.
		if trailer, ok := k.Kinds[balancer.Kind].(link.Trailer); ok {
			trail, err := trailer.Trail(ctx, balancer, nil)
			if err != nil {
				return 0, err
			}
			longest = max(longest, trail)
		}
	}
	return longest, nil
}

// Tags implements link.Tagged.
func (k Kind) Tags(ctx context.Context, parent link.Parent) (map[string]string, error) {
	groups, err := k.Clients.Groups(ctx, parent.Region, parent.ID)
	tags := map[string]string{}
	for _, g := range groups {
		for _, tag := range g.Tags {
			tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
		}
	}
	return tags, err
}
