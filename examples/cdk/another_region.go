package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancing"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawsec2"
	"github.com/aws/jsii-runtime-go"

	"github.com/belay-aws/belay/infra"
)

// anotherRegion adopts or creates a Classic load balancer in us-east-1, from
// the names of subnets and a security group there, wherever the stack is.
func anotherRegion(stack awscdk.Stack, belay *infra.Provider) {
	front := infra.NewLoadBalancer(stack, "Front", &infra.LoadBalancerProps{
		Options:         infra.Options{Provider: belay, Region: "us-east-1"},
		Name:            "front",
		CreateIfMissing: true,
		Scheme:          infra.SchemeInternal,
		Subnets:         []interfacesawsec2.ISubnetRef{infra.Existing("private-a"), infra.Existing("private-b")},
		SecurityGroups:  []interfacesawsec2.ISecurityGroupRef{infra.Existing("front")},
		Listeners: []infra.Listener{{
			Protocol: awselasticloadbalancing.LoadBalancingProtocol_HTTP, LoadBalancerPort: jsii.Number(80), InstancePort: jsii.Number(8080),
		}},
		HealthCheck: &infra.HealthCheck{Target: "HTTP:8080/health"},
		Tags:        map[string]string{"team": "web"},
	})
	infra.NewTargets(stack, "Web", &infra.TargetsProps{
		Options:      infra.Options{Provider: belay},
		LoadBalancer: front,
		Targets:      []infra.Target{{Instance: infra.Existing("web-1")}},
	})
	output(stack, "DNSName", front.DNSName())
}
