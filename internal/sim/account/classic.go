package account

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
)

// classic is a Classic load balancer, without its members.
type classic struct {
	types.LoadBalancerDescription
	attributes types.LoadBalancerAttributes
	tags       map[string]string
	born       time.Time // no read shows an earlier balancer of the same name
}

func noBalancer(name string) error {
	return &types.AccessPointNotFoundException{Message: message("There is no ACTIVE Load Balancer named '%s'", name)}
}

func invalidInstance(format string, args ...any) error {
	return &types.InvalidEndPointException{Message: message(format, args...)}
}

// classic returns a balancer as the current call sees it, and the moment shown.
func (r *Region) classic(name string) (*classic, time.Time, error) {
	lb, when := r.classics.get(name), r.a.asOf
	if lb != nil && when.Before(lb.born) {
		lb, when = pick(r.a.opts.Quirks.NewParentsLag, nil, lb), lb.born
	}
	if lb == nil {
		return nil, when, noBalancer(name)
	}
	return r.classics.at(name, when), when, nil
}

// knownNames checks the names in a read of several balancers.
func (r *Region) knownNames(names []string) ([]string, error) {
	var known []string
	for _, name := range sorted(names) {
		if _, _, err := r.classic(name); err == nil {
			known = append(known, name)
		} else if len(names) == 1 || !r.a.opts.Quirks.UnknownNamesSkipped {
			return nil, err
		}
	}
	return known, nil
}

func (r *Region) listed(name string, when time.Time) []types.Instance {
	var out []types.Instance
	p := r.pool(name)
	for _, id := range p.ids {
		if p.at(id, when) != nil {
			out = append(out, types.Instance{InstanceId: &id})
		}
	}
	return out
}

func instanceIDs(instances []types.Instance) []string {
	return mapped(instances, func(i types.Instance) string { return aws.ToString(i.InstanceId) })
}

// everListed reports whether this balancer, not a namesake, has had the instance.
func (r *Region) everListed(lb *classic, id string, when time.Time) bool {
	row := r.pool(*lb.LoadBalancerName).version(id, when)
	return row.value != nil || row.at.After(lb.born)
}

func (r *Region) registerInstances(name string, ids []string) error {
	lb, _, err := r.classic(name)
	if err != nil {
		return err
	}
	batch := mapped(ids, func(id string) member { return member{id: id, zone: r.zoneOf(id)} })
	return r.pool(name).addAll(batch, func(m *member) error {
		switch instance := r.instances.get(m.id); {
		case instance == nil:
			return invalidInstance("The requested instance %s does not exist", m.id)
		case stateOf(instance) != running:
			return invalidInstance("EC2 instance %s is not in running state.", m.id)
		case aws.ToString(instance.VpcId) != aws.ToString(lb.VPCId):
			return invalidInstance("EC2 instance %s is not in the same VPC as ELB.", m.id)
		}
		return nil
	}, refuse("InvalidConfigurationRequest", "A load balancer can have at most %d registered instances", maxMembers))
}

func (c elbClient) RegisterInstancesWithLoadBalancer(ctx context.Context, in *elb.RegisterInstancesWithLoadBalancerInput, _ ...func(*elb.Options)) (*elb.RegisterInstancesWithLoadBalancerOutput, error) {
	return serve(ctx, c.client, "RegisterInstancesWithLoadBalancer", in, func() (*elb.RegisterInstancesWithLoadBalancerOutput, error) {
		if len(in.Instances) == 0 {
			return nil, required("Instances")
		}
		name := aws.ToString(in.LoadBalancerName)
		err := c.registerInstances(name, instanceIDs(in.Instances))
		return &elb.RegisterInstancesWithLoadBalancerOutput{Instances: c.listed(name, c.a.now)}, err
	})
}

func required(field string) error { return refuse("ValidationError", "%s must not be empty", field) }

func (c elbClient) DeregisterInstancesFromLoadBalancer(ctx context.Context, in *elb.DeregisterInstancesFromLoadBalancerInput, _ ...func(*elb.Options)) (*elb.DeregisterInstancesFromLoadBalancerOutput, error) {
	return serve(ctx, c.client, "DeregisterInstancesFromLoadBalancer", in, func() (*elb.DeregisterInstancesFromLoadBalancerOutput, error) {
		name, ids := aws.ToString(in.LoadBalancerName), instanceIDs(in.Instances)
		lb, now, err := c.classic(name)
		if err != nil || len(ids) == 0 {
			return nil, cmp.Or(err, required("Instances"))
		}
		for _, id := range ids {
			if !c.everListed(lb, id, now) && !c.a.opts.Quirks.DeregisterIgnoresUnknown {
				return nil, invalidInstance("The instance %s is not registered with the load balancer", id)
			}
		}
		for _, id := range ids {
			c.deregister(name, id)
		}
		return &elb.DeregisterInstancesFromLoadBalancerOutput{Instances: c.listed(name, now)}, nil
	})
}

func (c elbClient) DescribeInstanceHealth(ctx context.Context, in *elb.DescribeInstanceHealthInput, _ ...func(*elb.Options)) (*elb.DescribeInstanceHealthOutput, error) {
	return serve(ctx, c.client, "DescribeInstanceHealth", in, func() (*elb.DescribeInstanceHealthOutput, error) {
		name, asked := aws.ToString(in.LoadBalancerName), in.Instances
		lb, when, err := c.classic(name)
		if err != nil {
			return nil, err
		}
		if len(asked) == 0 {
			asked = c.listed(name, when)
		}
		out := &elb.DescribeInstanceHealthOutput{}
		for _, id := range instanceIDs(asked) {
			if !c.everListed(lb, id, when) {
				return nil, invalidInstance("Could not find EC2 instance %s.", id)
			}
			if state := stateOf(c.instances.at(id, when)); state != "" && state != terminated {
				out.InstanceStates = append(out.InstanceStates, c.classicHealth(id, string(state), c.pool(name).status(id, when), when))
			}
		}
		return out, nil
	})
}

var classicHealth = map[Condition][3]string{
	Healthy:  {"InService", "N/A", "N/A"},
	Draining: {"InService", "N/A", "Instance deregistration currently in progress."},
	Absent:   {"OutOfService", "N/A", "Instance is not currently registered with the LoadBalancer."},
	Initial:  {"OutOfService", "ELB", "Instance registration is still in progress."},
	ZoneOff:  {"OutOfService", "ELB", "Instance is in the EC2 Availability Zone for which LoadBalancer is not configured to route traffic to."},
	Failing:  {"OutOfService", "Instance", "Instance has failed at least the UnhealthyThreshold number of health checks consecutively."},
}

func (r *Region) classicHealth(id, state string, status Status, when time.Time) types.InstanceState {
	h, quirks := classicHealth[status.Condition], r.a.opts.Quirks
	switch {
	case status.Condition == NotRunning:
		h = [3]string{"OutOfService", "Instance", "Instance is in " + pick(state == string(pending), state, "stopped") + " state."}
	case status.Condition == Initial && quirks.TransientHealth && when.Sub(status.Since) < 2*time.Second:
		h = [3]string{"Unknown", "ELB", "A transient error occurred. Please try again later."}
	case quirks.JoinedDescriptions && (status.Condition == Failing || status.Condition == ZoneOff):
		h[2] = "Instance has not passed the configured HealthyThreshold number of health checks consecutively. " + h[2]
	}
	return types.InstanceState{InstanceId: &id, State: &h[0], ReasonCode: &h[1], Description: &h[2]}
}

// balancerPage returns the page size of a read of balancers or target groups.
// One that names them is not paged.
func balancerPage(size *int32, named bool) (int32, error) {
	if size != nil && (*size < 1 || *size > 400) {
		return 0, refuse("ValidationError", "PageSize must be between 1 and 400")
	}
	return pick(named, 0, cmp.Or(aws.ToInt32(size), 400)), nil
}

func (c elbClient) DescribeLoadBalancers(ctx context.Context, in *elb.DescribeLoadBalancersInput, _ ...func(*elb.Options)) (*elb.DescribeLoadBalancersOutput, error) {
	return serve(ctx, c.client, "DescribeLoadBalancers", in, func() (*elb.DescribeLoadBalancersOutput, error) {
		named := len(in.LoadBalancerNames) > 0
		names, unknown := c.knownNames(in.LoadBalancerNames)
		size, err := balancerPage(in.PageSize, named)
		if err := cmp.Or(err, unknown); err != nil {
			return nil, err
		}
		found, next, err := page(c.a, pick(named, names, c.classics.ids), size, in.Marker, func(name string) *types.LoadBalancerDescription {
			lb, when, err := c.classic(name)
			if err != nil {
				return nil
			}
			out := lb.LoadBalancerDescription
			out.Instances, out.ListenerDescriptions = c.listed(name, when), slices.Clone(out.ListenerDescriptions)
			out.Subnets, out.SecurityGroups = slices.Clone(out.Subnets), slices.Clone(out.SecurityGroups)
			return &out
		})
		return &elb.DescribeLoadBalancersOutput{LoadBalancerDescriptions: found, NextMarker: next}, err
	})
}

func (c elbClient) DescribeLoadBalancerAttributes(ctx context.Context, in *elb.DescribeLoadBalancerAttributesInput, _ ...func(*elb.Options)) (*elb.DescribeLoadBalancerAttributesOutput, error) {
	return serve(ctx, c.client, "DescribeLoadBalancerAttributes", in, func() (*elb.DescribeLoadBalancerAttributesOutput, error) {
		lb, _, err := c.classic(aws.ToString(in.LoadBalancerName))
		return &elb.DescribeLoadBalancerAttributesOutput{LoadBalancerAttributes: new(orZero(lb).attributes)}, err
	})
}

// between checks the length of a list.
func between(field string, list []string, least, most int) error {
	if len(list) < least || len(list) > most {
		return refuse("ValidationError", "%s must have between %d and %d members", field, least, most)
	}
	return nil
}

func (c elbClient) DescribeTags(ctx context.Context, in *elb.DescribeTagsInput, _ ...func(*elb.Options)) (*elb.DescribeTagsOutput, error) {
	return serve(ctx, c.client, "DescribeTags", in, func() (*elb.DescribeTagsOutput, error) {
		names, err := c.knownNames(in.LoadBalancerNames)
		return &elb.DescribeTagsOutput{TagDescriptions: mapped(names, func(name string) types.TagDescription {
			lb, _, _ := c.classic(name)
			return types.TagDescription{LoadBalancerName: &name, Tags: pairs(lb.tags, func(k, v *string) types.Tag { return types.Tag{Key: k, Value: v} })}
		})}, cmp.Or(between("LoadBalancerNames", in.LoadBalancerNames, 1, 20), err)
	})
}
