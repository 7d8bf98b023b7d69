package proxy

import (
	"cmp"
	"context"
	"log"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/belay-aws/belay/internal/sim/account"
)

type balancer struct {
	v2types.LoadBalancer
	tags map[string]string
}

// read visits MiniStack's resources, each after those that it refers to.
// MiniStack returns everything in one page.
func (m *mirror) read(ctx context.Context, visit func(id *string, resource any)) {
	for _, v := range must(m.ec2.DescribeVpcs(ctx, nil)).Vpcs {
		visit(v.VpcId, v)
	}
	subnets := map[string]types.Subnet{}
	for _, v := range must(m.ec2.DescribeSubnets(ctx, nil)).Subnets {
		subnets[*v.SubnetId] = v
		visit(v.SubnetId, v)
	}
	for _, v := range must(m.ec2.DescribeSecurityGroups(ctx, nil)).SecurityGroups {
		visit(v.GroupId, v)
	}
	m.readGateways(ctx, visit)
	for _, v := range must(m.ec2.DescribeRouteTables(ctx, nil)).RouteTables {
		visit(v.RouteTableId, v)
	}
	m.readBalancers(ctx, subnets, visit)
}

func (m *mirror) readGateways(ctx context.Context, visit func(*string, any)) {
	for _, v := range must(m.ec2.DescribeInternetGateways(ctx, nil)).InternetGateways {
		visit(v.InternetGatewayId, v)
	}
	for _, v := range must(m.ec2.DescribeNatGateways(ctx, nil)).NatGateways {
		visit(v.NatGatewayId, v)
	}
	for _, v := range must(m.ec2.DescribeVpcEndpoints(ctx, nil)).VpcEndpoints {
		visit(v.VpcEndpointId, v)
	}
	for _, v := range must(m.ec2.DescribeManagedPrefixLists(ctx, nil)).PrefixLists {
		visit(v.PrefixListId, v)
	}
	other := func(id *string, tags []types.Tag) { visit(id, account.Gateway{ID: *id, Tags: tags}) }
	for _, v := range must(m.ec2.DescribeVpnGateways(ctx, nil)).VpnGateways {
		other(v.VpnGatewayId, v.Tags)
	}
	for _, v := range must(m.ec2.DescribeEgressOnlyInternetGateways(ctx, nil)).EgressOnlyInternetGateways {
		other(v.EgressOnlyInternetGatewayId, v.Tags)
	}
	for _, v := range must(m.ec2.DescribeVpcPeeringConnections(ctx, nil)).VpcPeeringConnections {
		other(v.VpcPeeringConnectionId, v.Tags)
	}
}

func (m *mirror) readBalancers(ctx context.Context, subnets map[string]types.Subnet, visit func(*string, any)) {
	zones := map[string][]string{}
	for _, lb := range must(m.elbv2.DescribeLoadBalancers(ctx, nil)).LoadBalancers {
		// MiniStack puts every balancer in the default VPC and the first zone.
		for i, zone := range lb.AvailabilityZones {
			if subnet, ok := subnets[optional(zone.SubnetId)]; ok {
				lb.VpcId, lb.AvailabilityZones[i].ZoneName = subnet.VpcId, subnet.AvailabilityZone
				zones[*lb.LoadBalancerArn] = append(zones[*lb.LoadBalancerArn], *subnet.AvailabilityZone)
			}
		}
		visit(lb.LoadBalancerArn, balancer{lb, m.balancerTags(ctx, *lb.LoadBalancerArn)})
	}
	for _, v := range must(m.elbv2.DescribeTargetGroups(ctx, nil)).TargetGroups {
		g := account.TargetGroup{TargetGroup: v, InUse: len(v.LoadBalancerArns) > 0, Tags: m.balancerTags(ctx, *v.TargetGroupArn), Attributes: map[string]string{}}
		for _, arn := range v.LoadBalancerArns {
			g.Zones = append(g.Zones, zones[arn]...)
		}
		for _, a := range must(m.elbv2.DescribeTargetGroupAttributes(ctx, &elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: v.TargetGroupArn})).Attributes {
			g.Attributes[*a.Key] = optional(a.Value)
		}
		visit(v.TargetGroupArn, g)
	}
}

func (m *mirror) balancerTags(ctx context.Context, arn string) map[string]string {
	tags := map[string]string{}
	for _, description := range must(m.elbv2.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: []string{arn}})).TagDescriptions {
		for _, tag := range description.Tags {
			tags[*tag.Key] = optional(tag.Value)
		}
	}
	return tags
}

// put stores a resource that is new or has changed. One that AWS would have
// refused is left out, so that it spoils nothing else.
func (m *mirror) put(old, resource any) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Printf("a %T of MiniStack's is not mirrored: %v", resource, cause)
		}
	}()
	switch v := resource.(type) {
	case types.Vpc:
		m.model.PutVPC(v, "")
	case balancer:
		m.model.PutLoadBalancer(v.LoadBalancer, v.tags)
	case account.TargetGroup:
		m.model.PutTargetGroup(v)
	case types.RouteTable:
		was, _ := old.(types.RouteTable)
		m.putTable(was, v)
	case types.VpcEndpoint:
		if old == nil {
			v.NetworkInterfaceIds = nil
			m.model.Put(v)
		}
		m.model.MoveEndpoint(*v.VpcEndpointId, v.SubnetIds...) // this gives it interfaces
	default:
		m.model.Put(v)
	}
}

func (m *mirror) putTable(old, table types.RouteTable) {
	bare := table
	bare.Routes = slices.DeleteFunc(slices.Clone(table.Routes), func(r types.Route) bool { return optional(r.GatewayId) != "local" })
	bare.Associations = slices.DeleteFunc(slices.Clone(table.Associations), func(a types.RouteTableAssociation) bool { return !optional(a.Main) })
	m.model.Put(bare)
	changes(subnetsOf(old), subnetsOf(table), m.model.Associate)
	changes(routesOf(old), routesOf(table), func(destination, target string) {
		if err := m.model.SetRoute(*table.RouteTableId, destination, target); err != nil {
			log.Printf("MiniStack's route to %s is not mirrored: %v", destination, err)
		}
	})
}

// changes calls set for each key whose value differs, with "" for one that is gone.
func changes(old, now map[string]string, set func(key, value string)) {
	for key := range old {
		if now[key] == "" {
			set(key, "")
		}
	}
	for key, value := range now {
		if old[key] != value {
			set(key, value)
		}
	}
}

func routesOf(table types.RouteTable) map[string]string {
	targets := map[string]string{}
	for _, r := range table.Routes {
		target := optional(cmp.Or(r.GatewayId, r.NatGatewayId, r.NetworkInterfaceId, r.InstanceId, r.VpcPeeringConnectionId, r.EgressOnlyInternetGatewayId, r.TransitGatewayId))
		if target != "local" && target != "" {
			targets[optional(cmp.Or(r.DestinationCidrBlock, r.DestinationIpv6CidrBlock, r.DestinationPrefixListId))] = target
		}
	}
	return targets
}

func subnetsOf(table types.RouteTable) map[string]string {
	tables := map[string]string{}
	for _, a := range table.Associations {
		if a.SubnetId != nil {
			tables[*a.SubnetId] = *table.RouteTableId
		}
	}
	return tables
}
