package proxy

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/belay-aws/belay/internal/sim/account"
)

// groups answers the Auto Scaling calls with which a user sets the scene.
type groups struct {
	region *region
	mu     sync.Mutex
	byName map[string]*group
}

type group struct {
	account.GroupSpec
	model *account.Region
}

func hookFrom(name, transition, result, metadata *string, timeout *int32) account.Hook {
	return account.Hook{
		Name: optional(name), Terminate: strings.HasSuffix(optional(transition), "TERMINATING"),
		Continue: optional(result) == "CONTINUE", Metadata: optional(metadata), Timeout: time.Duration(optional(timeout)) * time.Second,
	}
}

// define creates or changes a group, and launches nothing.
func (gs *groups) define(ctx context.Context, in *autoscaling.CreateAutoScalingGroupInput) *group {
	template := optional(cmp.Or(in.LaunchTemplate, optional(optional(in.MixedInstancesPolicy).LaunchTemplate).LaunchTemplateSpecification))
	spec := account.GroupSpec{
		Name: optional(in.AutoScalingGroupName), Balancers: slices.Concat(in.LoadBalancerNames, in.TargetGroupARNs),
		Instance: gs.region.fromTemplate(ctx, template.LaunchTemplateId, template.LaunchTemplateName, template.Version),
	}
	spec.Instance.Subnets = strings.FieldsFunc(optional(in.VPCZoneIdentifier), func(r rune) bool { return r == ',' || r == ' ' })
	if len(spec.Instance.Subnets) == 0 {
		spec.Instance.Subnets = []string{gs.region.defaultSubnet(ctx, "")}
	}
	for _, tag := range in.Tags {
		if tag.PropagateAtLaunch == nil || *tag.PropagateAtLaunch {
			spec.Instance.Tags[optional(tag.Key)] = optional(tag.Value)
		}
	}
	for _, h := range in.LifecycleHookSpecificationList {
		spec.Hooks = append(spec.Hooks, hookFrom(h.LifecycleHookName, h.LifecycleTransition, h.DefaultResult, h.NotificationMetadata, h.HeartbeatTimeout))
	}
	g := &group{spec, gs.region.model}
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if old := gs.byName[spec.Name]; old != nil {
		g.Hooks = mergeHooks(old.Hooks, g.Hooks...)
	}
	g.model.PutGroup(g.GroupSpec)
	gs.byName[spec.Name] = g
	return g
}

func mergeHooks(old []account.Hook, hooks ...account.Hook) []account.Hook {
	return append(slices.DeleteFunc(slices.Clone(old), func(h account.Hook) bool {
		return slices.ContainsFunc(hooks, func(other account.Hook) bool { return other.Name == h.Name })
	}), hooks...)
}

func (gs *groups) with(name *string, use func(*group)) error {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g := gs.byName[optional(name)]
	if g == nil {
		return refuse("ValidationError", "AutoScalingGroup name not found - AutoScalingGroup '%s' not found", optional(name))
	}
	use(g)
	return nil
}

// members lists those who are not on their way out, oldest first.
func (g *group) members() []string {
	return slices.DeleteFunc(g.model.GroupMembers(g.Name), func(id string) bool { return strings.HasPrefix(g.model.Lifecycle(id), "Terminat") })
}

// resize does nothing for a nil size.
func (g *group) resize(size *int32) {
	if size == nil {
		return
	}
	members := g.members()
	if surplus := len(members) - int(min(max(*size, 0), maxLaunch)); surplus > 0 {
		g.model.ScaleIn(g.Name, members[:surplus]...)
	} else {
		g.model.ScaleOut(g.Name, -surplus)
	}
}

func (gs *groups) CreateAutoScalingGroup(ctx context.Context, in *autoscaling.CreateAutoScalingGroupInput) (*autoscaling.CreateAutoScalingGroupOutput, error) {
	if gs.with(in.AutoScalingGroupName, func(*group) {}) == nil {
		return nil, &types.AlreadyExistsFault{Message: new("AutoScalingGroup by this name already exists")}
	}
	gs.define(ctx, in).resize(cmp.Or(in.DesiredCapacity, in.MinSize))
	return &autoscaling.CreateAutoScalingGroupOutput{}, nil
}

func (gs *groups) UpdateAutoScalingGroup(_ context.Context, in *autoscaling.UpdateAutoScalingGroupInput) (*autoscaling.UpdateAutoScalingGroupOutput, error) {
	return &autoscaling.UpdateAutoScalingGroupOutput{}, gs.with(in.AutoScalingGroupName, func(g *group) { g.resize(in.DesiredCapacity) })
}

func (gs *groups) SetDesiredCapacity(_ context.Context, in *autoscaling.SetDesiredCapacityInput) (*autoscaling.SetDesiredCapacityOutput, error) {
	return &autoscaling.SetDesiredCapacityOutput{}, gs.with(in.AutoScalingGroupName, func(g *group) { g.resize(in.DesiredCapacity) })
}

func (gs *groups) DeleteAutoScalingGroup(_ context.Context, in *autoscaling.DeleteAutoScalingGroupInput) (*autoscaling.DeleteAutoScalingGroupOutput, error) {
	return &autoscaling.DeleteAutoScalingGroupOutput{}, gs.with(in.AutoScalingGroupName, func(g *group) {
		g.model.DeleteGroup(g.Name)
		delete(gs.byName, g.Name)
	})
}

func (gs *groups) PutLifecycleHook(_ context.Context, in *autoscaling.PutLifecycleHookInput) (*autoscaling.PutLifecycleHookOutput, error) {
	return &autoscaling.PutLifecycleHookOutput{}, gs.with(in.AutoScalingGroupName, func(g *group) {
		g.Hooks = mergeHooks(g.Hooks, hookFrom(in.LifecycleHookName, in.LifecycleTransition, in.DefaultResult, in.NotificationMetadata, in.HeartbeatTimeout))
		g.model.PutGroup(g.GroupSpec)
	})
}

func (gs *groups) DeleteLifecycleHook(_ context.Context, in *autoscaling.DeleteLifecycleHookInput) (*autoscaling.DeleteLifecycleHookOutput, error) {
	return &autoscaling.DeleteLifecycleHookOutput{}, gs.with(in.AutoScalingGroupName, func(g *group) {
		g.Hooks = slices.DeleteFunc(slices.Clone(g.Hooks), func(h account.Hook) bool { return h.Name == optional(in.LifecycleHookName) })
		g.model.PutGroup(g.GroupSpec)
	})
}

func (gs *groups) TerminateInstanceInAutoScalingGroup(ctx context.Context, in *autoscaling.TerminateInstanceInAutoScalingGroupInput) (*autoscaling.TerminateInstanceInAutoScalingGroupOutput, error) {
	id := optional(in.InstanceId)
	found := must(gs.region.model.Direct().AutoScaling.DescribeAutoScalingInstances(ctx, &autoscaling.DescribeAutoScalingInstancesInput{InstanceIds: []string{id}})).AutoScalingInstances
	if len(found) == 0 {
		return nil, refuse("ValidationError", "Instance Id not found - No managed instance found for instance ID: %s", id)
	}
	return &autoscaling.TerminateInstanceInAutoScalingGroupOutput{}, gs.with(found[0].AutoScalingGroupName, func(g *group) {
		g.model.ScaleIn(g.Name, id)
		if !optional(in.ShouldDecrementDesiredCapacity) {
			g.model.ScaleOut(g.Name, 1)
		}
	})
}
