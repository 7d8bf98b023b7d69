package sim

import "github.com/belay-aws/belay/internal/cloud"

func (w *World) connect() {
	w.Clients = &cloud.Clients{}
	w.Clients.CloudFormation = func(region string) cloud.CloudFormation { return cfnClient{w, region} }
	w.Clients.EventBridge = func(region string) cloud.EventBridge { return busClient{w, region} }
	w.Clients.StepFunctions = func(region string) cloud.StepFunctions { return sfnClient{w, region} }
}
