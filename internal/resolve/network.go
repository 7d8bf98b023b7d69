package resolve

import (
	"context"
	"net/netip"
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

// inVPC returns the filters for a VPC, or none if vpc is empty.
func inVPC(vpc string) []types.Filter {
	if vpc == "" {
		return nil
	}
	return []types.Filter{cloud.Filter("vpc-id", vpc)}
}

// unseen is the error for an id that EC2 does not show. An id comes from AWS, so
// it may just be newer than the read.
func (r Resolver) unseen(noun, id, vpc string) error {
	return link.Doubt("there is no %s %s in %s: check the id, Vpc and Region", noun, id, strings.TrimPrefix(vpc+" in "+r.Region, " in "))
}

// pickListed returns the item that an id, an ARN or a Name tag means.
func pickListed[T any](r Resolver, noun, prefix, reference, vpc string, items []T, describe func(T) Candidate) (none T, err error) {
	id, err := r.Own(reference)
	if err != nil {
		return none, err
	}
	candidates := make([]Candidate, len(items))
	for i, item := range items {
		candidates[i] = describe(item)
	}
	if !IsID(id, prefix) {
		if id, err = r.One(noun, id, vpc, candidates); err != nil {
			return none, err
		}
	}
	if i := slices.IndexFunc(candidates, func(c Candidate) bool { return c.ID == id }); i >= 0 {
		return items[i], nil
	}
	return none, r.unseen(noun, id, vpc)
}

// IsMain reports whether a table is its VPC's main one.
func IsMain(table types.RouteTable) bool {
	return slices.ContainsFunc(table.Associations, func(a types.RouteTableAssociation) bool { return aws.ToBool(a.Main) })
}

// RouteTable finds a route table by its id, its ARN, its Name tag or
// spec.MainTable, inside a VPC if vpc is not empty.
func (r Resolver) RouteTable(ctx context.Context, reference, vpc string) (none types.RouteTable, err error) {
	id, err := r.Own(reference)
	if err != nil {
		return none, err
	}
	filters := inVPC(vpc)
	if IsID(id, "rtb") {
		filters = append(filters, cloud.Filter("route-table-id", id))
	}
	tables, err := r.Clients.RouteTables(ctx, r.Region, filters...)
	switch main := slices.IndexFunc(tables, IsMain); {
	case err != nil:
		return none, err
	case reference != spec.MainTable:
		return pickListed(r, "route table", "rtb", reference, vpc, tables, func(t types.RouteTable) Candidate { return Tagged(t.RouteTableId, t.Tags) })
	case vpc == "":
		return none, link.Fail("every VPC has a main route table: set Vpc to say which")
	case main < 0:
		return none, r.unseen("VPC", vpc, "")
	default:
		return tables[main], nil
	}
}

// Subnets finds subnets by id, ARN or Name tag, inside a VPC if vpc is not empty.
func (r Resolver) Subnets(ctx context.Context, references []string, vpc string) ([]types.Subnet, error) {
	if len(references) == 0 {
		return nil, nil
	}
	all, err := r.Clients.Subnets(ctx, r.Region, inVPC(vpc)...)
	if err != nil {
		return nil, err
	}
	found := make([]types.Subnet, len(references))
	for i, reference := range references {
		if found[i], err = pickListed(r, "subnet", "subnet", reference, vpc, all, func(s types.Subnet) Candidate { return Tagged(s.SubnetId, s.Tags) }); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// SecurityGroups go by their own names and, where no group has the name, by Name tag.
var SecurityGroups = Sort{Noun: "security group", Prefix: "sg", List: func(ctx context.Context, r Resolver, filters []types.Filter) (all []Candidate, err error) {
	pages := ec2.NewDescribeSecurityGroupsPaginator(r.Clients.EC2(r.Region), &ec2.DescribeSecurityGroupsInput{Filters: filters})
	groups, err := cloud.All(ctx, pages, func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
	taken := map[string]bool{"": true}
	for _, g := range groups {
		all, taken[aws.ToString(g.GroupName)] = append(all, Candidate{ID: aws.ToString(g.GroupId), Name: aws.ToString(g.GroupName)}), true
	}
	for _, g := range groups {
		if tagged := Tagged(g.GroupId, g.Tags); !taken[tagged.Name] {
			all = append(all, tagged)
		}
	}
	return all, err
}}

var prefixLists = Sort{Noun: "prefix list", Prefix: "pl", List: func(ctx context.Context, r Resolver, _ []types.Filter) ([]Candidate, error) {
	pages := ec2.NewDescribeManagedPrefixListsPaginator(r.Clients.EC2(r.Region), &ec2.DescribeManagedPrefixListsInput{})
	return cloud.All(ctx, pages, func(page *ec2.DescribeManagedPrefixListsOutput) (all []Candidate) {
		for _, list := range page.PrefixLists {
			if list.State != types.PrefixListStateDeleteComplete {
				all = append(all, Candidate{ID: aws.ToString(list.PrefixListId), Name: aws.ToString(list.PrefixListName)})
			}
		}
		return all
	})
}}

// Destinations returns routes' destinations with each prefix list as its id.
func (r Resolver) Destinations(ctx context.Context, references []string) (resolved []string, err error) {
	lists := r.Names(prefixLists, "")
	for _, destination := range references {
		if parsed, err := arn.Parse(destination); err == nil && parsed.AccountID == "aws" { // every account may use AWS's own lists
			parsed.AccountID = r.Account
			destination = parsed.String()
		}
		if _, notBlock := netip.ParsePrefix(destination); notBlock != nil {
			if destination, err = lists.ID(ctx, destination); err != nil {
				return nil, err
			}
		}
		resolved = append(resolved, destination)
	}
	return resolved, nil
}

// Blocks returns a VPC's CIDR blocks, each of which has a local route in every table.
func (r Resolver) Blocks(ctx context.Context, vpc string) ([]string, error) {
	out, err := r.Clients.EC2(r.Region).DescribeVpcs(ctx, &ec2.DescribeVpcsInput{Filters: inVPC(vpc)})
	if err != nil {
		return nil, err
	} else if len(out.Vpcs) == 0 {
		return nil, r.unseen("VPC", vpc, "")
	}
	var blocks []string
	add := func(text *string, state *types.VpcCidrBlockState) {
		block, err := netip.ParsePrefix(aws.ToString(text))
		if err == nil && (state == nil || state.State == types.VpcCidrBlockStateCodeAssociated) {
			blocks = append(blocks, block.Masked().String())
		}
	}
	add(out.Vpcs[0].CidrBlock, nil)
	for _, a := range out.Vpcs[0].CidrBlockAssociationSet {
		add(a.CidrBlock, a.CidrBlockState)
	}
	for _, a := range out.Vpcs[0].Ipv6CidrBlockAssociationSet {
		add(a.Ipv6CidrBlock, a.Ipv6CidrBlockState)
	}
	slices.Sort(blocks)
	return slices.Compact(blocks), nil
}
