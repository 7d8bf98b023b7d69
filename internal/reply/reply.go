// Package reply sends verdicts to whoever waits for them, and publishes
// failures, warnings, drift and lost capacity.
package reply

import (
	"context"
	"log/slog"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
)

// Sender makes one attempt at each answer; its caller retries.
type Sender struct {
	Clients   *cloud.Clients
	Transport http.RoundTripper
	Log       *slog.Logger
	// Region is the provider's: stacks and groups in others never reach it.
	Region string
	// Endpoint is the local emulator's URL, if the provider runs on one.
	Endpoint string
}

// Send gives a waiter its verdict.
func (s *Sender) Send(ctx context.Context, to link.Waiter, verdict link.Verdict) error {
	switch {
	case to.Stack != nil:
		return s.respond(ctx, to.Stack, verdict)
	case to.Hook != nil:
		return s.complete(ctx, to.Hook, verdict.OK)
	case to.Signal != nil:
		return s.signal(ctx, to.Signal, verdict.OK)
	case to.Notice != nil && verdict.OK:
		return s.warning(ctx, *to.Notice, verdict.Warnings)
	case to.Notice != nil:
		return s.failure(ctx, *to.Notice, verdict.Reason)
	}
	return link.Fail("waiter %s is of no known sort", to.Key)
}

func (s *Sender) complete(ctx context.Context, hook *link.Hook, ok bool) error {
	// An instance meets its launch hook again when it leaves a warm pool, and a
	// repeat of the first answer must not pass for the second.
	if strings.HasPrefix(hook.State, "Warmed:") {
		members, err := s.Clients.GroupMembers(ctx, s.Region, []string{hook.Instance})
		if err != nil || len(members) > 0 && cloud.Joining(aws.ToString(members[0].LifecycleState)) {
			return err
		}
	}
	result := "ABANDON"
	if ok {
		result = "CONTINUE"
	}
	_, err := s.Clients.AutoScaling(s.Region).CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: &hook.Group, LifecycleHookName: &hook.Name, InstanceId: &hook.Instance, LifecycleActionResult: &result,
	})
	return unlessOver(err)
}

// Heartbeat extends a lifecycle action.
func (s *Sender) Heartbeat(ctx context.Context, hook *link.Hook) error {
	return unlessOver(s.heartbeat(ctx, hook))
}

// IsWaiting reports whether a lifecycle action is known to be under way. No read
// says which hook an instance waits on, but only that one takes a heartbeat.
func (s *Sender) IsWaiting(ctx context.Context, hook *link.Hook) (bool, error) {
	err := s.heartbeat(ctx, hook)
	return err == nil, unlessOver(err)
}

func (s *Sender) heartbeat(ctx context.Context, hook *link.Hook) error {
	_, err := s.Clients.AutoScaling(s.Region).RecordLifecycleActionHeartbeat(ctx, &autoscaling.RecordLifecycleActionHeartbeatInput{
		AutoScalingGroupName: &hook.Group, LifecycleHookName: &hook.Name, InstanceId: &hook.Instance,
	})
	return err
}

func (s *Sender) signal(ctx context.Context, signal *link.Signal, ok bool) error {
	status := types.ResourceSignalStatusFailure
	if ok {
		status = types.ResourceSignalStatusSuccess
	}
	_, err := s.Clients.CloudFormation(s.Region).SignalResource(ctx, &cfn.SignalResourceInput{
		StackName: &signal.Stack, LogicalResourceId: &signal.LogicalID, UniqueId: aws.String(signal.Instance), Status: status,
	})
	return unlessOver(err)
}

// unlessOver drops the error for a hook that has ended, and for a stack that
// wants no signal, as on any scale-out. Neither has a code of its own.
func unlessOver(err error) error {
	if cloud.Is(err, "ValidationError") {
		return nil
	}
	return err
}
