package main

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawsec2"
	"github.com/aws/jsii-runtime-go"

	"github.com/belay-aws/belay/infra"
)

// serversApart keeps a generated list of servers on separate hardware.
func serversApart(stack awscdk.Stack, belay *infra.Provider) {
	vpc := network(stack)
	var servers []interfacesawsec2.IInstanceRef
	for i := range 2 {
		servers = append(servers, awsec2.NewInstance(stack, jsii.String(fmt.Sprint("Server", i)), &awsec2.InstanceProps{
			Vpc:                vpc,
			InstanceType:       awsec2.NewInstanceType(jsii.String("m7i.large")),
			MachineImage:       awsec2.MachineImage_LatestAmazonLinux2023(nil),
			DetailedMonitoring: jsii.Bool(true),
			BlockDevices:       encryptedRoot(),
		}))
	}
	infra.NewAntiAffinity(stack, "Apart", &infra.AntiAffinityProps{
		Options:   infra.Options{Provider: belay},
		Instances: servers,
		AllowStop: true,
	})
	suppress(stack, "AwsSolutions-EC29", "Termination protection would keep the example from being deleted.")
}
