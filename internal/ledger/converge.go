package ledger

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// A stack's request that fails withdraws its new claims. A launch does not: it
// keeps what it has achieved, goes on with its other rules, and is tried again
// until it works. This file has what is particular to that.

// Failure is why an instance does not have a launch rule's links working.
type Failure struct {
	Since  time.Time `json:"Since"`
	Reason string    `json:"Reason"`
	// Tried is when it last failed.
	Tried time.Time `json:"Tried,omitzero"`
}

// RetryTime is how long each stage of a retry may take.
const RetryTime = time.Minute

// converges reports whether the owner is an instance, whose failures are not final.
func (o *Owner) converges() bool { return link.IsInstanceOwner(o.ID) }

// setBack takes the claims that have failed on a parent out of a launch. Their
// rules go no further, and whoever waits is answered at once.
func (o *Owner) setBack(parent link.Parent, report plan.Report, now time.Time) {
	r := o.Request
	r.noteFailures(report.Failures)
	failed := make(map[plan.Identity]bool, len(report.Failed))
	for _, id := range report.Failed {
		id.Parent = parent
		failed[id] = true
	}
	for stage, claims := range r.Stages {
		var rest []link.Claim
		for _, c := range claims {
			_, ruleFailed := report.Failures[c.Group]
			// A parent that had no room for the claims names none of them.
			unmet := failed[plan.Identify(c)] || len(failed) == 0 && ruleFailed && c.Parent == parent
			switch {
			case stage > r.Stage && ruleFailed:
			case stage <= r.Stage && unmet:
				o.holdUnmet(c)
			default:
				rest = append(rest, c)
			}
		}
		r.Stages[stage] = rest
	}
	o.markFailing(slices.Sorted(maps.Keys(report.Failures)), now)
	if !report.Hopeless && r.stopsWaiters() {
		o.deferSignals()
	}
	if len(r.Waiters) > 0 && r.stopsWaiters() {
		o.record(r, link.Verdict{Reason: r.reason()}, now)
		r.Waiters = nil
	}
}

// giveUpOn takes the claims of the present stage that cannot be made, for want of
// an earlier one's output, out of a launch. Their rules are tried again later.
func (o *Owner) giveUpOn(unbound []link.Claim, reason string, now time.Time) {
	failures := map[string][]string{}
	for _, c := range unbound {
		failures[c.Group] = []string{reason}
	}
	o.setBack(link.Parent{}, plan.Report{Failures: failures, Hopeless: true}, now)
}

// holdUnmet keeps a registration that has not passed, so that the instance serves
// as soon as it is healthy. Any other such claim is withdrawn until the next try,
// since it would hold a route, address or device that it cannot use.
func (o *Owner) holdUnmet(c link.Claim) {
	if c.Registration && c.Until == 0 && !c.Pause {
		c.Unmet = true
		o.hold(c)
	}
}

func (o *Owner) hold(c link.Claim) {
	same := func(held link.Claim) bool { return plan.Identify(held) == plan.Identify(c) }
	o.Held = append(slices.DeleteFunc(slices.Clone(o.Held), same), c)
}

// holdProgress keeps what a launch has achieved when another request takes its
// place, so that nothing is taken out only to be put in again.
func (o *Owner) holdProgress() {
	r := o.Request
	held := map[plan.Identity]bool{}
	for _, c := range o.Held {
		held[plan.Identify(c)] = true
	}
	for stage, claims := range r.Stages[:r.Stage+1] {
		for _, c := range claims {
			switch {
			case c.Until != 0 || held[plan.Identify(c)]:
			case stage < r.Stage || c.Pause:
				o.hold(c)
			default:
				o.holdUnmet(c)
			}
		}
	}
}

// holdRepeated keeps the routes, addresses and devices that a launch is in the middle of taking,
// if its successor will ask for them too. They may be carrying traffic already.
func (o *Owner) holdRepeated(next Request) {
	if !o.Request.Making() {
		return
	}
	has := func(claims []link.Claim, c link.Claim) bool {
		return slices.ContainsFunc(claims, func(other link.Claim) bool {
			other.Value = c.Value // A successor's may still be a placeholder.
			return plan.Identify(other) == plan.Identify(c)
		})
	}
	for _, c := range o.Request.Stages[o.Request.Stage] {
		if c.Value != "" && c.Until == 0 && !has(o.Held, c) && has(slices.Concat(next.Stages...), c) {
			c.Unmet = true
			o.hold(c)
		}
	}
}

// markFailing notes that rules have failed, and raises the alarm if that is new.
func (o *Owner) markFailing(groups []string, now time.Time) {
	if o.Failing == nil {
		o.Failing = map[string]Failure{}
	}
	var news []string
	for _, group := range groups {
		failure, known := o.Failing[group]
		failure.Reason, failure.Tried = o.Request.Failures[group], now
		if !known {
			failure.Since, news = now, append(news, failure.Reason)
		}
		o.Failing[group] = failure
	}
	if len(news) > 0 {
		o.announce(o.Request.ID, link.Verdict{Reason: strings.Join(news, "; ")}, now)
	}
}

// dropObsolete gives up at once what a launch or a release has no successor for.
// A route must not wait for its instance's load balancers to drain.
func (o *Owner) dropObsolete() {
	r := o.Request
	o.Departures = r.Departures
	obsolete := map[plan.Identity]bool{}
	for _, c := range r.Obsolete {
		obsolete[plan.Identify(c)] = true
	}
	next := slices.DeleteFunc(slices.Clone(o.Held), func(c link.Claim) bool { return obsolete[plan.Identify(c)] })
	r.noteKept(o.giveUp(next))
	o.Held = next
}

// skipTakeover leaves a stage out. What the instance has of it already, it keeps.
func (r *Request) skipTakeover() {
	for _, c := range r.Stages[r.Stage] {
		r.Retain = appendNew(r.Retain, c.Group)
	}
	r.Stages[r.Stage] = nil
}

// retained returns the held claims that stay beside next. Above all, a rule that
// has failed keeps its old links: they go only once the new ones work.
func (o *Owner) retained(next []link.Claim) (retained []link.Claim) {
	r := o.Request
	groups := slices.Concat(r.Retain, r.Postponed, slices.Collect(maps.Keys(r.Failures)))
	if len(groups) == 0 {
		return nil
	}
	replaced, displaced := map[plan.Identity]bool{}, map[string]bool{}
	for _, c := range next {
		replaced[plan.Identify(c)], displaced[c.Options[link.DisplacesOption]] = true, true
	}
	for _, c := range o.Held {
		neverWorked := c.Unmet && !c.Registration
		if slices.Contains(groups, c.Group) && !neverWorked && !replaced[plan.Identify(c)] && !displaced[c.Parent.ID] {
			retained = append(retained, c)
		}
	}
	return retained
}

// settleFailing forgets the failures that a launch has put right, and sets the
// time of the next try for the others.
func (o *Owner) settleFailing(now time.Time) {
	r := o.Request
	maps.DeleteFunc(o.Failing, func(group string, _ Failure) bool {
		return r.Failures[group] == "" && !slices.Contains(r.Postponed, group)
	})
	if len(o.Failing) == 0 {
		o.RetryAt, o.Tries = time.Time{}, 0
		return
	}
	if o.stackMayWait(now) {
		o.Tries = 0
	}
	o.RetryAt = nextTry(o.Tries, now)
	o.Tries++
}

// nextTry returns when a launch that has been tried so many times is next to be.
func nextTry(tries int, now time.Time) time.Time {
	const doublings = 3
	if tries < doublings {
		return now.Add(time.Minute<<tries - time.Minute/2) // The sweep that notices comes up to a minute later.
	}
	// A fleet's slow tries fall together, so that they share their reads.
	return now.Add(plan.LongestBackoff).Truncate(plan.LongestBackoff)
}

// RetryDue reports whether a failed launch is to be tried again now.
func (o *Owner) RetryDue(now time.Time) bool {
	return len(o.Failing) > 0 && o.Request == nil && !now.Before(o.RetryAt)
}

// Hasten has the failed launches tried again at once, if there is news since their last try.
func (o *Owner) Hasten(news time.Time) {
	for _, failure := range o.Failing {
		if news.After(failure.Tried) {
			o.RetryAt, o.Tries = time.Time{}, 0
		}
	}
}

// allowTime gives the stage that is about to begin its time. Each of a retry's has
// its own, and the rules that go on do not pay for the wait on one that has failed.
func (o *Owner) allowTime(now time.Time) {
	switch r := o.Request; {
	case r.Action == Retry:
		r.postpone(now.Add(RetryTime).Sub(r.MakeBy))
	case len(r.Failures) > 0:
		r.postpone(now.Sub(o.Entered))
	}
}

func (r *Request) postpone(by time.Duration) {
	r.MakeBy, r.Deadline = r.MakeBy.Add(by), r.Deadline.Add(by)
}

// Upgrade implements Upgrader. It takes up a launch that format 1 had given up on.
func (o *Owner) Upgrade() {
	if !o.converges() || o.Request != nil {
		return
	}
	last := o.Last()
	if last.Action != "launch" || len(last.Failed) == 0 {
		return
	}
	o.Failing = map[string]Failure{}
	for group, reason := range last.Failed {
		o.Failing[group] = Failure{Since: last.Ended, Reason: reason}
	}
}
