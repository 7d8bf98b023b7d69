package live

import (
	"cmp"
	_ "embed"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/belay-aws/belay/internal/cloud"
)

//go:embed network.yaml
var networkTemplate string

// Image is the machine image of every instance, which EC2 looks up itself.
const Image = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"

const webServer = "#!/bin/sh\nmkdir -p /srv/www && systemd-run python3 -m http.server 80 --directory /srv/www\n"

// Failing tags an instance that never passes a health check.
var Failing = Values{"local:health": "failing"}

// A Network is a VPC with a Classic load balancer and a target group in use.
// Both drain for 2 seconds.
type Network struct {
	Vpc, SecurityGroup, LoadBalancer, TargetGroup string
	Subnets                                       []string

	s *Session
}

// Network makes a network without Belay.
func (s *Session) Network() *Network {
	out := s.Create("network", networkTemplate, nil).Outputs
	n := &Network{
		s: s, Vpc: out["Vpc"], Subnets: []string{out["SubnetA"], out["SubnetB"]},
		SecurityGroup: out["SecurityGroup"], TargetGroup: out["TargetGroup"], LoadBalancer: s.Name("web"),
	}
	_, err := s.ELB.CreateLoadBalancer(s.ctx, &elb.CreateLoadBalancerInput{
		LoadBalancerName: &n.LoadBalancer, Scheme: new("internal"), Subnets: n.Subnets, SecurityGroups: []string{n.SecurityGroup},
		Listeners: []elbtypes.Listener{{Protocol: new("HTTP"), LoadBalancerPort: 80, InstancePort: aws.Int32(80)}},
	})
	s.Check(err)
	s.Cleanup(func() {
		_, err := s.ELB.DeleteLoadBalancer(s.ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: &n.LoadBalancer})
		s.Check(err)
	})
	_, err = s.ELB.ConfigureHealthCheck(s.ctx, &elb.ConfigureHealthCheckInput{LoadBalancerName: &n.LoadBalancer, HealthCheck: &elbtypes.HealthCheck{
		Target: new("HTTP:80/"), Interval: aws.Int32(5), Timeout: aws.Int32(2), HealthyThreshold: aws.Int32(2), UnhealthyThreshold: aws.Int32(2),
	}})
	s.Check(err)
	_, err = s.ELB.ModifyLoadBalancerAttributes(s.ctx, &elb.ModifyLoadBalancerAttributesInput{LoadBalancerName: &n.LoadBalancer, LoadBalancerAttributes: &elbtypes.LoadBalancerAttributes{
		ConnectionDraining: &elbtypes.ConnectionDraining{Enabled: true, Timeout: aws.Int32(2)},
	}})
	s.Check(err)
	return n
}

// Launch starts web servers in the first subnet, and returns their ids once
// they are running.
func (n *Network) Launch(count int32, tags Values) []string {
	s := n.s
	in := &ec2.RunInstancesInput{
		ImageId: new(Image), InstanceType: ec2types.InstanceTypeT3Micro, MinCount: &count, MaxCount: &count,
		SubnetId: &n.Subnets[0], SecurityGroupIds: []string{n.SecurityGroup},
	}
	if tags["local:health"] == "" {
		in.UserData = new(base64.StdEncoding.EncodeToString([]byte(webServer)))
	}
	list := []ec2types.Tag{{Key: new("belay:scenario"), Value: &s.id}}
	for key, value := range tags {
		list = append(list, ec2types.Tag{Key: &key, Value: &value})
	}
	in.TagSpecifications = []ec2types.TagSpecification{{ResourceType: ec2types.ResourceTypeInstance, Tags: list}}
	out, err := s.EC2.RunInstances(s.ctx, in)
	s.Check(err)
	var ids []string
	for _, instance := range out.Instances {
		ids = append(ids, aws.ToString(instance.InstanceId))
	}
	s.Cleanup(func() { s.Terminate(ids...) })
	s.AwaitState(ec2types.InstanceStateNameRunning, ids...)
	return ids
}

// Terminate ends instances and waits for it.
func (s *Session) Terminate(ids ...string) {
	_, err := s.EC2.TerminateInstances(s.ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})
	s.Check(err)
	s.AwaitState(ec2types.InstanceStateNameTerminated, ids...)
}

// AwaitState waits until every instance is in the state.
func (s *Session) AwaitState(state ec2types.InstanceStateName, ids ...string) {
	s.Until(fmt.Sprintf("instances to be %s", state), func() bool {
		found, err := cloud.New(s.Config).Instances(s.ctx, s.Config.Region, ids)
		s.Check(err)
		return !slices.ContainsFunc(ids, func(id string) bool { return found[id].State == nil || found[id].State.Name != state })
	})
}

// Register adds an instance to both balancers, as someone other than Belay.
func (n *Network) Register(id string) {
	_, err := n.s.ELB.RegisterInstancesWithLoadBalancer(n.s.ctx, &elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: &n.LoadBalancer, Instances: []elbtypes.Instance{{InstanceId: &id}}})
	n.s.Check(err)
	_, err = n.s.ELBv2.RegisterTargets(n.s.ctx, &elbv2.RegisterTargetsInput{TargetGroupArn: &n.TargetGroup, Targets: []v2types.TargetDescription{{Id: &id}}})
	n.s.Check(err)
}

// Health returns each member's state on the load balancer and in the group.
func (n *Network) Health() (classic, group Values) {
	classic, group = Values{}, Values{}
	v1, err := n.s.ELB.DescribeInstanceHealth(n.s.ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: &n.LoadBalancer})
	n.s.Check(err)
	for _, state := range v1.InstanceStates {
		classic[aws.ToString(state.InstanceId)] = aws.ToString(state.State)
		if strings.Contains(aws.ToString(state.Description), "deregistration") {
			classic[aws.ToString(state.InstanceId)] = "draining"
		}
	}
	v2, err := n.s.ELBv2.DescribeTargetHealth(n.s.ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &n.TargetGroup})
	n.s.Check(err)
	for _, target := range v2.TargetHealthDescriptions {
		group[aws.ToString(target.Target.Id)] = string(target.TargetHealth.State)
	}
	return classic, group
}

// Serves reports whether exactly these instances are on both balancers, all healthy.
func (n *Network) Serves(ids ...string) bool {
	classic, group := n.Health()
	return maps.Equal(classic, all(ids, "InService")) && maps.Equal(group, all(ids, "healthy"))
}

// Expect stops the scenario unless the network Serves these instances now.
func (n *Network) Expect(ids ...string) {
	n.s.Helper()
	if !n.Serves(ids...) {
		classic, group := n.Health()
		n.s.Fatalf("want exactly %v healthy, but the load balancer has %v and the target group has %v", ids, classic, group)
	}
}

// Await waits until the network Serves these instances.
func (n *Network) Await(ids ...string) {
	n.s.Helper()
	n.s.Until(fmt.Sprintf("exactly %d healthy instances", len(ids)), func() bool { return n.Serves(ids...) })
}

func all(ids []string, state string) Values {
	states := Values{}
	for _, id := range ids {
		states[id] = state
	}
	return states
}

// Watch logs each change in the balancers' health whenever the session waits.
func (n *Network) Watch() {
	last := ""
	n.s.progress = func() {
		classic, group := n.Health()
		if now := fmt.Sprintf("    load balancer: %-32s target group: %s", tally(classic), tally(group)); now != last {
			last = now
			n.s.Logf("%s", now)
		}
	}
}

func tally(states Values) string {
	counts := map[string]int{}
	for _, state := range states {
		counts[state]++
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[state], " ", state))
	}
	return cmp.Or(strings.Join(parts, ", "), "empty")
}
