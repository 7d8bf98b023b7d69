package customresource

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
)

// A request is not signed, and may be about a Create that a later one has taken the
// place of. This file asks the request's stack whether it is to be acted on.

// createdNote is the note on a resource's owner that has the physical id of its last Create.
const createdNote = "created"

// statusLag is for how long a stack that reads as idle is read again. It fits in one invocation.
const statusLag = 24 * time.Second

// stackStatus is a stack's status, or "" if it is not known.
type stackStatus string

// unreadable stands for the status of a stack that Belay is not allowed to read.
const unreadable stackStatus = "unreadable"

var errUnreadable = errors.New("the provider may not read the stack, so nothing was changed: let its roles call cloudformation:DescribeStacks and DescribeStackResource")

func (s stackStatus) rollingBack() bool { return strings.Contains(string(s), "ROLLBACK") }

// undoing reports whether the stack is rolling back or being deleted, and so creates nothing anew.
func (s stackStatus) undoing() bool { return s.rollingBack() || strings.HasPrefix(string(s), "DELETE") }

// idle reports whether the stack is known to be waiting for no answer.
func (s stackStatus) idle() bool { return s != "" && !strings.HasSuffix(string(s), "_IN_PROGRESS") }

// statusFor reads the status of a request's stack. Most Creates have no use for it.
func (h *Handler) statusFor(ctx context.Context, e event) (stackStatus, error) {
	if e.RequestType == cfn.RequestCreate {
		return "", nil
	}
	return h.status(ctx, e.StackID)
}

func (h *Handler) status(ctx context.Context, stackID string) (stackStatus, error) {
	status, err := h.Engine.Clients.StackStatus(ctx, h.Resolver.Region, stackID)
	if cloud.Denied(err) {
		return unreadable, nil
	}
	if err != nil {
		return "", fmt.Errorf("read the stack's status: %w", err)
	}
	return stackStatus(status), nil
}

// resource reads a request's resource as its stack has it. It is zero if the stack has none.
func (h *Handler) resource(ctx context.Context, e event) (types.StackResourceDetail, error) {
	in := &cloudformation.DescribeStackResourceInput{StackName: &e.StackID, LogicalResourceId: &e.LogicalResourceID}
	out, err := h.Engine.Clients.CloudFormation(h.Resolver.Region).DescribeStackResource(ctx, in)
	switch {
	case cloud.Is(err, "ValidationError") || err == nil && out.StackResourceDetail == nil:
		return types.StackResourceDetail{}, nil
	case cloud.Denied(err):
		return types.StackResourceDetail{}, unheeded{errUnreadable}
	case err != nil:
		return types.StackResourceDetail{}, fmt.Errorf("read the stack's resource: %w", err)
	}
	return *out.StackResourceDetail, nil
}

// unheeded is the error of a request that is answered without being acted on.
type unheeded struct {
	// failure is nil if the answer is SUCCESS.
	failure error
}

func (unheeded) Error() string { return "the request is not acted on" }

// Unwrap makes it final, so that it is not tried again.
func (u unheeded) Unwrap() error { return link.Fail("%s", u.Error()) }

// heed returns unheeded for a request that is to change nothing, and otherwise its stack's status.
func (h *Handler) heed(ctx context.Context, e event, o *ledger.Owner, status stackStatus) (stackStatus, error) {
	createdAgain := e.RequestType == cfn.RequestCreate && o.Notes[createdNote] != ""
	changes := e.RequestType == cfn.RequestUpdate || createdAgain
	if len(o.Held) == 0 && o.Request == nil && !changes {
		return status, nil // There is nothing to lose.
	}
	if status == unreadable {
		return status, unheeded{errUnreadable}
	}
	if superseded, err := h.superseded(ctx, e, o, status); err != nil {
		return status, err
	} else if superseded {
		return status, unheeded{}
	}
	if status.idle() || e.RequestType == cfn.RequestCreate {
		return h.awaitOperation(ctx, e)
	}
	return status, nil
}

// superseded reports whether a Delete is for an earlier Create than the resource's
// last. With rollback off, CloudFormation sends one for a Create that has failed.
func (h *Handler) superseded(ctx context.Context, e event, o *ledger.Owner, status stackStatus) (bool, error) {
	created := o.Notes[createdNote]
	switch {
	case e.RequestType != cfn.RequestDelete || created == "" || created == e.PhysicalResourceID:
		return false, nil
	case strings.HasPrefix(e.PhysicalResourceID, e.idPrefix()):
		return true, nil
	}
	// CloudFormation has made the id up, for a Create whose answer it did not wait for.
	resource, err := h.resource(ctx, e)
	reported := aws.ToString(resource.PhysicalResourceId)
	otherTerms := digest(e.ResourceProperties) != o.Notes[askedNote]
	standsForAnother := reported != "" && reported != e.PhysicalResourceID && (otherTerms || !givenUp(resource))
	createdAgain := resource.ResourceStatus == types.ResourceStatusCreateInProgress && !status.undoing()
	return reported == created || standsForAnother || createdAgain, err
}

// givenUp reports whether a stack no longer has a resource, or is deleting it.
func givenUp(resource types.StackResourceDetail) bool {
	return resource.ResourceStatus == "" || strings.HasPrefix(string(resource.ResourceStatus), "DELETE")
}

// awaitOperation refuses a request whose stack is idle and still has the resource.
// It reads for a little while, in case the status lags.
func (h *Handler) awaitOperation(ctx context.Context, e event) (status stackStatus, err error) {
	idle := link.Doubt("the stack is idle")
	err = cloud.Retry(ctx, statusLag, func() error {
		if status, err = h.status(ctx, e.StackID); err != nil || !status.idle() {
			return err
		}
		resource, err := h.resource(ctx, e)
		if err != nil || givenUp(resource) && e.RequestType == cfn.RequestDelete { // What is to go should go, even if nobody waits any more.
			return err
		}
		return idle
	})
	if errors.Is(err, idle) {
		err = unheeded{fmt.Errorf("the stack is %s and is not waiting for this request, so nothing was changed: change the resource through its stack", status)}
	}
	return status, err
}

// dismiss answers a request that is not acted on. A failure is stored, so that
// a copy of the request gets no other verdict once its stack is busy again.
func (a attempt) dismiss(ctx, work context.Context, failure error) error {
	answered := false
	refuse := func(o *ledger.Owner) {
		answered = o.Knows(a.RequestID) || failure != nil
		o.Unpark(a.RequestID)
		if failure != nil && !o.Knows(a.RequestID) {
			o.Refuse(ledger.Request{ID: a.RequestID, Action: string(a.RequestType), Waiters: []link.Waiter{a.waiter()}}, failure.Error(), time.Now())
		}
	}
	unstored := cloud.Retry(work, time.Minute, func() error { return a.Engine.Submit(work, []string{a.owner()}, refuse) })
	if again, err := a.again(ctx, unstored); again || unstored == nil && answered {
		return err
	}
	return a.answer(ctx, a.event, failure)
}
