package resolve

import (
	"context"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
)

// balancerName is what AWS takes as a name; anything else can only be a Name tag.
var balancerName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,30}[A-Za-z0-9])?$`)

// Classic finds a Classic load balancer by its ARN, its name or its Name tag.
func (r Resolver) Classic(ctx context.Context, reference string) (classic.LoadBalancerDescription, error) {
	type balancer = classic.LoadBalancerDescription
	name, err := r.Own(reference)
	if err != nil {
		return balancer{}, err
	}
	if balancerName.MatchString(name) {
		if found, err := r.Clients.Classic(ctx, r.Region, name); err != nil {
			return balancer{}, err
		} else if found != nil {
			return *found, nil
		}
	}
	pages := elb.NewDescribeLoadBalancersPaginator(r.Clients.ELB(r.Region), &elb.DescribeLoadBalancersInput{})
	all, err := cloud.All(ctx, pages, func(page *elb.DescribeLoadBalancersOutput) []balancer { return page.LoadBalancerDescriptions })
	if err != nil {
		return balancer{}, err
	}
	return byAnyName(ctx, r, "Classic load balancer", name, all, r.Clients.ClassicTags, func(b balancer) Candidate {
		return Candidate{ID: aws.ToString(b.LoadBalancerName), Name: aws.ToString(b.LoadBalancerName)}
	})
}

// TargetGroup finds a target group by its ARN, its name or its Name tag.
func (r Resolver) TargetGroup(ctx context.Context, reference string) (types.TargetGroup, error) {
	if _, err := r.Own(reference); err != nil {
		return types.TargetGroup{}, err
	}
	list := func(in *elbv2.DescribeTargetGroupsInput) ([]types.TargetGroup, error) {
		pages := elbv2.NewDescribeTargetGroupsPaginator(r.Clients.ELBv2(r.Region), in)
		return cloud.All(ctx, pages, func(page *elbv2.DescribeTargetGroupsOutput) []types.TargetGroup { return page.TargetGroups })
	}
	in := &elbv2.DescribeTargetGroupsInput{Names: []string{reference}}
	if arn.IsARN(reference) {
		in = &elbv2.DescribeTargetGroupsInput{TargetGroupArns: []string{reference}}
	}
	if arn.IsARN(reference) || balancerName.MatchString(reference) {
		switch found, err := list(in); {
		case len(found) > 0:
			return found[0], nil
		case err != nil && !cloud.Is(err, "TargetGroupNotFound"):
			return types.TargetGroup{}, err
		case arn.IsARN(reference):
			return types.TargetGroup{}, link.Gone("target group %s does not exist (TargetGroupNotFound): name one that does", reference)
		}
	}
	all, err := list(&elbv2.DescribeTargetGroupsInput{})
	if err != nil {
		return types.TargetGroup{}, err
	}
	return byAnyName(ctx, r, "target group", reference, all, r.Clients.GroupTags, func(g types.TargetGroup) Candidate {
		return Candidate{ID: aws.ToString(g.TargetGroupArn), Name: aws.ToString(g.TargetGroupName)}
	})
}

// ApplicationBalancer returns the ARN of an Application Load Balancer.
func (r Resolver) ApplicationBalancer(ctx context.Context, reference, vpc string) (string, error) {
	if _, err := r.Own(reference); err != nil || arn.IsARN(reference) {
		return reference, err
	}
	pages := elbv2.NewDescribeLoadBalancersPaginator(r.Clients.ELBv2(r.Region), &elbv2.DescribeLoadBalancersInput{})
	all, err := cloud.All(ctx, pages, func(page *elbv2.DescribeLoadBalancersOutput) []types.LoadBalancer {
		return slices.DeleteFunc(page.LoadBalancers, func(b types.LoadBalancer) bool {
			return b.Type != types.LoadBalancerTypeEnumApplication || aws.ToString(b.VpcId) != vpc
		})
	})
	if err != nil {
		return "", err
	}
	found, err := byAnyName(ctx, r, "Application Load Balancer", reference, all, r.Clients.GroupTags, func(b types.LoadBalancer) Candidate {
		return Candidate{ID: aws.ToString(b.LoadBalancerArn), Name: aws.ToString(b.LoadBalancerName)}
	})
	return aws.ToString(found.LoadBalancerArn), err
}

type tagReader func(ctx context.Context, region string, ids []string) (map[string]map[string]string, error)

// byAnyName picks by a resource's own name and, only if none has it, by Name tag.
func byAnyName[T any](ctx context.Context, r Resolver, noun, name string, all []T, readTags tagReader, describe func(T) Candidate) (none T, err error) {
	var candidates []Candidate
	var ids []string
	for _, item := range all {
		candidates, ids = append(candidates, describe(item)), append(ids, describe(item).ID)
	}
	if !slices.ContainsFunc(candidates, func(c Candidate) bool { return c.Name == name }) {
		tags, err := readTags(ctx, r.Region, ids)
		if cloud.Is(err, "LoadBalancerNotFound", "TargetGroupNotFound") { // one was deleted meanwhile
			return none, link.Wait("%s", cloud.Cause(err))
		} else if err != nil {
			return none, err
		}
		for _, id := range ids {
			if tag := tags[id]["Name"]; tag != "" {
				candidates = append(candidates, Candidate{ID: id, Name: tag})
			}
		}
	}
	id, err := r.One(noun, name, "", candidates)
	if err != nil {
		return none, err
	}
	return all[slices.Index(ids, id)], nil
}
