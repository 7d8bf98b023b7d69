package cli

import (
	"context"
	"encoding/json"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/belay-aws/belay/internal/cloud"
)

// cached returns clients that look each name up once. A template's resources
// name the same few parents and instances, and AWS's rate limits would otherwise
// set the pace of a plan, at the provider's expense.
func cached(from *cloud.Clients) *cloud.Clients {
	clients, reads := *from, new(memo[[2]string, any])
	clients.ELB = func(region string) cloud.ELB { return cachedELB{from.ELB(region), cache{reads, region + " elb"}} }
	clients.ELBv2 = func(region string) cloud.ELBv2 {
		return cachedELBv2{from.ELBv2(region), cache{reads, region + " elbv2"}}
	}
	clients.EC2 = func(region string) cloud.EC2 { return cachedEC2{from.EC2(region), cache{reads, region + " ec2"}} }
	return &clients
}

type cache struct {
	reads *memo[[2]string, any]
	scope string
}

func once[In, Out, Options any](ctx context.Context, c cache, read func(context.Context, In, ...Options) (Out, error), in In, options []Options) (Out, error) {
	input, _ := json.Marshal(in) // the SDK's inputs are plain data
	out, err := c.reads.get([2]string{c.scope, string(input)}, func() (any, error) {
		return patiently(ctx, func() (Out, error) { return read(ctx, in, options...) })
	})
	return out.(Out), err
}

type cachedELB struct {
	cloud.ELB
	cache
}

func (c cachedELB) DescribeLoadBalancers(ctx context.Context, in *elb.DescribeLoadBalancersInput, options ...func(*elb.Options)) (*elb.DescribeLoadBalancersOutput, error) {
	return once(ctx, c.cache, c.ELB.DescribeLoadBalancers, in, options)
}

type cachedELBv2 struct {
	cloud.ELBv2
	cache
}

func (c cachedELBv2) DescribeTargetGroups(ctx context.Context, in *elbv2.DescribeTargetGroupsInput, options ...func(*elbv2.Options)) (*elbv2.DescribeTargetGroupsOutput, error) {
	return once(ctx, c.cache, c.ELBv2.DescribeTargetGroups, in, options)
}

type cachedEC2 struct {
	cloud.EC2
	cache
}

func (c cachedEC2) DescribeInstances(ctx context.Context, in *ec2.DescribeInstancesInput, options ...func(*ec2.Options)) (*ec2.DescribeInstancesOutput, error) {
	return once(ctx, c.cache, c.EC2.DescribeInstances, in, options)
}
