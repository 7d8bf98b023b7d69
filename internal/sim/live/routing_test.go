//go:build emulator

package live_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/sim/live"
)

// It runs alone, since the call counts are the whole account's.
func TestASecondApplyOfRoutesWritesNothing(t *testing.T) {
	s := live.Local(t)
	template := s.Example("public-routes.yaml")
	stack := s.Create("routes", template, nil)
	read := func() []types.RouteTable {
		tables, err := cloud.New(s.Config).RouteTables(s.Context(), s.Config.Region, cloud.Filter("route-table-id", stack.Outputs["PublicTable"]))
		s.Check(err)
		return tables
	}
	table := read()[0]
	if !slices.ContainsFunc(table.Routes, func(r types.Route) bool {
		return aws.ToString(r.DestinationCidrBlock) == "0.0.0.0/0" && aws.ToString(r.GatewayId) == stack.Outputs["Gateway"]
	}) || len(table.Associations) != 1 || aws.ToString(table.Associations[0].SubnetId) != stack.Outputs["Subnet"] {
		t.Fatalf("the table lacks its default route or its subnet: %+v", table)
	}

	before := s.Calls()
	s.Check(stack.Update(template, live.Values{"Revision": "2"}))
	if warnings := stack.Outputs["Warnings"]; warnings != "[]" {
		t.Errorf("the second apply warned: %s", warnings)
	}
	s.Check(stack.Update(template, live.Values{"LocalRoute": "10.0.0.0/16"}))
	if warnings := stack.Outputs["Warnings"]; !strings.Contains(warnings, "10.0.0.0/16") || !strings.Contains(warnings, "10.15.0.0/16") {
		t.Errorf("the warning should name both blocks: %s", warnings)
	}
	for action, count := range s.Calls() {
		if strings.Contains(action, "Route") && !strings.HasPrefix(action, "Describe") && count != before[action] {
			t.Errorf("applying again called %s", action)
		}
	}

	stack.Delete()
	if len(read()) > 0 {
		t.Error("the table outlived its stack")
	}
}

func TestALoadBalancerIsCreatedInAnotherRegionFromNames(t *testing.T) {
	t.Parallel()
	home := live.Local(t)
	cfg := home.Config.Copy()
	cfg.Region = "eu-west-1"
	there := live.AWS(t, cfg) // cfg still points at the local stack
	n := there.Network()
	names := live.Values{n.Subnets[0]: "private-a", n.Subnets[1]: "private-b", n.SecurityGroup: "servers"}
	for id, name := range names {
		_, err := there.EC2.CreateTags(there.Context(), &ec2.CreateTagsInput{Resources: []string{id}, Tags: []types.Tag{{Key: new("Name"), Value: &name}}})
		there.Check(err)
	}
	ids, name, clients := n.Launch(2, nil), home.Name("front"), cloud.New(cfg)
	template := home.Example("regional-balancer.yaml")
	parameters := live.Values{
		"Region": cfg.Region, "Name": name, "Vpc": n.Vpc, "Subnets": "private-a,private-b", "SecurityGroups": "servers",
		"Instances": strings.Join(ids, ","), "Draining": "1",
	}
	stack := home.Create("front", template, parameters)
	parameters["HealthPath"] = "/up"
	home.Check(stack.Update(template, parameters))

	made, err := clients.Classic(home.Context(), cfg.Region, name)
	if err != nil || made == nil {
		t.Fatalf("%s has no load balancer %s: %v", cfg.Region, name, err)
	}
	if aws.ToString(made.DNSName) != stack.Outputs["DNSName"] || len(made.Instances) != 2 || len(made.Subnets) != 2 ||
		!slices.Equal(made.SecurityGroups, []string{n.SecurityGroup}) || aws.ToString(made.HealthCheck.Target) != "HTTP:80/up" {
		t.Errorf("the load balancer is not as the template says: %+v", made)
	}
	if stray, err := clients.Classic(home.Context(), home.Config.Region, name); stray != nil || err != nil {
		t.Errorf("the stack's own Region has a load balancer %s too: %v", name, err)
	}
	stack.Delete()
	if left, err := clients.Classic(home.Context(), cfg.Region, name); left != nil || err != nil {
		t.Errorf("the load balancer outlived its stack: %v", err)
	}
}
