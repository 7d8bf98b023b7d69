package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	scaling "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawsautoscaling"
	ec2 "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawsec2"
	classic "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawselasticloadbalancing"
	elbv2 "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawselasticloadbalancingv2"
	iam "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawsiam"
	lambda "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawslambda"
	"github.com/aws/jsii-runtime-go"
)

// idOf returns what names a resource in a property. It returns nil for no
// resource, or for one that Belay has no use for.
func idOf[T any](resource T) any {
	switch r := any(resource).(type) {
	case existing:
		return r.text
	case *LoadBalancer:
		return r.GetAttString(jsii.String("Arn")) // it carries the Region
	case ec2.IInstanceRef:
		return r.InstanceRef().InstanceId
	case ec2.IVolumeRef:
		return r.VolumeRef().VolumeId
	case ec2.INetworkInterfaceRef:
		return r.NetworkInterfaceRef().NetworkInterfaceId
	case ec2.IEIPRef:
		return r.EipRef().AllocationId
	case ec2.IVPCRef:
		return r.VpcRef().VpcId
	case ec2.ISubnetRef:
		return r.SubnetRef().SubnetId
	case ec2.ISecurityGroupRef:
		return r.SecurityGroupRef().SecurityGroupId
	case ec2.IVPCEndpointRef:
		return r.VpcEndpointRef().VpcEndpointId
	case ec2.IPlacementGroupRef:
		return r.PlacementGroupRef().GroupName
	case ec2.IRouteTableRef:
		return r.RouteTableRef().RouteTableId
	case awsec2.IRouteTable:
		return r.RouteTableId()
	case classic.ILoadBalancerRef:
		return r.LoadBalancerRef().LoadBalancerName
	case elbv2.ILoadBalancerRef:
		return r.LoadBalancerRef().LoadBalancerArn
	case elbv2.ITargetGroupRef:
		return r.TargetGroupRef().TargetGroupArn
	case scaling.IAutoScalingGroupRef:
		return r.AutoScalingGroupRef().AutoScalingGroupName
	case iam.IInstanceProfileRef:
		return r.InstanceProfileRef().InstanceProfileArn
	case lambda.IFunctionRef:
		return r.FunctionRef().FunctionArn
	}
	return gatewayID(resource)
}

func gatewayID(resource any) any {
	switch r := resource.(type) {
	case ec2.IInternetGatewayRef:
		return r.InternetGatewayRef().InternetGatewayId
	case ec2.IEgressOnlyInternetGatewayRef:
		return r.EgressOnlyInternetGatewayRef().EgressOnlyInternetGatewayId
	case ec2.INatGatewayRef:
		return r.NatGatewayRef().NatGatewayId
	case ec2.ITransitGatewayRef:
		return r.TransitGatewayRef().TransitGatewayId
	case ec2.IVPNGatewayRef:
		return r.VpnGatewayRef().VpnGatewayId
	case ec2.ICarrierGatewayRef:
		return r.CarrierGatewayRef().CarrierGatewayId
	case ec2.IVPCPeeringConnectionRef:
		return r.VpcPeeringConnectionRef().VpcPeeringConnectionId
	}
	return nil
}

// idsOf is idOf for a list. CDK drops nil from lists, so it becomes an empty
// id, which validation refuses.
func idsOf[T any](resources []T) []any {
	return each(resources, func(resource T) any {
		if id := idOf(resource); id != nil {
			return id
		}
		return ""
	})
}
