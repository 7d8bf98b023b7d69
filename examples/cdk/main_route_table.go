package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/jsii-runtime-go"

	"github.com/belay-aws/belay/infra"
)

// mainRouteTable gives a VPC's main table a default route. The table waits for
// the gateway's attachment by itself, and applying it again writes nothing.
func mainRouteTable(stack awscdk.Stack, belay *infra.Provider) {
	const block = "10.15.0.0/16"
	vpc := awsec2.NewCfnVPC(stack, jsii.String("Vpc"), &awsec2.CfnVPCProps{CidrBlock: jsii.String(block)})
	gateway := awsec2.NewCfnInternetGateway(stack, jsii.String("Gateway"), nil)
	awsec2.NewCfnVPCGatewayAttachment(stack, jsii.String("GatewayAttachment"), &awsec2.CfnVPCGatewayAttachmentProps{
		VpcId: vpc.Ref(), InternetGatewayId: gateway.Ref(),
	})
	table := infra.NewRouteTable(stack, "Main", &infra.RouteTableProps{
		Options:    infra.Options{Provider: belay},
		RouteTable: infra.Existing("main"),
		Vpc:        vpc,
		Routes: []infra.Route{
			{Destination: block, Target: infra.Existing("local")},
			{Destination: "0.0.0.0/0", Target: gateway},
		},
	})
	output(stack, "RouteTable", table.RouteTableId())
	suppress(stack, "AwsSolutions-VPC7", "The VPC has no subnets, so there is no traffic to log.")
}
