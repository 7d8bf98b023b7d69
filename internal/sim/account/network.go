package account

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// VPCSpec describes a VPC. The zero value will do.
type VPCSpec struct {
	Name      string
	CIDR      string // a /16; default 10.0.0.0/16
	IPv6      string
	Zones     int  // one subnet in each, up to 4; default 2
	NoGateway bool // leave out the internet gateway
}

// VPC is the ids of a VPC and its parts. With the name "app", subnets are named
// app-a, app-b and so on, and the gateway app-igw.
type VPC struct {
	ID, MainTable, Gateway, SecurityGroup string
	Subnets, Zones                        []string
}

// AddVPC builds a VPC with subnets, a main table, a default security group and
// an attached internet gateway.
func (r *Region) AddVPC(spec VPCSpec) VPC {
	defer r.build("CreateVpc")()
	cidr, out := cmp.Or(spec.CIDR, "10.0.0.0/16"), VPC{ID: r.newID("vpc")}
	named := func(suffix string) []types.Tag { return nameTag(pick(spec.Name == "", "", spec.Name+suffix)) }
	vpc := &types.Vpc{
		VpcId: &out.ID, CidrBlock: &cidr, State: types.VpcStateAvailable, OwnerId: &r.a.opts.ID, Tags: named(""), IsDefault: new(false),
		CidrBlockAssociationSet: []types.VpcCidrBlockAssociation{{CidrBlock: &cidr, CidrBlockState: &types.VpcCidrBlockState{State: "associated"}}},
	}
	if spec.IPv6 != "" {
		vpc.Ipv6CidrBlockAssociationSet = []types.VpcIpv6CidrBlockAssociation{{Ipv6CidrBlock: &spec.IPv6, Ipv6CidrBlockState: &types.VpcCidrBlockState{State: "associated"}}}
	}
	r.vpcs.set(out.ID, r.a.stamp(), vpc)
	base := netip.MustParsePrefix(cidr).Addr().As4()
	for i := range cmp.Or(spec.Zones, 2) {
		id, letter := r.newID("subnet"), "abcd"[i:i+1]
		r.subnets.set(id, r.a.stamp(), &types.Subnet{
			SubnetId: &id, VpcId: vpc.VpcId, AvailabilityZone: new(r.name + letter), State: types.SubnetStateAvailable,
			CidrBlock: new(fmt.Sprintf("%d.%d.%d.0/18", base[0], base[1], i*64)), Tags: named("-" + letter),
		})
		out.Subnets, out.Zones = append(out.Subnets, id), append(out.Zones, r.name+letter)
	}
	out.SecurityGroup = r.addSecurityGroup(out.ID, "default")
	if !spec.NoGateway {
		out.Gateway = r.newID("igw")
		r.gateways.set(out.Gateway, r.a.stamp(), &types.InternetGateway{
			InternetGatewayId: new(out.Gateway), Tags: named("-igw"),
			Attachments: []types.InternetGatewayAttachment{{VpcId: vpc.VpcId, State: "available"}},
		})
	}
	out.MainTable = r.newID("rtb")
	r.addMainTable(out.MainTable, vpc)
	return out
}

// AddSecurityGroup builds a security group and returns its id.
func (r *Region) AddSecurityGroup(vpc, name string) string {
	defer r.build("CreateSecurityGroup")()
	return r.addSecurityGroup(vpc, name)
}

func (r *Region) addSecurityGroup(vpc, name string) string {
	id := r.newID("sg")
	r.securityGroups.set(id, r.a.stamp(), &types.SecurityGroup{GroupId: &id, GroupName: &name, VpcId: &vpc})
	return id
}

// AddEndpoint builds an interface endpoint with an interface in each subnet.
func (r *Region) AddEndpoint(name string, subnets ...string) string {
	defer r.build("CreateVpcEndpoint")()
	id := r.newID("vpce")
	r.endpoints.set(id, r.a.stamp(), &types.VpcEndpoint{
		VpcEndpointId: &id, VpcId: must(r.subnets.need(&subnets[0])).VpcId, VpcEndpointType: types.VpcEndpointTypeInterface,
		State: "available", ServiceName: new("com.amazonaws." + r.name + ".execute-api"), Tags: nameTag(name),
	})
	r.moveEndpoint(id, subnets)
	return id
}

// MoveEndpoint gives an endpoint other subnets. Those it keeps keep their interfaces.
func (r *Region) MoveEndpoint(id string, subnets ...string) {
	defer r.meddle("ModifyVpcEndpoint")()
	r.moveEndpoint(id, subnets)
}

func (r *Region) moveEndpoint(id string, subnets []string) {
	kept := map[string]string{}
	for _, eni := range must(r.endpoints.need(&id)).NetworkInterfaceIds {
		if subnet := *r.interfaces.get(eni).SubnetId; slices.Contains(subnets, subnet) {
			kept[subnet] = eni
		} else {
			r.interfaces.set(eni, r.a.now, nil)
		}
	}
	enis := mapped(subnets, func(subnet string) string {
		if kept[subnet] != "" {
			return kept[subnet]
		}
		eni := r.newInterface(must(r.subnets.need(&subnet)))
		eni.Status, eni.InterfaceType, eni.RequesterManaged = types.NetworkInterfaceStatusInUse, types.NetworkInterfaceTypeVpcEndpoint, new(true)
		r.interfaces.set(*eni.NetworkInterfaceId, r.a.stamp(), eni)
		return *eni.NetworkInterfaceId
	})
	r.endpoints.edit(id, r.a.stamp(), func(e *types.VpcEndpoint) { e.SubnetIds, e.NetworkInterfaceIds = slices.Clone(subnets), enis })
}

// newInterface makes an interface with the subnet's next address, and does not store it.
func (r *Region) newInterface(subnet *types.Subnet) *types.NetworkInterface {
	ip := netip.MustParsePrefix(*subnet.CidrBlock).Addr().As4()
	n := int(ip[2])<<8 + int(ip[3]) + 3 + r.next(*subnet.SubnetId) // AWS keeps the first four
	ip[2], ip[3] = byte(n>>8), byte(n)
	address := netip.AddrFrom4(ip).String()
	return &types.NetworkInterface{
		NetworkInterfaceId: new(r.newID("eni")), SubnetId: subnet.SubnetId, VpcId: subnet.VpcId, AvailabilityZone: subnet.AvailabilityZone,
		PrivateIpAddress: &address, PrivateIpAddresses: []types.NetworkInterfacePrivateIpAddress{{PrivateIpAddress: &address, Primary: new(true)}},
		SourceDestCheck: new(true), Status: types.NetworkInterfaceStatusAvailable, InterfaceType: types.NetworkInterfaceTypeInterface,
	}
}

func (c ec2Client) DescribeVpcs(ctx context.Context, in *ec2.DescribeVpcsInput, _ ...func(*ec2.Options)) (*ec2.DescribeVpcsOutput, error) {
	return serve(ctx, c.client, "DescribeVpcs", in, func() (*ec2.DescribeVpcsOutput, error) {
		found, next, err := c.vpcs.describe(c.a, query{in.VpcIds, in.Filters, in.MaxResults, in.NextToken})
		return &ec2.DescribeVpcsOutput{Vpcs: found, NextToken: next}, err
	})
}

func (c ec2Client) DescribeSubnets(ctx context.Context, in *ec2.DescribeSubnetsInput, _ ...func(*ec2.Options)) (*ec2.DescribeSubnetsOutput, error) {
	return serve(ctx, c.client, "DescribeSubnets", in, func() (*ec2.DescribeSubnetsOutput, error) {
		found, next, err := c.subnets.describe(c.a, query{in.SubnetIds, in.Filters, in.MaxResults, in.NextToken})
		return &ec2.DescribeSubnetsOutput{Subnets: found, NextToken: next}, err
	})
}

func (c ec2Client) DescribeSecurityGroups(ctx context.Context, in *ec2.DescribeSecurityGroupsInput, _ ...func(*ec2.Options)) (*ec2.DescribeSecurityGroupsOutput, error) {
	return serve(ctx, c.client, "DescribeSecurityGroups", in, func() (*ec2.DescribeSecurityGroupsOutput, error) {
		if len(in.GroupNames) > 0 {
			return nil, refuse("VPCIdNotSpecified", "No default VPC for this user")
		}
		found, next, err := c.securityGroups.describe(c.a, query{in.GroupIds, in.Filters, in.MaxResults, in.NextToken})
		return &ec2.DescribeSecurityGroupsOutput{SecurityGroups: found, NextToken: next}, err
	})
}

func (c ec2Client) DescribeNetworkInterfaces(ctx context.Context, in *ec2.DescribeNetworkInterfacesInput, _ ...func(*ec2.Options)) (*ec2.DescribeNetworkInterfacesOutput, error) {
	return serve(ctx, c.client, "DescribeNetworkInterfaces", in, func() (*ec2.DescribeNetworkInterfacesOutput, error) {
		if len(c.interfaces.ids) > manyInterfaces && in.MaxResults == nil && len(in.NetworkInterfaceIds) == 0 && !slices.ContainsFunc(in.Filters, indexed) {
			return nil, refuse("OperationNotPermitted", "The account has too many network interfaces for this request. Use pagination or another filter.")
		}
		found, next, err := c.interfaces.describe(c.a, query{in.NetworkInterfaceIds, in.Filters, in.MaxResults, in.NextToken})
		return &ec2.DescribeNetworkInterfacesOutput{NetworkInterfaces: found, NextToken: next}, err
	})
}

func (c ec2Client) DescribeVpcEndpoints(ctx context.Context, in *ec2.DescribeVpcEndpointsInput, _ ...func(*ec2.Options)) (*ec2.DescribeVpcEndpointsOutput, error) {
	return serve(ctx, c.client, "DescribeVpcEndpoints", in, func() (*ec2.DescribeVpcEndpointsOutput, error) {
		found, next, err := c.endpoints.describe(c.a, query{in.VpcEndpointIds, in.Filters, in.MaxResults, in.NextToken})
		return &ec2.DescribeVpcEndpointsOutput{VpcEndpoints: found, NextToken: next}, err
	})
}

func (c ec2Client) DescribeRegions(ctx context.Context, in *ec2.DescribeRegionsInput, _ ...func(*ec2.Options)) (*ec2.DescribeRegionsOutput, error) {
	return serve(ctx, c.client, "DescribeRegions", in, func() (*ec2.DescribeRegionsOutput, error) {
		names := sorted(slices.AppendSeq(slices.Clone(c.a.opts.Regions), maps.Keys(c.a.regions)))
		return &ec2.DescribeRegionsOutput{Regions: mapped(names, func(name string) types.Region {
			return types.Region{RegionName: &name, OptInStatus: new("opt-in-not-required")}
		})}, nil
	})
}
