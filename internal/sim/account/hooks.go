package account

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Hook is a lifecycle hook.
type Hook struct {
	Name      string
	Terminate bool          // otherwise it is a launch hook
	Timeout   time.Duration // without a heartbeat; default an hour
	Continue  bool          // the default result; otherwise ABANDON
	Metadata  string
}

func (h Hook) timeout() time.Duration { return cmp.Or(h.Timeout, time.Hour) }
func (h Hook) limit() time.Duration   { return min(48*time.Hour, 100*h.timeout()) }
func (h Hook) result() string         { return pick(h.Continue, "CONTINUE", "ABANDON") }

func (h Hook) transition() string {
	return pick(h.Terminate, "autoscaling:EC2_INSTANCE_TERMINATING", "autoscaling:EC2_INSTANCE_LAUNCHING")
}

// hookWait is a member's pause for all the hooks of one transition.
type hookWait struct {
	open []*hookAction
	then func(proceed bool)
}

type hookAction struct {
	Hook
	member          *groupMember
	token           string
	began, deadline time.Time
}

func (m *groupMember) await(terminate bool, stage, origin, destination string, then func(proceed bool)) {
	r, hooks := m.r, without(m.Hooks, func(h Hook) bool { return h.Terminate != terminate })
	if len(hooks) == 0 || r.a.cause.past {
		then(true)
		return
	}
	m.become(stage + ":Wait")
	m.wait = &hookWait{then: func(proceed bool) {
		if proceed || terminate {
			m.become(stage + ":Proceed")
		}
		then(proceed)
	}}
	for _, hook := range hooks {
		action := &hookAction{Hook: hook, member: m, token: r.uuid(), began: r.a.now}
		m.wait.open, r.hookTokens[action.token] = append(m.wait.open, action), action
		action.note("", "waiting")
		action.extend()
		detail := object{
			"LifecycleActionToken": action.token, "AutoScalingGroupName": m.Name, "LifecycleHookName": hook.Name,
			"EC2InstanceId": m.id, "LifecycleTransition": hook.transition(), "Origin": origin, "Destination": destination,
		}
		if hook.Metadata != "" {
			detail["NotificationMetadata"] = hook.Metadata
		}
		r.emit("aws.autoscaling", "EC2 Instance-"+pick(terminate, "terminate", "launch")+" Lifecycle Action", detail, m.arn)
	}
}

func (h *hookAction) note(old, value string) {
	h.member.r.note(KindHook, h.member.Name+"/"+h.Name, h.member.id, old, value)
}

func (h *hookAction) extend() {
	r := h.member.r
	left := min(h.timeout(), h.began.Add(h.limit()).Sub(r.a.now))
	h.deadline = r.a.now.Add(left)
	r.a.after(left, func() {
		if r.hookTokens[h.token] != nil && !r.a.now.Before(h.deadline) {
			r.a.cause = cause{actor: AutoScaling, action: "HookTimeout"}
			h.complete(h.result())
		}
	})
}

func (h *hookAction) close(result string) {
	delete(h.member.r.hookTokens, h.token)
	h.member.wait.open = without(h.member.wait.open, func(other *hookAction) bool { return other == h })
	h.note("waiting", result)
}

func (h *hookAction) complete(result string) {
	m, wait := h.member, h.member.wait
	h.close(result)
	if result == "ABANDON" || len(wait.open) == 0 {
		m.r.a.as(AutoScaling, func() {
			m.dropHooks()
			wait.then(result == "CONTINUE")
		})
	}
}

func (m *groupMember) dropHooks() {
	for _, action := range orZero(m.wait).open {
		action.close("skipped")
	}
	m.wait = nil
}

func (r *Region) hookAction(group, hook, instance, token *string) (*hookAction, error) {
	if _, err := r.group(aws.ToString(group)); err != nil {
		return nil, err
	}
	open, by := orZero(orZero(r.lifecycles.get(aws.ToString(instance))).wait).open, "instance ID "+aws.ToString(instance)
	if token != nil {
		open, by = []*hookAction{r.hookTokens[*token]}, "token "+*token
	}
	for _, action := range open {
		if action != nil && action.member.Name == *group && action.Name == aws.ToString(hook) {
			return action, nil
		}
	}
	return nil, refuse("ValidationError", "No active Lifecycle Action found with %s", by)
}

func (c scalingClient) CompleteLifecycleAction(ctx context.Context, in *autoscaling.CompleteLifecycleActionInput, _ ...func(*autoscaling.Options)) (*autoscaling.CompleteLifecycleActionOutput, error) {
	return change[autoscaling.CompleteLifecycleActionOutput](ctx, c.client, "CompleteLifecycleAction", in, func() error {
		result := aws.ToString(in.LifecycleActionResult)
		if result != "CONTINUE" && result != "ABANDON" {
			return refuse("ValidationError", "Valid values for LifecycleActionResult are: [CONTINUE, ABANDON]")
		}
		action, err := c.hookAction(in.AutoScalingGroupName, in.LifecycleHookName, in.InstanceId, in.LifecycleActionToken)
		if err == nil {
			action.complete(result)
		}
		return err
	})
}

func (c scalingClient) RecordLifecycleActionHeartbeat(ctx context.Context, in *autoscaling.RecordLifecycleActionHeartbeatInput, _ ...func(*autoscaling.Options)) (*autoscaling.RecordLifecycleActionHeartbeatOutput, error) {
	return change[autoscaling.RecordLifecycleActionHeartbeatOutput](ctx, c.client, "RecordLifecycleActionHeartbeat", in, func() error {
		action, err := c.hookAction(in.AutoScalingGroupName, in.LifecycleHookName, in.InstanceId, in.LifecycleActionToken)
		if err == nil {
			action.extend()
		}
		return err
	})
}

func (c scalingClient) DescribeLifecycleHooks(ctx context.Context, in *autoscaling.DescribeLifecycleHooksInput, _ ...func(*autoscaling.Options)) (*autoscaling.DescribeLifecycleHooksOutput, error) {
	return serve(ctx, c.client, "DescribeLifecycleHooks", in, func() (*autoscaling.DescribeLifecycleHooksOutput, error) {
		g, err := c.group(aws.ToString(in.AutoScalingGroupName))
		hooks := without(orZero(g).Hooks, func(h Hook) bool {
			return len(in.LifecycleHookNames) > 0 && !slices.Contains(in.LifecycleHookNames, h.Name)
		})
		return &autoscaling.DescribeLifecycleHooksOutput{LifecycleHooks: mapped(hooks, func(h Hook) types.LifecycleHook {
			return types.LifecycleHook{
				AutoScalingGroupName: new(g.Name), LifecycleHookName: &h.Name, LifecycleTransition: new(h.transition()), DefaultResult: new(h.result()),
				HeartbeatTimeout: new(int32(h.timeout().Seconds())), GlobalTimeout: new(int32(h.limit().Seconds())),
				NotificationMetadata: pick(h.Metadata == "", nil, &h.Metadata),
			}
		})}, err
	})
}
