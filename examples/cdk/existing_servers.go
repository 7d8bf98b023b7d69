package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/belay-aws/belay/infra"
)

// existingServers puts three running instances behind a Classic load balancer,
// all made elsewhere. The stack completes once each of them is in service.
func existingServers(stack awscdk.Stack, belay *infra.Provider) {
	var servers []infra.Target
	for _, name := range []string{"First", "Second", "Third"} {
		servers = append(servers, infra.Target{Instance: infra.Existing(parameter(stack, name, "An instance's id or Name tag."))})
	}
	web := infra.NewTargets(stack, "Web", &infra.TargetsProps{
		Options:      infra.Options{Provider: belay},
		LoadBalancer: infra.Existing(parameter(stack, "LoadBalancer", "A Classic load balancer's name.")),
		Targets:      servers,
	})
	output(stack, "AttachedTo", web.ResourceID())
}
