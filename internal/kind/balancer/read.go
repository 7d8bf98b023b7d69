package balancer

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/creation"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/spec"
)

// clockSkew is how far AWS's clock may be behind a function's.
const clockSkew = 2 * time.Second

// Found is a load balancer as read.
type Found struct {
	Settings
	// Own is whether Belay made it.
	Own bool

	description types.LoadBalancerDescription
}

// Identity tells a load balancer from an earlier or later one of its name.
func Identity(d types.LoadBalancerDescription) string {
	return aws.ToTime(d.CreatedTime).UTC().Format(time.RFC3339Nano)
}

// Inspect reads the rest of a load balancer's settings.
func Inspect(ctx context.Context, clients *cloud.Clients, region string, d types.LoadBalancerDescription, proof creation.Proof) (*Found, error) {
	found, name := described(d), aws.ToString(d.LoadBalancerName)
	err := cloud.Each([]func() error{
		func() error {
			tags, err := clients.ClassicTags(ctx, region, []string{name})
			found.Tags = tags[name]
			return err
		},
		func() error {
			out, err := clients.ELB(region).DescribeLoadBalancerAttributes(ctx, &elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: &name})
			if found.Draining = new(spec.Draining); err == nil && out.LoadBalancerAttributes != nil && out.LoadBalancerAttributes.ConnectionDraining != nil {
				draining := out.LoadBalancerAttributes.ConnectionDraining
				*found.Draining = spec.Draining{Enabled: draining.Enabled, Timeout: seconds(draining.Timeout)}
			}
			return err
		},
	}, func(read func() error) error { return read() })
	if cloud.Is(err, notFound) { // it has only just come, or gone
		return nil, link.Wait("%s", cloud.Cause(err))
	} else if err != nil {
		return nil, err
	}
	// A create call can succeed on a load balancer that was already there, and might tag it.
	found.Own = proof.Covers(Identity(d), found.Tags[creation.Tag]) && aws.ToTime(d.CreatedTime).After(proof.Began.Add(-clockSkew))
	return found, nil
}

func described(d types.LoadBalancerDescription) *Found {
	s := Settings{
		VPC: aws.ToString(d.VPCId), Scheme: aws.ToString(d.Scheme), Listeners: map[int]spec.Listener{},
		Subnets: slices.Sorted(slices.Values(d.Subnets)), SecurityGroups: slices.Sorted(slices.Values(d.SecurityGroups)),
	}
	for _, item := range d.ListenerDescriptions {
		if l := item.Listener; l != nil {
			s.Listeners[int(l.LoadBalancerPort)] = spec.Listener{
				LoadBalancerPort: int(l.LoadBalancerPort), InstancePort: int(aws.ToInt32(l.InstancePort)), SSLCertificateID: aws.ToString(l.SSLCertificateId),
				Protocol: strings.ToLower(aws.ToString(l.Protocol)), InstanceProtocol: strings.ToLower(aws.ToString(l.InstanceProtocol)),
			}
		}
	}
	if h := d.HealthCheck; h != nil {
		s.HealthCheck = &spec.HealthCheck{
			Target: aws.ToString(h.Target), Interval: seconds(h.Interval), Timeout: seconds(h.Timeout),
			HealthyThreshold: int(aws.ToInt32(h.HealthyThreshold)), UnhealthyThreshold: int(aws.ToInt32(h.UnhealthyThreshold)),
		}
	}
	return &Found{Settings: s, description: d}
}

func seconds(n *int32) time.Duration { return time.Duration(aws.ToInt32(n)) * time.Second }

// find reads a load balancer, or returns nil if there is none of that name. Its
// tags and draining take two more calls, so they are read only if they matter.
func (k Kind) find(ctx context.Context, parent link.Parent, proof creation.Proof, whole bool) (*Found, error) {
	d, err := k.Clients.Classic(ctx, parent.Region, parent.ID)
	switch {
	case d == nil:
		return nil, err
	case whole || proof.Token != "" && proof.ID == "":
		return Inspect(ctx, k.Clients, parent.Region, *d, proof)
	}
	found := described(*d)
	found.Own = proof.Covers(Identity(*d), "")
	return found, nil
}

// Refusal says why a load balancer will not do, or returns "".
func (f *Found) Refusal(want Settings) string {
	switch clash := f.Clash(want); {
	case clash == "":
		return ""
	case f.Own:
		return clash + ", which AWS cannot change: " + Replace
	default:
		return clash + ", so using it could expose private servers: correct the properties, or name another load balancer"
	}
}

// Replace is the way to change what only creation sets.
const Replace = "add a load balancer with a new logical id and Name, move the members and DNS records to it, then remove this one"

// Warnings says how a load balancer that Belay does not change differs from the one wanted.
func (f *Found) Warnings(want Settings) []string {
	warnings := f.Differences(want)
	for i := range warnings {
		warnings[i] += ", and was left so because it is adopted"
	}
	return warnings
}
