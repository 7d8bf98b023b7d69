package ledger

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// This file has what becomes of a request that does not succeed.

// fail ends the request, withdraws its new claims and keeps the earlier ones.
func (o *Owner) fail(reason string, now time.Time) {
	r := o.Request
	o.record(r, link.Verdict{Reason: reason}, now)
	o.announce(r.ID, link.Verdict{Reason: reason}, now)
	o.abandon()
	o.Request = nil
	switch {
	case r.Making():
		o.step(o.Loose, now)
	case r.Earlier != nil:
		o.Begin(r.reversal(o.Data(), now), "", now)
	}
}

// failRelease ends a request whose old links could not be removed. The removal goes on.
func (o *Owner) failRelease(failures map[string][]string, now time.Time) {
	r := o.Request
	if !r.Forgive {
		r.noteFailures(failures)
		o.fail(r.reason(), now)
		return
	}
	for _, group := range slices.Sorted(maps.Keys(failures)) {
		r.Warnings = append(r.Warnings, link.Summarize(failures[group], "; "))
	}
	o.finish(now)
}

// abandon lets go of the new claims of a request that will not commit. An update's
// are undone as a rollback would undo them, and a launch keeps what it has achieved.
func (o *Owner) abandon() {
	r := o.Request
	if !r.Making() {
		return
	}
	o.loosen(r.exposed())
	switch {
	case o.converges():
		o.holdProgress()
	case r.Action == revert: // It has only the earlier claims, and the next request is to start from those.
		o.holdEarlier()
	case len(r.Departures) > 0:
		o.Departures = WithCause(r.Departures, link.RolledBack)
	}
}

// revert is the Action of a request that goes back to an owner's earlier claims.
const revert = "revert"

// holdEarlier keeps the claims of a revert that has been cut short. The failed
// update's stay beside them for now, and are still to go as in a rollback.
func (o *Owner) holdEarlier() {
	earlier := map[plan.Identity]bool{}
	for _, c := range o.Request.exposed() {
		earlier[plan.Identify(c)] = true
	}
	held := slices.Clone(o.Held)
	for i, c := range held {
		if !earlier[plan.Identify(c)] {
			held[i].Cause = link.RolledBack
		}
		delete(earlier, plan.Identify(c))
	}
	for _, c := range o.Request.exposed() {
		if earlier[plan.Identify(c)] {
			c.Unmet = true
			held = append(held, c)
		}
	}
	o.Held = held
}

func (r *Request) noteFailures(failures map[string][]string) {
	if r.Failures == nil {
		r.Failures = map[string]string{}
	}
	for group, reasons := range failures {
		r.Failures[group] = link.Summarize(reasons, "; ")
	}
}

// reversal is the request that goes back to what the owner had before r committed.
func (r *Request) reversal(data map[string]string, now time.Time) Request {
	for i := range r.Earlier {
		r.Earlier[i].Optional, r.Earlier[i].Returning = true, true
	}
	span := r.Deadline.Sub(r.Began)
	return Request{
		ID: r.ID + "/revert", Action: revert, Stages: [][]link.Claim{r.Earlier},
		MakeBy: now.Add(span), Deadline: now.Add(2 * span), Slack: r.Slack,
		Departures: WithCause(r.Departures, link.RolledBack), Follow: r.EarlierFollow, Basis: r.EarlierBasis, Data: data,
	}
}

// WithCause returns the same terms for another cause.
func WithCause(departures []link.Departure, cause link.Cause) []link.Departure {
	departures = slices.Clone(departures)
	for i := range departures {
		departures[i].Cause = cause
	}
	return departures
}

func (r *Request) reason() string {
	var reasons []string
	for _, group := range slices.Sorted(maps.Keys(r.Failures)) {
		reasons = append(reasons, r.Failures[group])
	}
	return strings.Join(reasons, "; ")
}
