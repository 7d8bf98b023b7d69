package resolve

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/spec"
)

var hopPrefixes = []string{"i", "eni", "igw", "eigw", "nat", "tgw", "vgw", "pcx", "lgw", "cagw", "vpce"}

// Hops resolves the targets of routes in a VPC, with one round of reads however
// many there are. An instance becomes its network interface.
func (r Resolver) Hops(ctx context.Context, references []string, vpc string) ([]string, error) {
	hops := slices.Clone(references)
	var names []int
	for i, reference := range references {
		// A core or ODB network has no id but its ARN, and is often shared from another account.
		if parsed, err := arn.Parse(reference); reference == spec.LocalTarget || err == nil && parsed.Service != "ec2" {
			continue
		}
		id, err := r.Own(reference)
		switch hops[i] = id; {
		case err != nil:
			return nil, err
		case slices.ContainsFunc(hopPrefixes, func(prefix string) bool { return IsID(id, prefix) }):
		case arn.IsARN(reference):
			return nil, link.Fail("a route cannot point at %s: name a gateway, an instance or an interface", reference)
		default:
			names = append(names, i)
		}
	}
	if len(names) == 0 && !slices.ContainsFunc(hops, cloud.IsInstance) {
		return hops, nil
	}
	around, err := r.survey(ctx, vpc, len(names) > 0)
	if err != nil {
		return nil, err
	}
	named := map[string]string{}
	for _, i := range names {
		if named[hops[i]] == "" {
			if named[hops[i]], err = r.One("route target", hops[i], vpc, around.candidates); err != nil {
				return nil, err
			}
		}
		hops[i] = named[hops[i]]
	}
	for i, hop := range hops {
		switch enis := around.interfaces[hop]; {
		case !cloud.IsInstance(hop):
		case len(enis) == 0:
			return nil, r.unseen("live instance", hop, vpc)
		case len(enis) > 1:
			return nil, link.Fail("instance %s has several network interfaces (%s): name the one that should get the traffic", hop, strings.Join(enis, ", "))
		default:
			hops[i] = enis[0]
		}
	}
	return hops, nil
}

// surroundings are what the routes of one VPC could point at.
type surroundings struct {
	candidates []Candidate
	interfaces map[string][]string // by instance
}

func (r Resolver) survey(ctx context.Context, vpc string, byName bool) (surroundings, error) {
	around := surroundings{interfaces: map[string][]string{}}
	lists := []func() ([]Candidate, error){func() (all []Candidate, err error) {
		enis, err := r.Clients.Interfaces(ctx, r.Region, inVPC(vpc)...)
		for _, eni := range enis {
			all = append(all, Tagged(eni.NetworkInterfaceId, eni.TagSet))
			if a := eni.Attachment; a != nil && a.InstanceId != nil {
				around.interfaces[*a.InstanceId] = append(around.interfaces[*a.InstanceId], aws.ToString(eni.NetworkInterfaceId))
			}
		}
		return all, err
	}}
	if byName {
		lists = append(lists,
			func() ([]Candidate, error) { return Instances.List(ctx, r, inVPC(vpc)) },
			func() ([]Candidate, error) { return Endpoints.List(ctx, r, inVPC(vpc)) },
			func() ([]Candidate, error) { return r.internetGateways(ctx, vpc) },
			func() ([]Candidate, error) { return r.natGateways(ctx, vpc) },
			func() ([]Candidate, error) { return r.otherGateways(ctx) },
		)
	}
	found, err := cloud.Gather(lists, func(list func() ([]Candidate, error)) ([]Candidate, error) { return list() })
	for _, c := range slices.Concat(found...) {
		// An instance and its only interface are one target, even if both have the name.
		if enis := around.interfaces[c.ID]; len(enis) == 1 {
			c.ID = enis[0]
		}
		if c.Name != "" {
			around.candidates = append(around.candidates, c)
		}
	}
	return around, err
}

// internetGateways returns the VPC's gateway or, if no read shows one yet, those that are free.
func (r Resolver) internetGateways(ctx context.Context, vpc string) (free []Candidate, err error) {
	pages := ec2.NewDescribeInternetGatewaysPaginator(r.Clients.EC2(r.Region), &ec2.DescribeInternetGatewaysInput{})
	gateways, err := cloud.All(ctx, pages, func(page *ec2.DescribeInternetGatewaysOutput) []types.InternetGateway { return page.InternetGateways })
	for _, g := range gateways {
		if len(g.Attachments) == 0 {
			free = append(free, Tagged(g.InternetGatewayId, g.Tags))
		} else if aws.ToString(g.Attachments[0].VpcId) == vpc {
			return []Candidate{Tagged(g.InternetGatewayId, g.Tags)}, nil
		}
	}
	return free, err
}

func (r Resolver) natGateways(ctx context.Context, vpc string) ([]Candidate, error) {
	// One that has been replaced keeps its name for an hour.
	filters := append(inVPC(vpc), cloud.Filter("state", "pending", "available"))
	pages := ec2.NewDescribeNatGatewaysPaginator(r.Clients.EC2(r.Region), &ec2.DescribeNatGatewaysInput{Filter: filters})
	return cloud.All(ctx, pages, func(page *ec2.DescribeNatGatewaysOutput) (all []Candidate) {
		for _, g := range page.NatGateways {
			all = append(all, Tagged(g.NatGatewayId, g.Tags))
		}
		return all
	})
}

// otherGateways goes by tags alone, across the Region, which takes one call and
// one permission for six kinds.
func (r Resolver) otherGateways(ctx context.Context) (all []Candidate, err error) {
	tags, err := r.Clients.TagsWhere(ctx, r.Region, cloud.Filter("key", "Name"), cloud.Filter("resource-type",
		"transit-gateway", "vpn-gateway", "egress-only-internet-gateway", "vpc-peering-connection", "local-gateway", "carrier-gateway"))
	for _, tag := range tags {
		all = append(all, Candidate{ID: aws.ToString(tag.ResourceId), Name: aws.ToString(tag.Value)})
	}
	return all, err
}
