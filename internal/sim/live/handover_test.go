//go:build emulator

package live_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/device"
	"github.com/belay-aws/belay/internal/sim/live"
)

func describeInstance(s *live.Session, id string) types.Instance {
	out, err := s.EC2.DescribeInstances(s.Context(), &ec2.DescribeInstancesInput{InstanceIds: []string{id}})
	s.Check(err)
	return out.Reservations[0].Instances[0]
}

// addGateway gives the network an internet gateway, and returns its id.
func addGateway(s *live.Session, n *live.Network) string {
	const template = `
Parameters: {Vpc: {Type: String}}
Resources:
  Gateway: {Type: AWS::EC2::InternetGateway}
  Attachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway}
Outputs: {Gateway: {Value: !Ref Gateway}}
`
	return s.Create("gateway", template, live.Values{"Vpc": n.Vpc}).Outputs["Gateway"]
}

func TestTheDatabaseExampleKeepsItsDevicesWhenItsServerIsReplaced(t *testing.T) {
	s, n := network(t)
	addGateway(s, n)
	subnets, err := s.EC2.DescribeSubnets(s.Context(), &ec2.DescribeSubnetsInput{SubnetIds: n.Subnets[:1]})
	s.Check(err)
	template := s.Example("database.yaml")
	parameters := live.Values{"Subnet": n.Subnets[0], "Zone": *subnets.Subnets[0].AvailabilityZone, "SecurityGroup": n.SecurityGroup, "Image": "ami-1"}
	stack := s.Create("db", template, parameters)
	first := maps.Clone(stack.Outputs)
	clients := &cloud.Clients{EC2: func(string) cloud.EC2 { return s.EC2 }}
	expect := func(server string) {
		t.Helper()
		for output, sort := range map[string]device.Sort{"Volume": device.Volumes, "Interface": device.Interfaces, "Address": device.Addresses} {
			d, err := sort.Get(s.Context(), clients, sort.Parent("", first[output]))
			if s.Check(err); d.Hold("").Holder != server {
				t.Fatalf("want %s on %s, got %+v", first[output], server, d)
			}
		}
	}
	expect(first["Server"])
	parameters["Image"] = "ami-2"
	if s.Check(stack.Update(template, parameters)); stack.Outputs["Server"] == first["Server"] {
		t.Fatal("the server was not replaced")
	}
	expect(stack.Outputs["Server"])
}

func TestTheNATExampleRoutesEachZoneThroughItsReadyInstance(t *testing.T) {
	s, n := network(t)
	gateway := addGateway(s, n)
	parameters := live.Values{"SecurityGroup": n.SecurityGroup, "Image": "ami-1"}
	zones := []string{"A", "B"}
	for i, zone := range zones {
		table, err := s.EC2.CreateRouteTable(s.Context(), &ec2.CreateRouteTableInput{VpcId: &n.Vpc})
		s.Check(err)
		id := table.RouteTable.RouteTableId
		s.Cleanup(func() {
			_, err := s.EC2.DeleteRouteTable(s.Context(), &ec2.DeleteRouteTableInput{RouteTableId: id})
			s.Check(err)
		})
		_, err = s.EC2.CreateRoute(s.Context(), &ec2.CreateRouteInput{RouteTableId: id, DestinationCidrBlock: new("0.0.0.0/0"), GatewayId: &gateway})
		s.Check(err)
		parameters["PublicSubnet"+zone], parameters["PrivateTable"+zone] = n.Subnets[i], *id
	}
	leadsTo := func(zone, want string) bool {
		out, err := s.EC2.DescribeRouteTables(s.Context(), &ec2.DescribeRouteTablesInput{RouteTableIds: []string{parameters["PrivateTable"+zone]}})
		s.Check(err)
		return slices.ContainsFunc(out.RouteTables[0].Routes, func(r types.Route) bool {
			destination, target := cloud.RouteEnds(r)
			return destination == "0.0.0.0/0" && target == want
		})
	}
	stack := s.Create("nat", s.Example("nat-per-zone.yaml"), parameters)
	for _, zone := range zones {
		var members []string
		s.Until("a NAT instance", func() bool {
			out, err := s.AutoScaling.DescribeAutoScalingGroups(s.Context(), &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{stack.Outputs["Group"+zone]}})
			s.Check(err)
			for _, member := range out.AutoScalingGroups[0].Instances {
				members = append(members, *member.InstanceId)
			}
			return len(members) > 0
		})
		if !leadsTo(zone, gateway) {
			t.Fatalf("zone %s's route moved before its instance was ready", zone)
		}
		s.Tag(members[0], "nat-ready", "ok")
		s.InService(stack.Outputs["Group"+zone], 1)
		eni := cloud.InterfaceAt(describeInstance(s, members[0]), "0")
		if !leadsTo(zone, *eni.NetworkInterfaceId) || aws.ToBool(eni.SourceDestCheck) {
			t.Fatalf("zone %s does not route through %s", zone, members[0])
		}
	}
	stack.Delete()
	for _, zone := range zones {
		if !leadsTo(zone, gateway) {
			t.Errorf("zone %s's earlier route did not return", zone)
		}
	}
}

func TestTheServersApartExampleSpreadsRunningServers(t *testing.T) {
	s, n := network(t)
	ids := append(n.Launch(1, nil), n.Launch(1, nil)...)
	stack := s.Create("pair", s.Example("servers-apart.yaml"), live.Values{"Instances": ids[0] + "," + ids[1], "TargetGroup": n.TargetGroup})
	_, health := n.Health()
	for _, id := range ids {
		group := aws.ToString(describeInstance(s, id).Placement.GroupName)
		if group == "" || group != stack.Outputs["PlacementGroup"] || health[id] != "healthy" {
			t.Errorf("%s is %s in placement group %q, want healthy in %q", id, health[id], group, stack.Outputs["PlacementGroup"])
		}
	}
}

func TestTheEndpointExampleRegistersEachOfItsAddresses(t *testing.T) {
	s, n := network(t)
	parameters := live.Values{"Vpc": n.Vpc, "Subnets": n.Subnets[0] + "," + n.Subnets[1], "SecurityGroup": n.SecurityGroup}
	group := s.Create("api", s.Example("endpoint-behind-balancer.yaml"), parameters).Outputs["TargetGroup"]
	out, err := s.ELBv2.DescribeTargetHealth(s.Context(), &elbv2.DescribeTargetHealthInput{TargetGroupArn: &group})
	s.Check(err)
	var states []string
	for _, target := range out.TargetHealthDescriptions {
		states = append(states, string(target.TargetHealth.State))
	}
	if !slices.Equal(states, []string{"healthy", "healthy"}) {
		t.Errorf("want a healthy target in each subnet, got %v", states)
	}
}
