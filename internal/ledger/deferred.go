package ledger

import (
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/link"
)

// Only a stack knows how long it waits for a signal. So a launch that is merely
// slow sends no failure, and the retry that works sends the success.

// longestPause is the longest that a rolling update waits for a signal.
const longestPause = time.Hour

// WaitingStack returns the stack, if any, that decides how long a launch's hook may wait.
// A hook cannot be deferred as a signal can, so its launch is extended instead.
func (r *Request) WaitingStack() string {
	if !r.Making() || !r.Patient || len(r.Hooks()) == 0 || r.MakeBy.Sub(r.Began) > longestPause {
		return ""
	}
	for _, w := range r.Waiters {
		if w.Signal != nil && w.Signal.Patient {
			return w.Signal.Stack
		}
	}
	return ""
}

// Extend gives a launch that a stack waits for until at least some time.
func (o *Owner) Extend(until time.Time) {
	if r := o.Request; r.WaitingStack() != "" && until.After(r.MakeBy) {
		r.postpone(until.Sub(r.MakeBy))
	}
}

// deferSignals takes the patient signals out of a launch that has run out of time.
func (o *Owner) deferSignals() {
	r := o.Request
	r.Waiters = slices.DeleteFunc(r.Waiters, func(w link.Waiter) bool {
		patient := w.Signal != nil && w.Signal.Patient
		if patient {
			o.Deferred = []link.Waiter{w}
		}
		return patient
	})
}

// resumeSignals gives the deferred signals to a request that is ending, if nothing stands in their way any more.
func (o *Owner) resumeSignals() {
	r := o.Request
	for group := range o.Failing {
		if !slices.Contains(r.Continue, group) {
			return
		}
	}
	r.Waiters, o.Deferred = append(r.Waiters, o.Deferred...), nil
}

// FailDeferred sends the deferred signals as failures, since the instance will not be ready.
func (o *Owner) FailDeferred(reason string, now time.Time) {
	for _, w := range o.Deferred {
		o.Outbox = append(o.Outbox, Answer{To: w, Verdict: link.Verdict{Reason: reason}, At: now})
	}
	o.Deferred = nil
}

// RetractSignal takes back a success signal that has yet to be delivered, and reports whether there was one.
func (o *Owner) RetractSignal() bool {
	unsent := len(o.Outbox)
	o.Outbox = slices.DeleteFunc(o.Outbox, func(answer Answer) bool { return answer.To.Signal != nil && answer.OK })
	return len(o.Outbox) < unsent
}

// stackMayWait reports whether a stack is likely still to be waiting for a deferred signal.
func (o *Owner) stackMayWait(now time.Time) bool {
	for _, failure := range o.Failing {
		if len(o.Deferred) > 0 && now.Sub(failure.Since) < longestPause {
			return true
		}
	}
	return false
}
