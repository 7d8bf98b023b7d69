package sim

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// Signal is one SignalResource call.
type Signal struct {
	At                         time.Time
	Stack, LogicalID, UniqueID string
	Success                    bool
	// Err is CloudFormation's refusal, if any.
	Err error
}

// Signals returns every signal so far, the refused ones too.
func (w *World) Signals() []Signal {
	return locked(w, func() []Signal { return slices.Clone(w.signals) })
}

// signals is what a resource has received while it waits.
type signals struct {
	results map[string]bool
	arrived chan struct{}
}

// listen lets a resource take signals until stop is called.
func (s *Stack) listen(logicalID string) (inbox *signals, stop func()) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	s.signals[logicalID] = &signals{results: map[string]bool{}, arrived: make(chan struct{}, 1)}
	return s.signals[logicalID], func() {
		s.w.mu.Lock()
		defer s.w.mu.Unlock()
		delete(s.signals, logicalID)
	}
}

// awaitSignals waits for count signals from the ids that expected accepts, and
// returns how many of them were successes. It stops once more than tolerated
// have failed.
func (s *Stack) awaitSignals(ctx context.Context, inbox *signals, expected func(id string) bool, count, tolerated int) (successes int, failed []string) {
	for {
		successes, failed = 0, nil
		s.w.mu.Lock()
		for id, success := range inbox.results {
			if expected(id) && success {
				successes++
			} else if expected(id) {
				failed = append(failed, id)
			}
		}
		s.w.mu.Unlock()
		slices.Sort(failed)
		if successes+len(failed) >= count || len(failed) > tolerated {
			return successes, failed
		}
		select {
		case <-inbox.arrived:
		case <-ctx.Done():
			return successes, failed
		}
	}
}

type cfnClient struct {
	w      *World
	region string
}

func invalid(format string, args ...any) error {
	return APIError(http.StatusBadRequest, "ValidationError", fmt.Sprintf(format, args...))
}

// find knows a deleted stack only by its id.
func (c cfnClient) find(nameOrID string) (*incarnation, error) {
	stack := c.w.stackByID[nameOrID]
	for _, s := range c.w.stacks {
		named := s.Name == nameOrID || s.alias == nameOrID && s.alias != ""
		if named && s.status != "" && s.status != "DELETE_COMPLETE" {
			stack = s.incarnation
		}
	}
	if stack == nil || c.region != c.w.Region {
		return nil, invalid("Stack with id %s does not exist", nameOrID)
	}
	return stack, nil
}

// readStack makes a call that reads one stack, and fails it if there is no such stack.
func (c cfnClient) readStack(ctx context.Context, action string, in any, nameOrID *string, read func(*incarnation) error) error {
	return c.w.call(ctx, Call{Service: CloudFormation, Action: action, Region: c.region, Input: in}, c.w.latency.API, func() error {
		c.w.mu.Lock()
		defer c.w.mu.Unlock()
		stack, err := c.find(aws.ToString(nameOrID))
		if err != nil {
			return err
		}
		return read(stack)
	})
}

func (c cfnClient) DescribeStacks(ctx context.Context, in *cloudformation.DescribeStacksInput, _ ...func(*cloudformation.Options)) (*cloudformation.DescribeStacksOutput, error) {
	var out cloudformation.DescribeStacksOutput
	err := c.readStack(ctx, "DescribeStacks", in, in.StackName, func(stack *incarnation) error {
		out.Stacks = []types.Stack{{StackId: &stack.id, StackName: &stack.name, StackStatus: types.StackStatus(stack.status), CreationTime: &stack.created}}
		return nil
	})
	return unless(err, &out)
}

func (c cfnClient) SignalResource(ctx context.Context, in *cloudformation.SignalResourceInput, _ ...func(*cloudformation.Options)) (*cloudformation.SignalResourceOutput, error) {
	err := c.w.call(ctx, Call{Service: CloudFormation, Action: "SignalResource", Region: c.region, Write: true, Input: in}, c.w.latency.API, func() error {
		c.w.mu.Lock()
		defer c.w.mu.Unlock()
		signal := Signal{
			At: time.Now(), Stack: aws.ToString(in.StackName), LogicalID: aws.ToString(in.LogicalResourceId),
			UniqueID: aws.ToString(in.UniqueId), Success: in.Status == types.ResourceSignalStatusSuccess,
		}
		signal.Err = c.signal(signal)
		c.w.signals = append(c.w.signals, signal)
		return signal.Err
	})
	return unless(err, &cloudformation.SignalResourceOutput{})
}

func (c cfnClient) signal(signal Signal) error {
	const maxUniqueID = 64
	stack, err := c.find(signal.Stack)
	if err != nil {
		return err
	}
	s := c.w.stacks[stack.name]
	inbox := s.signals[signal.LogicalID]
	switch {
	case signal.UniqueID == "" || len(signal.UniqueID) > maxUniqueID:
		return invalid("UniqueId must have from 1 to %d characters", maxUniqueID)
	case inbox == nil || s.incarnation != stack:
		return invalid("Stack %s is in %s state and cannot be signaled", stack.id, stack.status)
	}
	if _, repeated := inbox.results[signal.UniqueID]; repeated {
		return invalid("Signal with ID %s for resource %s already exists.", signal.UniqueID, signal.LogicalID)
	}
	inbox.results[signal.UniqueID] = signal.Success
	select {
	case inbox.arrived <- struct{}{}:
	default:
	}
	return nil
}
