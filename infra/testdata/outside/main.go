// An app in a module of its own, as a user would write it.
package main

import (
	"runtime"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/belay-aws/belay/infra"
)

func main() {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	props := &infra.ProviderProps{}
	if runtime.GOARCH == "amd64" { // the test then needs no cold build
		props.Architecture = awslambda.Architecture_X86_64()
	}
	infra.NewTargets(awscdk.NewStack(app, jsii.String("Web"), nil), "Servers", &infra.TargetsProps{
		Options:     infra.Options{Provider: infra.NewProvider(app, "belay", props)},
		TargetGroup: infra.Existing("web"),
		Targets:     []infra.Target{{Instance: infra.Existing("web-1")}},
	})
	app.Synth(nil)
}
