package customresource

import (
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
)

// This file has a Delete that comes while another is under way.

// repeatsDelete reports whether a Delete asks for what is under way or is so already.
// With rollback off, a stack sends one for each Create.
func (e event) repeatsDelete(o *ledger.Owner, late bool) bool {
	switch {
	case e.RequestType != cfn.RequestDelete:
		return false
	case o.Request != nil:
		return o.Request.Action == string(cfn.RequestDelete)
	}
	return late && len(o.Held) == 0
}

// shareDelete has two Deletes get one answer. The terms are the newer one's, unless only the older is for the last Create.
func (e event) shareDelete(o *ledger.Owner, request ledger.Request, late bool) {
	running, created := o.Request, o.Notes[createdNote]
	forLastCreate := func(w link.Waiter) bool { return w.Stack != nil && w.Stack.PhysicalID == created }
	if running != nil && (late || created != e.PhysicalResourceID && slices.ContainsFunc(running.Waiters, forLastCreate)) {
		running.Waiters = withWaiters(running.Waiters, request.Waiters)
		return
	}
	if running != nil {
		request.Waiters = withWaiters(request.Waiters, running.Waiters)
		request.Warnings = running.Warnings
	}
	if !late {
		o.Issued, _ = e.issued()
	}
	e.note(o, !request.Revert)
	o.Begin(request, "a later Delete request took its place", time.Now())
}

func withWaiters(waiters, more []link.Waiter) []link.Waiter {
	waiters = slices.Clone(waiters)
	for _, next := range more {
		if !slices.ContainsFunc(waiters, next.Same) {
			waiters = append(waiters, next)
		}
	}
	return waiters
}
