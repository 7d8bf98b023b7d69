package launch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/cloud"
)

// instance is what the rules need to know of one.
type instance struct {
	id, state, vpc, profile string
	tags                    map[string]string
	// boot is when it last started, and restarted is whether it had run before.
	boot      time.Time
	restarted bool
	// reimaged is when it was last seen on its way to a new root volume, which leaves boot as it is.
	reimaged time.Time
	// lifecycle is its state in its Auto Scaling group, if it has one.
	group, lifecycle string
}

func newInstance(from types.Instance) *instance {
	i := &instance{id: aws.ToString(from.InstanceId), vpc: aws.ToString(from.VpcId), boot: aws.ToTime(from.LaunchTime), tags: map[string]string{}}
	if from.State != nil {
		i.state = string(from.State.Name)
	}
	// The primary interface is attached once, at the first launch.
	if at := cloud.InterfaceAt(from, "0").Attachment; at != nil && at.AttachTime != nil {
		i.restarted = i.boot.Sub(*at.AttachTime) > 5*time.Second
	}
	if from.IamInstanceProfile != nil {
		profile := aws.ToString(from.IamInstanceProfile.Arn)
		i.profile = profile[strings.LastIndex(profile, "/")+1:]
	}
	for _, tag := range from.Tags {
		i.tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return i
}

// ended reports whether the instance can never run again.
func (i *instance) ended() bool { return i.state == "shutting-down" || i.state == "terminated" }

// waits reports whether Auto Scaling is waiting on a hook.
func (i *instance) waits() bool { return strings.HasSuffix(i.lifecycle, ":Wait") }

// benched reports whether its group wants it to take no traffic.
func (i *instance) benched() bool {
	return slices.ContainsFunc([]string{"Warmed:", "Terminat", "Standby", "RootVolume"}, func(part string) bool { return strings.Contains(i.lifecycle, part) })
}

// terminating reports whether its group is getting rid of it.
func (i *instance) terminating() bool { return strings.Contains(i.lifecycle, "Terminat") }

// warm reports whether it is in a warm pool, or on its way into one.
func (i *instance) warm() bool { return strings.HasPrefix(i.lifecycle, "Warmed:") }

// matching lists the instances that any of the rules match. Rules that differ
// only in their values share a listing, which the match then narrows.
func (f Fleet) matching(ctx context.Context, rules []*Rule) (map[string]*instance, error) {
	const perListing = 25
	alike := map[string][]*Rule{}
	for _, rule := range versions(rules) {
		shape := fmt.Sprintf("%s %q", rule.Match.Vpc, slices.Sorted(maps.Keys(rule.Match.Tags)))
		alike[shape] = append(alike[shape], rule)
	}
	instances := map[string]*instance{}
	for _, shape := range slices.Sorted(maps.Keys(alike)) {
		size := max(1, min(perListing, (cloud.MaxFilterValues-4)/max(1, len(alike[shape][0].Match.Tags))))
		for some := range slices.Chunk(alike[shape], size) {
			err := f.Clients.EachInstance(ctx, f.Region, filters(some), func(from types.Instance) {
				if i := newInstance(from); slices.ContainsFunc(some, func(r *Rule) bool { return r.Match.miss(i) == "" }) {
					instances[i.id] = i
				}
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return instances, nil
}

func filters(alike []*Rule) []types.Filter {
	filters := []types.Filter{cloud.Filter("instance-state-name", "pending", "running", "stopping", "stopped")}
	if vpc := alike[0].Match.Vpc; vpc != "" {
		filters = append(filters, cloud.Filter("vpc-id", vpc))
	}
	for _, key := range slices.Sorted(maps.Keys(alike[0].Match.Tags)) {
		filter := cloud.Filter("tag:" + key)
		for _, rule := range alike {
			filter.Values = append(filter.Values, cloud.Literal(rule.Match.Tags[key]))
		}
		// What EC2 would refuse is left to the match.
		if len(filters) < cloud.MaxFilters && !slices.ContainsFunc(filter.Values, func(value string) bool { return len(value) > cloud.MaxFilterLength }) {
			filters = append(filters, filter)
		}
	}
	return filters
}

// readInstances reads those of some instances that exist, with their lifecycle states.
func (f Fleet) readInstances(ctx context.Context, ids []string) (map[string]*instance, error) {
	found, err := f.Clients.Instances(ctx, f.Region, ids)
	if err != nil {
		return nil, err
	}
	instances := make(map[string]*instance, len(found))
	for id, from := range found {
		instances[id] = newInstance(from)
	}
	return instances, f.readLifecycles(ctx, instances, nil)
}

// readLifecycles adds what Auto Scaling says of the instances that may be in a group.
func (f Fleet) readLifecycles(ctx context.Context, instances map[string]*instance, hooked map[string]bool) error {
	var ids []string
	for id, i := range instances {
		if hooked[id] || i.tags[groupTag] != "" {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	members, err := f.Clients.GroupMembers(ctx, f.Region, ids)
	for _, member := range members {
		if i := instances[aws.ToString(member.InstanceId)]; i != nil {
			i.group, i.lifecycle = aws.ToString(member.AutoScalingGroupName), aws.ToString(member.LifecycleState)
		}
	}
	return err
}

// hook is one of a group's lifecycle hooks.
type hook struct {
	launching bool
	timeout   time.Duration
}

// heartbeat returns how often the hook is extended while it waits.
func (h hook) heartbeat() time.Duration { return h.timeout / 3 }

// hooks returns a group's hooks by name, or nil if there is no such group.
func (f Fleet) hooks(ctx context.Context, group string) (map[string]hook, error) {
	out, err := f.Clients.AutoScaling(f.Region).DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &group})
	if cloud.Is(err, "ValidationError") {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	hooks := map[string]hook{}
	for _, h := range out.LifecycleHooks {
		hooks[aws.ToString(h.LifecycleHookName)] = hook{
			launching: strings.HasSuffix(aws.ToString(h.LifecycleTransition), "_LAUNCHING"),
			timeout:   time.Duration(aws.ToInt32(h.HeartbeatTimeout)) * time.Second,
		}
	}
	return hooks, nil
}
