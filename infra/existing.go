package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces"
	scaling "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawsautoscaling"
	ec2 "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawsec2"
	classic "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawselasticloadbalancing"
	elbv2 "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawselasticloadbalancingv2"
	iam "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawsiam"
	"github.com/aws/constructs-go/constructs/v10"
)

// Reference is a resource that is not in the app. It fits this package's
// properties, and is no construct that CDK itself can use.
type Reference interface {
	awsec2.IRouteTable
	ec2.IInstanceRef
	ec2.IVolumeRef
	ec2.INetworkInterfaceRef
	ec2.IEIPRef
	ec2.IVPCRef
	ec2.ISubnetRef
	ec2.ISecurityGroupRef
	ec2.IVPCEndpointRef
	ec2.IPlacementGroupRef
	classic.ILoadBalancerRef
	elbv2.ITargetGroupRef
	scaling.IAutoScalingGroupRef
	iam.IInstanceProfileRef
}

// Existing names a resource by id, ARN or name. Belay looks it up at deployment,
// so synthesis needs no credentials.
func Existing(reference string) Reference { return existing{text: &reference} }

type existing struct {
	constructs.IConstruct
	interfaces.IEnvironmentAware
	text *string
}

func isExisting(resource any) bool {
	_, ok := resource.(existing)
	return ok
}

//nolint:revive // CDK's interface spells it so.
func (e existing) RouteTableId() *string { return e.text }

func (e existing) InstanceRef() *ec2.InstanceReference {
	return &ec2.InstanceReference{InstanceId: e.text}
}

func (e existing) VolumeRef() *ec2.VolumeReference {
	return &ec2.VolumeReference{VolumeId: e.text}
}

func (e existing) NetworkInterfaceRef() *ec2.NetworkInterfaceReference {
	return &ec2.NetworkInterfaceReference{NetworkInterfaceId: e.text}
}

func (e existing) EipRef() *ec2.EIPReference {
	return &ec2.EIPReference{AllocationId: e.text}
}

func (e existing) VpcRef() *ec2.VPCReference {
	return &ec2.VPCReference{VpcId: e.text}
}

func (e existing) SubnetRef() *ec2.SubnetReference {
	return &ec2.SubnetReference{SubnetId: e.text}
}

func (e existing) SecurityGroupRef() *ec2.SecurityGroupReference {
	return &ec2.SecurityGroupReference{SecurityGroupId: e.text}
}

func (e existing) VpcEndpointRef() *ec2.VPCEndpointReference {
	return &ec2.VPCEndpointReference{VpcEndpointId: e.text}
}

func (e existing) PlacementGroupRef() *ec2.PlacementGroupReference {
	return &ec2.PlacementGroupReference{GroupName: e.text}
}

func (e existing) LoadBalancerRef() *classic.LoadBalancerReference {
	return &classic.LoadBalancerReference{LoadBalancerName: e.text}
}

func (e existing) TargetGroupRef() *elbv2.TargetGroupReference {
	return &elbv2.TargetGroupReference{TargetGroupArn: e.text}
}

func (e existing) AutoScalingGroupRef() *scaling.AutoScalingGroupReference {
	return &scaling.AutoScalingGroupReference{AutoScalingGroupName: e.text}
}

func (e existing) InstanceProfileRef() *iam.InstanceProfileReference {
	return &iam.InstanceProfileReference{InstanceProfileArn: e.text}
}
