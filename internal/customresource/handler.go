// Package customresource turns CloudFormation's requests into the engine's.
package customresource

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/engine"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/resolve"
	"github.com/belay-aws/belay/internal/spec"
)

// answerTime is kept back from the function's time, to answer in.
const answerTime = 12 * time.Second

// clockSkew is more than two of AWS's clocks could differ by.
const clockSkew = time.Minute

// Handler serves every custom resource type.
type Handler struct {
	Engine       *engine.Engine
	Resolver     resolve.Resolver
	Capabilities []link.Capability
	// Builders are by resource type.
	Builders map[string]Builder
	// Undoers are for the types whose links cannot all be removed at once. Their
	// stages, of temporary claims, come first in a Delete that restores.
	Undoers map[string]Builder
}

// Handle stores a request, or refuses it. The answer comes from whoever finishes it.
func (h *Handler) Handle(ctx context.Context, raw json.RawMessage) error {
	home, _ := arn.Parse(h.Engine.StateMachine) // It has the provider's partition, Region and account.
	e := parseEvent(raw, home)
	if !h.Engine.Reply.Allowed(e.ResponseURL) {
		return errors.New("the request cannot be answered, so it was ignored: its ResponseURL is missing or is not CloudFormation's")
	}
	if e.malformed != nil {
		return h.answer(ctx, e, e.malformed)
	}
	work, cancel := cloud.Reserve(ctx, answerTime)
	defer cancel()
	if e.ResourceType == TypeCapabilities && e.RequestType == cfn.RequestDelete {
		return h.answer(ctx, e, nil) // the provider is going, and its table's permissions may be too
	}
	issued, _ := e.issued()
	t := newTiming(issued, e.common())
	var request ledger.Request
	refusal := cloud.Retry(work, min(time.Until(cloud.End(work))/2, time.Until(t.limit)), func() (err error) {
		request, err = h.prepare(work, e, t)
		return err
	})
	attempt := attempt{Handler: h, event: e, raw: raw, limit: t.limit}
	if unheeded, ok := errors.AsType[unheeded](refusal); ok {
		return attempt.dismiss(ctx, work, unheeded.failure)
	}
	request.ID, request.Action, request.Waiters = e.RequestID, string(e.RequestType), []link.Waiter{e.waiter()}
	if refusal != nil && cloud.Explain(refusal).Excused {
		refusal = cloud.Explain(refusal).Within(link.OwnerName(e.owner()))
	}
	if again, err := attempt.again(ctx, refusal); again {
		// The attempts that are left may all die, and the sweep must then answer.
		_, _ = h.Engine.Ledger.Update(work, e.owner(), func(o *ledger.Owner) {
			o.Park(request, cloud.Explain(refusal).Reason, attempt.parkUntil(refusal))
		})
		return err
	}
	unstored := cloud.Retry(work, time.Minute, func() error {
		return h.Engine.Submit(work, []string{e.owner()}, func(o *ledger.Owner) { e.admit(o, request, issued, refusal) })
	})
	if again, err := attempt.again(ctx, unstored); again || unstored == nil {
		return err
	}
	return h.answer(ctx, e, fmt.Errorf("the request could not be stored: %s. Run belay doctor, then deploy again", cloud.Explain(unstored).Reason))
}

// admit gives an owner its request, once, and only if it is the newest.
func (e event) admit(o *ledger.Owner, request ledger.Request, issued time.Time, refusal error) {
	now := time.Now()
	superseded := fmt.Sprintf("a later %s request took its place", request.Action)
	late := issued.Before(o.Issued) && o.Issued.Before(now.Add(clockSkew)) // Format 1 stored dates in the future too.
	switch {
	case o.Knows(request.ID):
	case refusal == nil && e.repeatsDelete(o, late):
		e.shareDelete(o, request, late)
	case late:
		o.Refuse(request, "it arrived after a later request for the same resource, and changed nothing", now)
	case refusal != nil:
		o.Issued = issued
		e.note(o, false)
		o.Cancel(superseded, now)
		o.Refuse(request, cloud.Explain(refusal).Reason, now)
	default:
		o.Issued = issued
		e.note(o, !request.Revert)
		o.Begin(request, superseded, now)
	}
}

// prepare works a request out. It only reads, so a refusal changes nothing.
func (h *Handler) prepare(ctx context.Context, e event, t timing) (request ledger.Request, err error) {
	defer func() { // or the stack would wait an hour to hear of it
		if cause := recover(); cause != nil {
			caught := cloud.NewPanic(cause)
			h.Engine.Log.ErrorContext(ctx, "a request caused a panic", "stack", caught.Stack)
			err = link.Fail("Belay has a fault (%v), and changed nothing: please report it with the function's log", caught.Cause)
		}
	}()
	if e.ResourceType == TypeCapabilities {
		return request, h.guard(ctx, e)
	}
	job := &Job{Resolver: h.Resolver, Engine: h.Engine, StackID: e.StackID, issued: t.issued, limit: t.limit}
	var resource spec.Resource
	if e.RequestType != cfn.RequestDelete {
		if resource, err = h.Parse(e.ResourceType, e.ResourceProperties); err != nil {
			return request, err
		}
	}
	var status stackStatus
	err = cloud.Each([]func() (err error){
		func() (err error) { job.Owner, err = h.Engine.Ledger.Owner(ctx, e.owner()); return err },
		func() (err error) { status, err = h.statusFor(ctx, e); return err },
	}, func(read func() error) error { return read() })
	if err != nil || job.Owner.Knows(e.RequestID) {
		return request, err
	}
	if status, err = h.heed(ctx, e, job.Owner, status); err != nil {
		return request, err
	}
	job.Rollback = status.rollingBack() && !e.goesForward(job.Owner)
	if resource == nil {
		request, err = h.undoing(ctx, job, e)
	} else {
		request, err = h.Request(ctx, job, e.ResourceType, resource, e.ResourceProperties)
	}
	if err != nil {
		return request, err
	}
	request.Revert = e.RequestType == cfn.RequestUpdate && !job.Rollback
	t.perLaunch = e.ResourceType == spec.TypeLaunchRule
	return request, t.schedule(ctx, job, &request)
}

// undoing is a deletion, after whatever stages its type and valid properties call for.
func (h *Handler) undoing(ctx context.Context, job *Job, e event) (ledger.Request, error) {
	request := deletion(e, job.Owner)
	undo, staged := h.Undoers[e.ResourceType]
	if resource, invalid := spec.Parse(e.ResourceType, e.ResourceProperties); staged && invalid == nil && len(request.Keep) == 0 {
		first, err := h.request(ctx, job, undo, e.ResourceType, resource, e.ResourceProperties)
		request.Stages = first.Stages
		return request, err
	}
	return request, nil
}

// deletion goes by the ledger alone, so it undoes recorded work and no more,
// whatever the properties say.
func deletion(e event, owner *ledger.Owner) (request ledger.Request) {
	onDelete := spec.ParseCommon(e.ResourceProperties).OnDelete
	if onDelete == spec.DeleteKeep || onDelete == "" && e.ResourceType == spec.TypeAntiAffinity {
		request.Keep, request.Forgive = []string{""}, true
		request.Departures = ledger.WithCause(owner.Departures, link.Kept)
	}
	request.Data = owner.Data()
	return request
}

// answer replies without the ledger, to a request that is not stored.
func (h *Handler) answer(ctx context.Context, e event, failure error) error {
	verdict := link.Verdict{OK: failure == nil}
	if failure != nil {
		verdict.Reason = failure.Error()
	}
	return cloud.Retry(ctx, time.Minute, func() error { return h.Engine.Reply.Send(ctx, e.waiter(), verdict) })
}
