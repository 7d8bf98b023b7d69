package balancer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/spec"
)

// update moves a load balancer to its goal. The read that it starts from may lag
// an earlier try, so every step must be harmless to repeat.
type update struct {
	Kind
	parent     link.Parent
	client     cloud.ELB
	have, goal Settings
}

// apply makes additions first, so that a refusal has taken nothing away.
func (u update) apply(ctx context.Context) error {
	for _, step := range []func(context.Context) error{u.drain, u.listen, u.secure, u.check, u.tag, u.place, u.unlisten, u.untag} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (u update) drain(ctx context.Context) error {
	d := u.goal.Draining
	if wordDraining(d) == wordDraining(u.have.Draining) {
		return nil
	}
	_, err := u.client.ModifyLoadBalancerAttributes(ctx, &elb.ModifyLoadBalancerAttributesInput{
		LoadBalancerName:       &u.parent.ID,
		LoadBalancerAttributes: &types.LoadBalancerAttributes{ConnectionDraining: &types.ConnectionDraining{Enabled: d.Enabled, Timeout: number(d.Timeout.Seconds())}},
	})
	return err
}

func (u update) check(ctx context.Context) error {
	h := u.goal.HealthCheck
	if wordCheck(h) == wordCheck(u.have.HealthCheck) {
		return nil
	}
	_, err := u.client.ConfigureHealthCheck(ctx, &elb.ConfigureHealthCheckInput{LoadBalancerName: &u.parent.ID, HealthCheck: &types.HealthCheck{
		Target: &h.Target, Interval: number(h.Interval.Seconds()), Timeout: number(h.Timeout.Seconds()),
		HealthyThreshold: number(h.HealthyThreshold), UnhealthyThreshold: number(h.UnhealthyThreshold),
	}})
	return err
}

func (u update) secure(ctx context.Context) error {
	if slices.Equal(u.goal.SecurityGroups, u.have.SecurityGroups) {
		return nil
	}
	_, err := u.client.ApplySecurityGroupsToLoadBalancer(ctx,
		&elb.ApplySecurityGroupsToLoadBalancerInput{LoadBalancerName: &u.parent.ID, SecurityGroups: u.goal.SecurityGroups})
	return err
}

func (u update) listen(ctx context.Context) error {
	for _, port := range slices.Sorted(maps.Keys(u.goal.Listeners)) {
		if err := u.relisten(ctx, u.have.Listeners[port], u.goal.Listeners[port]); err != nil {
			return err
		}
	}
	return nil
}

// relisten changes one port. Only its certificate can change with no gap.
func (u update) relisten(ctx context.Context, old, next spec.Listener) error {
	recertified := old
	recertified.SSLCertificateID = next.SSLCertificateID
	switch next {
	case old:
		return nil
	case recertified:
		_, err := u.client.SetLoadBalancerListenerSSLCertificate(ctx, &elb.SetLoadBalancerListenerSSLCertificateInput{
			LoadBalancerName: &u.parent.ID, LoadBalancerPort: int32(next.LoadBalancerPort), SSLCertificateId: &next.SSLCertificateID,
		})
		return err
	}
	// Asking first keeps a lagging read from closing a port that is already right.
	if err := u.open(ctx, next); !cloud.Is(err, "DuplicateListener") {
		return err
	}
	if err := u.close(ctx, next.LoadBalancerPort); err != nil {
		return err
	}
	err := u.open(ctx, next)
	if cloud.Refused(err) && old.Protocol != "" { // the port should not stay shut until the stack rolls back
		return errors.Join(err, u.open(ctx, old))
	}
	return err
}

func (u update) open(ctx context.Context, l spec.Listener) error {
	_, err := u.client.CreateLoadBalancerListeners(ctx,
		&elb.CreateLoadBalancerListenersInput{LoadBalancerName: &u.parent.ID, Listeners: []types.Listener{listener(l)}})
	return err
}

func (u update) close(ctx context.Context, ports ...int) error {
	in := &elb.DeleteLoadBalancerListenersInput{LoadBalancerName: &u.parent.ID}
	for _, port := range ports {
		in.LoadBalancerPorts = append(in.LoadBalancerPorts, int32(port))
	}
	_, err := u.client.DeleteLoadBalancerListeners(ctx, in)
	return err
}

func (u update) unlisten(ctx context.Context) error {
	if ports := slices.Sorted(maps.Keys(without(u.have.Listeners, u.goal.Listeners))); len(ports) > 0 {
		return u.close(ctx, ports...)
	}
	return nil
}

func (u update) tag(ctx context.Context) error {
	tags := maps.Clone(u.goal.Tags)
	maps.DeleteFunc(tags, func(key, _ string) bool { return wordTag(u.have.Tags, key) == wordTag(u.goal.Tags, key) })
	if len(tags) == 0 {
		return nil
	}
	_, err := u.client.AddTags(ctx, &elb.AddTagsInput{LoadBalancerNames: []string{u.parent.ID}, Tags: tagList(tags)})
	return err
}

func (u update) untag(ctx context.Context) (err error) {
	in := &elb.RemoveTagsInput{LoadBalancerNames: []string{u.parent.ID}}
	for _, key := range slices.Sorted(maps.Keys(without(u.have.Tags, u.goal.Tags))) {
		in.Tags = append(in.Tags, types.TagKeyOnly{Key: &key})
	}
	if len(in.Tags) > 0 {
		_, err = u.client.RemoveTags(ctx, in)
	}
	return err
}

// place changes subnets. A zone takes one subnet and the last cannot go, so new
// zones come first, and then the others are swapped one at a time.
func (u update) place(ctx context.Context) error {
	coming, going := minus(u.goal.Subnets, u.have.Subnets), minus(u.have.Subnets, u.goal.Subnets)
	rivals, err := u.rivals(ctx, coming, going)
	if err != nil {
		return err
	}
	swapped := slices.Sorted(maps.Keys(rivals))
	if len(swapped) == 1 && len(u.have.Subnets) == 1 && len(coming) == 1 {
		return link.Fail("its only subnet cannot be swapped for another in the same zone: add a subnet in a second zone")
	}
	if err := u.join(ctx, minus(coming, swapped)...); err != nil {
		return err
	}
	for _, id := range swapped {
		if err := u.leave(ctx, rivals[id]); err != nil {
			return err
		}
		if err := u.join(ctx, id); err != nil {
			return err
		}
	}
	return u.leave(ctx, minus(going, slices.Collect(maps.Values(rivals)))...)
}

// rivals returns the subnet that each coming one displaces from its zone.
func (u update) rivals(ctx context.Context, coming, going []string) (map[string]string, error) {
	if len(coming) == 0 || len(going) == 0 {
		return nil, nil
	}
	subnets, err := u.Clients.Subnets(ctx, u.parent.Region, cloud.Filter("subnet-id", slices.Concat(coming, going)...))
	zones, rivals := map[string]string{}, map[string]string{}
	for _, s := range subnets {
		zones[aws.ToString(s.SubnetId)] = aws.ToString(s.AvailabilityZone)
	}
	for _, id := range coming {
		if i := slices.IndexFunc(going, func(old string) bool { return zones[id] != "" && zones[old] == zones[id] }); i >= 0 {
			rivals[id] = going[i]
		}
	}
	return rivals, err
}

func (u update) join(ctx context.Context, subnets ...string) (err error) {
	if len(subnets) > 0 {
		_, err = u.client.AttachLoadBalancerToSubnets(ctx, &elb.AttachLoadBalancerToSubnetsInput{LoadBalancerName: &u.parent.ID, Subnets: subnets})
	}
	return err
}

func (u update) leave(ctx context.Context, subnets ...string) (err error) {
	if len(subnets) > 0 {
		_, err = u.client.DetachLoadBalancerFromSubnets(ctx, &elb.DetachLoadBalancerFromSubnetsInput{LoadBalancerName: &u.parent.ID, Subnets: subnets})
	}
	return err
}

func number[N int | float64](n N) *int32 { return aws.Int32(int32(n)) }

func listener(l spec.Listener) types.Listener {
	out := types.Listener{
		LoadBalancerPort: int32(l.LoadBalancerPort), Protocol: aws.String(strings.ToUpper(l.Protocol)),
		InstancePort: number(l.InstancePort), InstanceProtocol: aws.String(strings.ToUpper(l.InstanceProtocol)),
	}
	if l.SSLCertificateID != "" {
		out.SSLCertificateId = &l.SSLCertificateID
	}
	return out
}

func listeners(byPort map[int]spec.Listener) (all []types.Listener) {
	for _, port := range slices.Sorted(maps.Keys(byPort)) {
		all = append(all, listener(byPort[port]))
	}
	return all
}

func tagList(tags map[string]string) (all []types.Tag) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		all = append(all, types.Tag{Key: &key, Value: aws.String(tags[key])})
	}
	return all
}
