// Command cdk is a CDK app with the provider and five example stacks. cdk-nag
// checks each of them whenever it is synthesised.
package main

import (
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/belay-aws/belay/infra"
)

func main() {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(nil), nil)

	belay := provider(app)
	existingServers(awscdk.NewStack(app, jsii.String("ExistingServers"), nil), belay)
	anotherRegion(awscdk.NewStack(app, jsii.String("AnotherRegion"), nil), belay)
	mainRouteTable(awscdk.NewStack(app, jsii.String("MainRouteTable"), nil), belay)
	serversApart(awscdk.NewStack(app, jsii.String("ServersApart"), nil), belay)
	selfConfiguring(awscdk.NewStack(app, jsii.String("SelfConfiguring"), nil), belay, "Hello")
	app.Synth(nil)
}

// provider is Belay itself, with the capabilities that the examples need.
func provider(app awscdk.App) *infra.Provider {
	props := &infra.ProviderProps{EnableRoutes: true, EnablePlacement: true, EnableLoadBalancerCreation: true}
	if os.Getenv("ARCH") == "x86_64" {
		props.Architecture = awslambda.Architecture_X86_64()
	}
	belay := infra.NewProvider(app, "belay", props)
	suppress(belay, "AwsSolutions-IAM5", "Describe calls take no resource, and the parents that Belay will be asked to change are not known in advance.")
	suppress(belay, "AwsSolutions-SQS3", "The queue is itself where failed events go.")
	return belay
}

// suppress accepts one of cdk-nag's findings in a stack, for the given reason.
func suppress(stack awscdk.Stack, rule, reason string) {
	cdknag.NagSuppressions_AddStackSuppressions(stack, &[]*cdknag.NagPackSuppression{{Id: &rule, Reason: &reason}}, nil)
}

// parameter adds a parameter to the stack, and returns its value.
func parameter(stack awscdk.Stack, name, description string) string {
	return *awscdk.NewCfnParameter(stack, &name, &awscdk.CfnParameterProps{Description: &description}).ValueAsString()
}

func output(stack awscdk.Stack, name string, value *string) {
	awscdk.NewCfnOutput(stack, &name, &awscdk.CfnOutputProps{Value: value})
}
