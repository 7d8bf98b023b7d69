package infra

import (
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	elbv2 "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawselasticloadbalancingv2"
	"github.com/aws/constructs-go/constructs/v10"
)

// after makes r depend on each construct in its stack that wanted accepts.
func (r *Resource) after(wanted func(constructs.IConstruct) bool) {
	later(r, func() {
		for _, c := range *r.Stack().Node().FindAll(constructs.ConstructOrder_PREORDER) {
			if wanted(c) {
				r.Node().AddDependency(c)
			}
		}
	})
}

// afterGateways waits for the stack's gateways to join their VPCs. Until then
// AWS refuses a route to one, a public address and a public load balancer.
func (r *Resource) afterGateways() {
	r.after(func(c constructs.IConstruct) bool {
		switch c.(type) {
		case awsec2.CfnVPCGatewayAttachment, awsec2.CfnTransitGatewayAttachment, awsec2.CfnTransitGatewayVpcAttachment:
			return true
		}
		return false
	})
}

// afterListeners waits for what forwards to a target group, since its members
// get no health checks until then.
func (r *Resource) afterListeners(group elbv2.ITargetGroupRef, waitFor WaitFor) {
	if group == nil || waitFor == WaitForRegistered {
		return
	}
	if own, ok := group.(awselasticloadbalancingv2.TargetGroupBase); ok {
		r.Node().AddDependency(own.LoadBalancerAttached())
		return
	}
	// CDK keeps no list of listeners for a Cfn or imported target group.
	r.after(func(c constructs.IConstruct) bool {
		var actions any
		switch listener := c.(type) {
		case awselasticloadbalancingv2.CfnListener:
			actions = listener.DefaultActions()
		case awselasticloadbalancingv2.CfnListenerRule:
			actions = listener.Actions()
		default:
			return false
		}
		name := r.Stack().Resolve(idOf(group))
		if intrinsic, ok := name.(properties); ok && intrinsic["Ref"] != nil {
			name = intrinsic["Ref"] // also found in Fn::GetAtt
		}
		return strings.Contains(spell(r.Stack().Resolve(actions)), spell(name))
	})
}
