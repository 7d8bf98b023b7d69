//go:build moto

package moto_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/sim"
)

// routes are targets by destination.
type routes map[string]string

const anywhere = "0.0.0.0/0"

func (r routes) on(table string, more sim.Props) sim.Resource {
	var list []sim.Props
	for destination, target := range r {
		list = append(list, sim.Props{"Destination": destination, "Target": target})
	}
	return sim.Custom("Table", "BelayRouteTable", with(sim.Props{"RouteTable": table, "Routes": list}, more))
}

func (s *scene) addTable() string {
	return *must(s.ec2.CreateRouteTable(s.ctx, &ec2.CreateRouteTableInput{VpcId: &s.vpc})).RouteTable.RouteTableId
}

func (s *scene) addGateway() string {
	id := must(s.ec2.CreateInternetGateway(s.ctx, &ec2.CreateInternetGatewayInput{TagSpecifications: named(types.ResourceTypeInternetGateway, "out")})).InternetGateway.InternetGatewayId
	must(s.ec2.AttachInternetGateway(s.ctx, &ec2.AttachInternetGatewayInput{InternetGatewayId: id, VpcId: &s.vpc}))
	return *id
}

func (s *scene) addNAT() string {
	return *must(s.ec2.CreateNatGateway(s.ctx, &ec2.CreateNatGatewayInput{
		SubnetId: &s.subnets[0], ConnectivityType: types.ConnectivityTypePrivate, TagSpecifications: named(types.ResourceTypeNatgateway, "nat"),
	})).NatGateway.NatGatewayId
}

func (s *scene) tables(filter, value string) []types.RouteTable {
	return must(s.ec2.DescribeRouteTables(s.ctx, &ec2.DescribeRouteTablesInput{Filters: []types.Filter{cloud.Filter(filter, value)}})).RouteTables
}

// hasRoutes leaves the local routes out.
func (s *scene) hasRoutes(table string, want routes) {
	s.T.Helper()
	got := routes{}
	for _, r := range s.tables("route-table-id", table)[0].Routes {
		target := *cmp.Or(r.NatGatewayId, r.GatewayId, r.EgressOnlyInternetGatewayId, r.TransitGatewayId, r.NetworkInterfaceId)
		if target != "local" {
			got[*cmp.Or(r.DestinationCidrBlock, r.DestinationIpv6CidrBlock, r.DestinationPrefixListId)] = target
		}
	}
	s.same("routes", got, want)
}

// tableOf returns a subnet's own table, or "".
func (s *scene) tableOf(subnet string) string {
	for _, table := range s.tables("association.subnet-id", subnet) {
		return *table.RouteTableId
	}
	return ""
}

func TestRoutesOfEachKindAreAddedByNameAndRemoved(t *testing.T) {
	onMoto(t, func(s *scene) {
		table, gateway, nat, stack := s.addTable(), s.addGateway(), s.addNAT(), s.Stack("net")
		egress := *must(s.ec2.CreateEgressOnlyInternetGateway(s.ctx, &ec2.CreateEgressOnlyInternetGatewayInput{VpcId: &s.vpc})).EgressOnlyInternetGateway.EgressOnlyInternetGatewayId
		transit := *must(s.ec2.CreateTransitGateway(s.ctx, &ec2.CreateTransitGatewayInput{TagSpecifications: named(types.ResourceTypeTransitGateway, "hub")})).TransitGateway.TransitGatewayId
		list := *must(s.ec2.CreateManagedPrefixList(s.ctx, &ec2.CreateManagedPrefixListInput{PrefixListName: new("offices"), AddressFamily: new("IPv4"), MaxEntries: aws.Int32(1)})).PrefixList.PrefixListId
		typed := routes{anywhere: "out", "192.168.1.7/24": "nat", "::/0": egress, "172.16.0.0/12": "hub", "offices": nat}
		s.ends(stack.Create(typed.on(table, nil)), created)
		s.hasRoutes(table, routes{anywhere: gateway, "192.168.1.0/24": nat, "::/0": egress, "172.16.0.0/12": transit, list: nat})
		s.writesNothing(func() { s.ends(stack.Update(typed.on(table, sim.Props{"Revision": 2})), updated) })
		s.ends(stack.Delete(), deleted)
		s.hasRoutes(table, nil)
	})
}

func TestAChangedTargetGoesBackOnRollback(t *testing.T) {
	onMoto(t, func(s *scene) {
		table, gateway, nat, stack := s.addTable(), s.addGateway(), s.addNAT(), s.Stack("net")
		s.ends(stack.Create(routes{anywhere: gateway}.on(table, nil)), created)
		s.ends(stack.Update(routes{anywhere: nat}.on(table, nil), sim.Failing("Boom", 0).After("Table")), rolledBack, "always fails")
		s.hasRoutes(table, routes{anywhere: gateway})
		s.ends(stack.Update(routes{anywhere: nat}.on(table, nil)), updated)
		s.hasRoutes(table, routes{anywhere: nat})
		s.ends(s.Stack("rival").Create(routes{anywhere: gateway}.on(table, nil)), refused, "net")
	})
}

func TestOnConflictDecidesAboutSomeoneElsesRouteAndSubnet(t *testing.T) {
	onMoto(t, func(s *scene) {
		table, theirs, gateway, nat, subnet := s.addTable(), s.addTable(), s.addGateway(), s.addNAT(), s.subnets[1]
		must(s.ec2.CreateRoute(s.ctx, &ec2.CreateRouteInput{RouteTableId: &table, DestinationCidrBlock: new(anywhere), GatewayId: &gateway}))
		must(s.ec2.AssociateRouteTable(s.ctx, &ec2.AssociateRouteTableInput{RouteTableId: &theirs, SubnetId: &subnet}))
		wanted := func(onConflict string) sim.Resource {
			return routes{anywhere: nat}.on(table, sim.Props{"Subnets": subnet, "OnConflict": onConflict})
		}
		s.writesNothing(func() {
			s.ends(s.Stack("fail").Create(wanted("fail")), refused, gateway)
			s.ends(s.Stack("warn").Create(wanted("warn")), created, gateway, theirs)
			s.ends(s.Stack("warn").Delete(), deleted)
		})
		stack := s.Stack("replace")
		s.same("status", stack.Create(wanted("replace")).Status, created)
		s.hasRoutes(table, routes{anywhere: nat})
		s.same("the subnet's table", s.tableOf(subnet), table)
		s.ends(stack.Delete(), deleted)
		s.hasRoutes(table, routes{anywhere: gateway})
		s.same("the subnet's table", s.tableOf(subnet), theirs)
	})
}

func TestARouteThatSomeoneHasRetargetedIsLeftOnDelete(t *testing.T) {
	onMoto(t, func(s *scene) {
		table, gateway, nat, stack := s.addTable(), s.addGateway(), s.addNAT(), s.Stack("net")
		s.ends(stack.Create(routes{anywhere: gateway}.on(table, nil)), created)
		must(s.ec2.ReplaceRoute(s.ctx, &ec2.ReplaceRouteInput{RouteTableId: &table, DestinationCidrBlock: new(anywhere), NatGatewayId: &nat}))
		s.Sleep(20 * time.Second)
		s.writesNothing(func() { s.same("status", stack.Delete().Status, deleted) })
		s.hasRoutes(table, routes{anywhere: nat})
	})
}

func TestATableIsCreatedForItsSubnetsAndGoesWithItsStack(t *testing.T) {
	onMoto(t, func(s *scene) {
		gateway, stack := s.addGateway(), s.Stack("net")
		s.ends(stack.Create(routes{anywhere: gateway}.on("public", sim.Props{"Vpc": s.vpc, "CreateIfMissing": true, "Subnets": "a0, b1"})), created)
		table := stack.Attr("Table", "ResourceId")
		s.hasRoutes(table, routes{anywhere: gateway})
		s.same("the subnets' tables", []string{s.tableOf(s.subnets[0]), s.tableOf(s.subnets[1])}, []string{table, table})
		s.ends(stack.Delete(), deleted)
		s.same("the subnet's table", s.tableOf(s.subnets[0]), "")
		s.same("the VPC's tables", len(s.tables("vpc-id", s.vpc)), 1)
	})
}

func TestARouteToAnInstanceNeedsItsSourceCheckOff(t *testing.T) {
	onMoto(t, func(s *scene) {
		id, main := s.server("router"), *s.tables("vpc-id", s.vpc)[0].RouteTableId
		eni := must(s.ec2.DescribeInstances(s.ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{id}})).Reservations[0].Instances[0].NetworkInterfaces[0].NetworkInterfaceId
		route := routes{anywhere: "router"}.on("main", sim.Props{"Vpc": s.vpc})
		s.writesNothing(func() { s.ends(s.Stack("checked").Create(route), refused, "source/destination check") })
		must(s.ec2.ModifyNetworkInterfaceAttribute(s.ctx, &ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: eni, SourceDestCheck: &types.AttributeBooleanValue{Value: new(false)}}))
		s.ends(s.Stack("net").Create(route), created)
		s.hasRoutes(main, routes{anywhere: *eni})
	})
}

func TestOneBadRouteFailsItsRequestAndLeavesNoOther(t *testing.T) {
	onMoto(t, func(s *scene) {
		table, gateway := s.addTable(), s.addGateway()
		const unknown = "igw-0123456789abcdef0"
		s.ends(s.Stack("net").Create(routes{anywhere: gateway, "192.168.0.0/16": unknown}.on(table, nil)), refused, unknown)
		s.hasRoutes(table, nil)
	})
}
