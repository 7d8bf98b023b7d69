package infra

import (
	"cmp"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancing"
	acm "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawscertificatemanager"
	ec2 "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawsec2"
	classic "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawselasticloadbalancing"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/belay-aws/belay/internal/spec"
)

// Scheme is who can reach a load balancer.
type Scheme string

// The schemes.
const (
	SchemeInternal       Scheme = "internal"
	SchemeInternetFacing Scheme = "internet-facing"
)

// LoadBalancerProps are the properties of Custom::BelayLoadBalancer.
type LoadBalancerProps struct {
	Options
	Name            string
	CreateIfMissing bool
	Vpc             ec2.IVPCRef
	Scheme          Scheme
	Subnets         []ec2.ISubnetRef
	SecurityGroups  []ec2.ISecurityGroupRef
	Listeners       []Listener
	HealthCheck     *HealthCheck
	// ConnectionDraining of zero seconds is off. Default for a new load
	// balancer: 5 minutes.
	ConnectionDraining awscdk.Duration
	Tags               map[string]string
}

// Listener is one port of a Classic load balancer.
type Listener struct {
	LoadBalancerPort, InstancePort *float64
	Protocol                       awselasticloadbalancing.LoadBalancingProtocol
	// InstanceProtocol defaults to Protocol without TLS.
	InstanceProtocol awselasticloadbalancing.LoadBalancingProtocol
	// Certificate is for HTTPS and SSL.
	Certificate acm.ICertificateRef
}

// HealthCheck is how a Classic load balancer checks its instances.
type HealthCheck struct {
	// Target is what to check, such as HTTP:80/health.
	Target                               string
	Interval, Timeout                    awscdk.Duration
	HealthyThreshold, UnhealthyThreshold *float64
}

// LoadBalancer is a Classic load balancer that Belay adopts or creates.
type LoadBalancer struct {
	Resource
}

// NewLoadBalancer adopts or creates a Classic load balancer.
func NewLoadBalancer(scope constructs.Construct, id string, props *LoadBalancerProps) *LoadBalancer {
	props = cmp.Or(props, &LoadBalancerProps{})
	b := &LoadBalancer{}
	b.define(scope, id, spec.TypeLoadBalancer, props.Options, properties{
		"Name": props.Name, "CreateIfMissing": props.CreateIfMissing, "Vpc": idOf(props.Vpc), "Scheme": props.Scheme,
		"Subnets": idsOf(props.Subnets), "SecurityGroups": idsOf(props.SecurityGroups),
		"Listeners": each(props.Listeners, Listener.properties), "HealthCheck": props.HealthCheck.properties(),
		"ConnectionDraining": seconds(props.ConnectionDraining), "Tags": props.Tags,
	})
	if props.CreateIfMissing && props.Scheme != SchemeInternal {
		b.afterGateways()
	}
	return b
}

// DNSName is the load balancer's DNS name.
func (b *LoadBalancer) DNSName() *string { return b.GetAttString(jsii.String("DNSName")) }

// LoadBalancerRef lets the load balancer be the parent of targets and rules.
func (b *LoadBalancer) LoadBalancerRef() *classic.LoadBalancerReference {
	return &classic.LoadBalancerReference{LoadBalancerName: b.ResourceID()}
}

func (l Listener) properties() any {
	all := properties{
		"LoadBalancerPort": l.LoadBalancerPort, "InstancePort": l.InstancePort, "Protocol": l.Protocol, "InstanceProtocol": l.InstanceProtocol,
	}
	if l.Certificate != nil {
		all["SSLCertificateId"] = l.Certificate.CertificateRef().CertificateArn
	}
	return set(all)
}

func (h *HealthCheck) properties() any {
	if h == nil {
		return nil
	}
	return set(properties{
		"Target": h.Target, "Interval": seconds(h.Interval), "Timeout": seconds(h.Timeout),
		"HealthyThreshold": h.HealthyThreshold, "UnhealthyThreshold": h.UnhealthyThreshold,
	})
}
