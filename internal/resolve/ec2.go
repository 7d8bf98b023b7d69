package resolve

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/cloud"
)

// Sort is one sort of EC2 resource that can be named.
type Sort struct {
	Noun   string
	Prefix string // of its ids
	// List returns every live one that passes the filters, once for each name it has.
	List func(ctx context.Context, r Resolver, filters []types.Filter) ([]Candidate, error)
}

// Names resolves many references of one sort with at most one listing.
type Names struct {
	Resolver
	sort       Sort
	vpc        string
	candidates []Candidate
	exact      map[string][]Candidate
}

// Names returns a resolver for one sort, inside a VPC if vpc is not empty.
func (r Resolver) Names(sort Sort, vpc string) *Names {
	return &Names{Resolver: r, sort: sort, vpc: vpc}
}

// ID resolves an id, an ARN or a name. Whether an id exists is left to the call that uses it.
func (n *Names) ID(ctx context.Context, reference string) (string, error) {
	name, err := n.Own(reference)
	if err != nil || IsID(name, n.sort.Prefix) {
		return name, err
	}
	if n.exact == nil {
		var filters []types.Filter
		if n.vpc != "" {
			filters = append(filters, cloud.Filter("vpc-id", n.vpc))
		}
		if n.candidates, err = n.sort.List(ctx, n.Resolver, filters); err != nil {
			return "", fmt.Errorf("look up %s %q: %w", n.sort.Noun, name, err)
		}
		n.exact = map[string][]Candidate{}
		for _, c := range n.candidates {
			n.exact[c.Name] = append(n.exact[c.Name], c)
		}
	}
	if matches := n.exact[name]; len(matches) > 0 {
		return n.One(n.sort.Noun, name, n.vpc, matches)
	}
	return n.One(n.sort.Noun, name, n.vpc, n.candidates)
}

// Tagged is a candidate that goes by its Name tag.
func Tagged(id *string, tags []types.Tag) Candidate {
	return Candidate{ID: aws.ToString(id), Name: cloud.Tag(tags, "Name")}
}

// Instances are those that have not been terminated: a replaced one keeps its name for an hour.
var Instances = Sort{Noun: "instance", Prefix: "i", List: func(ctx context.Context, r Resolver, filters []types.Filter) (all []Candidate, err error) {
	filters = append(filters, cloud.Filter("instance-state-name", "pending", "running", "stopping", "stopped"))
	err = r.Clients.EachInstance(ctx, r.Region, filters, func(i types.Instance) { all = append(all, Tagged(i.InstanceId, i.Tags)) })
	return all, err
}}

// VPCs are named by their Name tag.
var VPCs = Sort{Noun: "VPC", Prefix: "vpc", List: func(ctx context.Context, r Resolver, filters []types.Filter) ([]Candidate, error) {
	pages := ec2.NewDescribeVpcsPaginator(r.Clients.EC2(r.Region), &ec2.DescribeVpcsInput{Filters: filters})
	return cloud.All(ctx, pages, func(page *ec2.DescribeVpcsOutput) (all []Candidate) {
		for _, v := range page.Vpcs {
			all = append(all, Tagged(v.VpcId, v.Tags))
		}
		return all
	})
}}
