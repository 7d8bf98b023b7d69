package account

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
)

// ClassicSpec describes a Classic load balancer with one HTTP listener.
type ClassicSpec struct {
	Name           string
	Subnets        []string
	SecurityGroups []string
	Internal       bool
	Drain          time.Duration // zero turns connection draining off
	Tags           map[string]string
}

// AddClassic builds a Classic load balancer and returns its name. One that has
// the name already is deleted first, with its members.
func (r *Region) AddClassic(spec ClassicSpec) string {
	defer r.build("CreateLoadBalancer")()
	if r.classics.rows[spec.Name] != nil {
		r.a.cause.past = false
		r.deleteParent(spec.Name)
	}
	lb := must(r.newClassic(&elb.CreateLoadBalancerInput{
		LoadBalancerName: &spec.Name, Subnets: spec.Subnets, SecurityGroups: spec.SecurityGroups, Scheme: pick(spec.Internal, new("internal"), nil),
		Listeners: []types.Listener{{Protocol: new("HTTP"), LoadBalancerPort: 80, InstancePort: new(int32(80))}},
	}))
	maps.Copy(lb.tags, spec.Tags)
	lb.attributes.ConnectionDraining = &types.ConnectionDraining{Enabled: spec.Drain > 0, Timeout: new(cmp.Or(int32(spec.Drain.Seconds()), 300))}
	r.storeClassic(lb)
	return spec.Name
}

func (r *Region) storeClassic(lb *classic) {
	r.classics.set(*lb.LoadBalancerName, r.a.stamp(), lb)
	r.link(KindBalancer, *lb.LoadBalancerName, "", string(must(json.Marshal([]any{lb.LoadBalancerDescription, lb.attributes, lb.tags}))))
}

var balancerName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]{0,30}[a-zA-Z0-9])?$`)

func (r *Region) newClassic(in *elb.CreateLoadBalancerInput) (*classic, error) {
	name, scheme := aws.ToString(in.LoadBalancerName), cmp.Or(aws.ToString(in.Scheme), "internet-facing")
	switch {
	case !balancerName.MatchString(name):
		return nil, refuse("ValidationError", "LoadBalancer name must be 1 to 32 letters, digits or inner hyphens")
	case scheme != "internal" && scheme != "internet-facing":
		return nil, &types.InvalidSchemeException{Message: message("Invalid scheme %s", scheme)}
	case len(in.Listeners) == 0 || len(in.Subnets) == 0:
		return nil, required("Listeners and Subnets")
	}
	// Namesakes made at one instant of virtual time still differ in CreatedTime.
	created := r.a.stamp().UTC().Truncate(time.Millisecond).Add(time.Duration(r.next("classic "+name)-1) * time.Millisecond)
	lb := &classic{born: r.a.stamp(), tags: map[string]string{}}
	lb.LoadBalancerName, lb.Scheme, lb.CreatedTime = &name, &scheme, &created
	lb.DNSName = new(fmt.Sprintf("%s%s-%d.%s.elb.amazonaws.com", pick(scheme == "internal", "internal-", ""), name, r.a.draw(name, created)%1e9, r.name))
	lb.CanonicalHostedZoneNameID = new("Z35SXDOTRQ7X7K")
	lb.HealthCheck = &types.HealthCheck{
		Target:   message("TCP:%d", aws.ToInt32(in.Listeners[0].InstancePort)),
		Interval: new(int32(30)), Timeout: new(int32(5)), UnhealthyThreshold: new(int32(2)), HealthyThreshold: new(int32(10)),
	}
	lb.attributes = types.LoadBalancerAttributes{
		ConnectionDraining:     &types.ConnectionDraining{Enabled: r.a.opts.Quirks.DrainingByDefault, Timeout: new(int32(300))},
		ConnectionSettings:     &types.ConnectionSettings{IdleTimeout: new(int32(60))},
		CrossZoneLoadBalancing: &types.CrossZoneLoadBalancing{}, AccessLog: &types.AccessLog{},
	}
	return lb, cmp.Or(r.setSubnets(lb, in.Subnets), r.setSecurityGroups(lb, in.SecurityGroups), lb.listen(in.Listeners), lb.tag(in.Tags))
}

func badConfiguration(format string, args ...any) error {
	return &types.InvalidConfigurationRequestException{Message: message(format, args...)}
}

func (r *Region) setSubnets(lb *classic, ids []string) error {
	lb.Subnets, lb.AvailabilityZones = sorted(ids), nil
	for _, id := range lb.Subnets {
		subnet := r.subnets.get(id)
		if subnet == nil {
			return &types.SubnetNotFoundException{Message: message("Subnet %s was not found", id)}
		}
		lb.VPCId = cmp.Or(lb.VPCId, subnet.VpcId)
		if *lb.VPCId != *subnet.VpcId {
			return badConfiguration("ELB cannot be attached to subnets in more than one VPC")
		}
		if slices.Contains(lb.AvailabilityZones, *subnet.AvailabilityZone) {
			return badConfiguration("ELB cannot be attached to multiple subnets in the same AZ.")
		}
		lb.AvailabilityZones = append(lb.AvailabilityZones, *subnet.AvailabilityZone)
	}
	if len(ids) == 0 {
		return badConfiguration("Requested configuration change is invalid because it would remove all subnets")
	}
	return nil
}

func (r *Region) setSecurityGroups(lb *classic, ids []string) error {
	lb.SecurityGroups = sorted(ids)
	for _, id := range ids {
		if g := r.securityGroups.get(id); g == nil || aws.ToString(g.VpcId) != aws.ToString(lb.VPCId) {
			return &types.InvalidSecurityGroupException{Message: message("Security group %s does not exist in the load balancer's VPC", id)}
		}
	}
	for id, g := range r.securityGroups.all {
		if len(lb.SecurityGroups) == 0 && aws.ToString(g.GroupName) == "default" && aws.ToString(g.VpcId) == aws.ToString(lb.VPCId) {
			lb.SecurityGroups = []string{id}
		}
	}
	return nil
}

func (lb *classic) listener(port int32) int {
	return slices.IndexFunc(lb.ListenerDescriptions, func(d types.ListenerDescription) bool { return d.Listener.LoadBalancerPort == port })
}

// plainProtocols gives the instance protocol that goes with each protocol by default.
var plainProtocols = map[string]string{"HTTP": "HTTP", "HTTPS": "HTTP", "TCP": "TCP", "SSL": "TCP"}

func (lb *classic) listen(listeners []types.Listener) error {
	for _, l := range listeners {
		protocol := strings.ToUpper(aws.ToString(l.Protocol))
		plain := plainProtocols[protocol]
		l.Protocol, l.InstanceProtocol = &protocol, new(cmp.Or(strings.ToUpper(aws.ToString(l.InstanceProtocol)), plain))
		switch i := lb.listener(l.LoadBalancerPort); {
		case plain == "" || plainProtocols[*l.InstanceProtocol] != plain:
			return &types.UnsupportedProtocolException{Message: message("Protocols %s and %s cannot be used together", protocol, *l.InstanceProtocol)}
		case !validPort(l.LoadBalancerPort) || !validPort(aws.ToInt32(l.InstancePort)):
			return refuse("ValidationError", "Listener ports must be between 1 and 65535")
		case protocol != plain && !strings.HasPrefix(aws.ToString(l.SSLCertificateId), "arn:"):
			return &types.CertificateNotFoundException{Message: message("Server Certificate not found for the key: %s", aws.ToString(l.SSLCertificateId))}
		case i < 0:
			lb.ListenerDescriptions = with(lb.ListenerDescriptions, types.ListenerDescription{Listener: &l})
		case !reflect.DeepEqual(lb.ListenerDescriptions[i].Listener, &l):
			return &types.DuplicateListenerException{Message: message("A listener already exists for port %d with different settings", l.LoadBalancerPort)}
		}
	}
	slices.SortFunc(lb.ListenerDescriptions, func(a, b types.ListenerDescription) int {
		return cmp.Compare(a.Listener.LoadBalancerPort, b.Listener.LoadBalancerPort)
	})
	return nil
}

func validPort(port int32) bool { return port >= 1 && port <= 65535 }

func (lb *classic) tag(tags []types.Tag) error {
	for _, tag := range tags {
		if key := aws.ToString(tag.Key); key == "" || strings.HasPrefix(key, "aws:") {
			return refuse("ValidationError", "Tag keys cannot be empty or start with 'aws:'")
		}
		lb.tags[*tag.Key] = aws.ToString(tag.Value)
	}
	if len(lb.tags) > 50 {
		return &types.TooManyTagsException{Message: message("A load balancer can have at most 50 tags")}
	}
	return nil
}

func (c elbClient) CreateLoadBalancer(ctx context.Context, in *elb.CreateLoadBalancerInput, _ ...func(*elb.Options)) (*elb.CreateLoadBalancerOutput, error) {
	return serve(ctx, c.client, "CreateLoadBalancer", in, func() (*elb.CreateLoadBalancerOutput, error) {
		lb, err := c.newClassic(in)
		if err != nil {
			return nil, err
		}
		settings := func(lb *classic) []any { return []any{lb.Scheme, lb.Subnets, lb.ListenerDescriptions} }
		old := c.classics.get(*lb.LoadBalancerName)
		switch {
		case old != nil && (c.a.opts.Quirks.RepeatedCreateFails || !reflect.DeepEqual(settings(old), settings(lb))):
			return nil, &types.DuplicateAccessPointNameException{Message: message("Load Balancer named %s already exists and it is configured with different parameters.", *lb.LoadBalancerName)}
		case old != nil:
			lb = old
		case *lb.Scheme != "internal" && !c.hasGateway(*lb.VPCId):
			return nil, &types.InvalidSubnetException{Message: message("VPC %s has no internet gateway", *lb.VPCId)}
		default:
			c.storeClassic(lb)
		}
		return &elb.CreateLoadBalancerOutput{DNSName: lb.DNSName}, nil
	})
}

func (r *Region) hasGateway(vpc string) bool {
	for _, gateway := range r.gateways.all {
		if slices.Contains(gatewayVPCs(gateway), vpc) {
			return true
		}
	}
	return false
}

func (c elbClient) DeleteLoadBalancer(ctx context.Context, in *elb.DeleteLoadBalancerInput, _ ...func(*elb.Options)) (*elb.DeleteLoadBalancerOutput, error) {
	return change[elb.DeleteLoadBalancerOutput](ctx, c.client, "DeleteLoadBalancer", in, func() error {
		if name := aws.ToString(in.LoadBalancerName); c.classics.get(name) != nil {
			c.deleteParent(name)
		}
		return nil
	})
}
