package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// Begin makes r the owner's request. The waiters of one still in progress fail
// with the given reason, unless r lists them too.
func (o *Owner) Begin(r Request, superseded string, now time.Time) {
	o.unpark(r.ID)
	if old := o.Request; old != nil {
		old.Waiters = slices.DeleteFunc(old.Waiters, func(w link.Waiter) bool {
			return slices.ContainsFunc(r.Waiters, func(next link.Waiter) bool { return next.Key == w.Key })
		})
		o.loosen(old.exposed())
		o.record(old, link.Verdict{Reason: superseded}, now)
	}
	// The request is changed as it goes, and the caller may have to begin it again.
	r.Stages = slices.Clone(r.Stages)
	for i := range r.Stages {
		r.Stages[i] = slices.Clone(r.Stages[i])
	}
	r.Data, r.Warnings, r.Began = maps.Clone(r.Data), slices.Concat(o.Untold, r.Warnings), now
	o.Request, o.Untold = &r, nil
	o.enter(0, now)
}

// Refuse fails a request without touching the owner's claims.
func (o *Owner) Refuse(r Request, reason string, now time.Time) {
	o.unpark(r.ID)
	r.Began = now
	o.record(&r, link.Verdict{Reason: reason}, now)
	o.announce(reason, now)
}

// Cancel fails the request in progress, if there is one.
func (o *Owner) Cancel(reason string, now time.Time) {
	if o.Request != nil {
		o.fail(reason, now)
	}
}

// Report takes a parent's word on a step. Whoever finishes a step begins the next.
func (o *Owner) Report(parent link.Parent, step int, report plan.Report, now time.Time) {
	if step != o.Step || !slices.Contains(o.Pending, parent) {
		return
	}
	r := o.Request
	if r == nil && report.Finished {
		o.Untold = appendNew(o.Untold, report.Warnings...)
	}
	if r != nil && (report.Finished || len(report.Failures) > 0) {
		r.Warnings = appendNew(r.Warnings, report.Warnings...)
		if r.Data == nil {
			r.Data = map[string]string{}
		}
		maps.Copy(r.Data, report.Outputs)
	}
	if r != nil && len(report.Failures) > 0 && !o.failGroups(report.Failures, now) || !report.Finished {
		return
	}
	without := func(p link.Parent) bool { return p == parent }
	o.Pending = slices.DeleteFunc(o.Pending, without)
	if !r.Making() {
		o.Loose = slices.DeleteFunc(o.Loose, without)
	}
	switch {
	case len(o.Pending) > 0:
	case r.Making():
		o.enter(r.Stage+1, now)
	default:
		o.released(now)
	}
}

// Unsynced notes that a step was decided without a parent's writer, which must
// still hear of it.
func (o *Owner) Unsynced(parent link.Parent) { o.Loose = appendNew(o.Loose, parent) }

// enter begins the first stage from the given one that has claims, or commits.
func (o *Owner) enter(stage int, now time.Time) {
	r := o.Request
	for r.Stage = stage; r.Making(); r.Stage++ {
		claims, needed := bind(r.Stages[r.Stage], r.Data)
		if r.Stages[r.Stage] = claims; needed {
			o.fail("an earlier step did not work: "+link.Summarize(r.Warnings, "; "), now)
			return
		}
		if len(claims) > 0 {
			o.step(parentsOf(claims))
			return
		}
	}
	o.commit(now)
}

// bind fills the placeholders in a stage. It drops the claims that it cannot
// fill, and reports whether the request needed any of them.
func bind(claims []link.Claim, outputs map[string]string) (bound []link.Claim, needed bool) {
	fill := func(field *string) bool {
		name, ok := strings.CutPrefix(*field, "${")
		if ok {
			*field = outputs[strings.TrimSuffix(name, "}")]
		}
		return !ok || *field != ""
	}
	for _, c := range claims {
		if fill(&c.Parent.ID) && fill(&c.Value) {
			bound = append(bound, c)
		} else if !c.Optional && !c.Lenient {
			needed = true
		}
	}
	return bound, needed
}

func (o *Owner) step(pending []link.Parent) {
	o.Step++
	o.Pending = slices.Clone(pending)
}

// commit is the one write after which old links may go: the request can no
// longer fail on its new ones.
func (o *Owner) commit(now time.Time) {
	r := o.Request
	var next []link.Claim
	for _, c := range slices.Concat(r.Stages...) {
		if c.Until == 0 {
			next = append(next, c)
		} else if !c.Verify {
			o.Loose = appendNew(o.Loose, c.Parent)
		}
	}
	for _, c := range o.Held {
		if _, failed := r.Failures[c.Group]; failed {
			next = append(next, c)
		}
	}
	kept := o.giveUp(next)
	if r.Revert {
		r.Earlier = o.Held
	}
	o.Held, o.Follow, o.Basis, r.Stages, r.Stage = next, r.Follow, r.Basis, nil, 0
	o.step(o.Loose)
	if len(kept) > 0 {
		r.Warnings = append(r.Warnings, "left in place, and no longer Belay's: "+link.Summarize(kept, ", "))
	}
	switch {
	case len(o.Pending) == 0:
		o.released(now)
	case len(next) == 0 && slices.Contains(r.Keep, ""):
		o.finish(now) // nothing is removed, so there is nothing to wait for
	}
}

// giveUp loosens the held claims that next leaves out, and returns the slots of
// those whose links stay. One that turns into a verify claim stays too, or the
// answer would follow the removal of the link that it had verified.
func (o *Owner) giveUp(next []link.Claim) (kept []string) {
	stays := make(map[plan.Identity]bool, len(next))
	for _, c := range next {
		stays[plan.Identify(c)] = true
	}
	verified := map[plan.Identity]bool{} // temporary claims included
	for _, c := range slices.Concat(o.Request.Stages...) {
		verified[plan.Identify(c)] = c.Verify
	}
	o.Kept = slices.DeleteFunc(o.Kept, func(c link.Claim) bool { return stays[plan.Identify(c)] })
	for _, c := range o.Held {
		id := plan.Identify(c)
		if stays[id] {
			continue
		}
		o.Loose = appendNew(o.Loose, c.Parent)
		if id.Verify = true; !c.Verify && (verified[id] || slices.Contains(o.Request.Keep, c.Group)) {
			o.Kept, kept = append(o.Kept, c), append(kept, c.Slot)
		}
	}
	return kept
}

func (o *Owner) released(now time.Time) {
	o.Kept = nil
	if o.Request != nil {
		o.finish(now)
	}
}

// finish ends a request that has committed.
func (o *Owner) finish(now time.Time) {
	r := o.Request
	verdict := link.Verdict{OK: len(r.Failures) == 0, Reason: r.reason()}
	o.record(r, verdict, now)
	if !verdict.OK {
		o.announce(verdict.Reason, now)
	}
	o.Request = nil
}

// failGroups deals with failed claims, and reports whether the step goes on. A
// request that nobody waits for goes on without the groups that failed, so that
// one broken launch rule does not keep instances out of the others.
func (o *Owner) failGroups(failures map[string][]string, now time.Time) (goesOn bool) {
	r := o.Request
	if r.Failures == nil {
		r.Failures = map[string]string{}
	}
	for group, reasons := range failures {
		r.Failures[group] = link.Summarize(reasons, "; ")
	}
	failed := func(c link.Claim) bool { _, ok := r.Failures[c.Group]; return ok }
	switch {
	case !r.Making() && r.Forgive:
		r.Warnings, r.Failures = append(r.Warnings, r.reason()), nil
		o.finish(now)
	case !r.Making() || len(r.Waiters) > 0 || !slices.ContainsFunc(slices.Concat(r.Stages...), func(c link.Claim) bool { return !failed(c) }):
		o.void()
		o.fail(r.reason(), now)
	default:
		o.loosen(r.exposed())
		for i := range r.Stages {
			r.Stages[i] = slices.DeleteFunc(r.Stages[i], failed)
		}
		if r.Stage < len(r.Stages)-1 { // the later stages are not to pay for this wait
			spent := now.Sub(r.Began)
			r.MakeBy, r.Deadline = r.MakeBy.Add(spent), r.Deadline.Add(spent)
		}
		return true
	}
	return false
}

// void gives up the held claims of rules that a failing request no longer
// involves. Nothing else would, while the rule that fails it stays broken.
func (o *Owner) void() {
	r := o.Request
	if !r.Making() {
		return
	}
	involved := map[string]bool{"": true}
	for _, c := range slices.Concat(r.Stages...) {
		involved[c.Group] = true
	}
	next := slices.DeleteFunc(slices.Clone(o.Held), func(c link.Claim) bool { return !involved[c.Group] && r.Failures[c.Group] == "" })
	if len(next) < len(o.Held) {
		o.giveUp(next)
		o.Held = next
	}
}

// fail ends the request, withdraws its new claims and keeps the earlier ones.
func (o *Owner) fail(reason string, now time.Time) {
	r := o.Request
	o.record(r, link.Verdict{Reason: reason}, now)
	o.announce(reason, now)
	o.Request = nil
	switch {
	case r.Making():
		o.loosen(r.exposed())
		o.step(o.Loose)
	case r.Earlier != nil:
		for i := range r.Earlier {
			r.Earlier[i].Optional = true
		}
		span := r.Deadline.Sub(r.Began)
		o.Begin(Request{ID: r.ID + "/revert", Action: "revert", Stages: [][]link.Claim{r.Earlier}, MakeBy: now.Add(span), Deadline: now.Add(2 * span)}, "", now)
	}
}

// exposed returns the claims that parents may have heard of.
func (r *Request) exposed() []link.Claim {
	return slices.Concat(r.Stages[:min(r.Stage+1, len(r.Stages))]...)
}

func (o *Owner) loosen(claims []link.Claim) { o.Loose = appendNew(o.Loose, parentsOf(claims)...) }

func (r *Request) reason() string {
	var reasons []string
	for _, group := range slices.Sorted(maps.Keys(r.Failures)) {
		reasons = append(reasons, r.Failures[group])
	}
	return strings.Join(reasons, "; ")
}

// record stores a request's one verdict, for its waiters and in the history.
func (o *Owner) record(r *Request, verdict link.Verdict, now time.Time) {
	const mostWarnings = 20
	verdict.Warnings, verdict.Data = r.Warnings, r.Data
	if more := len(r.Warnings) - mostWarnings; more > 0 {
		verdict.Warnings = append(slices.Clone(r.Warnings[:mostWarnings]), fmt.Sprintf("and %d more", more))
	}
	outcome := Outcome{ID: r.ID, Action: r.Action, Began: r.Began, Ended: now, Verdict: verdict, Failed: r.Failures}
	for _, w := range r.Waiters {
		o.Outbox = append(o.Outbox, Answer{To: w, Verdict: verdict, At: now})
		outcome.Answered = append(outcome.Answered, w.Key)
	}
	o.History = append(o.History, outcome)
	// Lambda may deliver a request again for six hours, so none that recent is dropped.
	const few, most = 20, 500
	for len(o.History) > most || len(o.History) > few && now.Sub(o.History[0].Ended) > 7*time.Hour && !o.recentFailure(now) {
		o.History = o.History[1:]
	}
}

func (o *Owner) recentFailure(now time.Time) bool {
	return !o.History[0].OK && now.Sub(o.History[0].Ended) < Memory
}

// announce queues the event that publishes a failure.
func (o *Owner) announce(reason string, now time.Time) {
	id := o.History[len(o.History)-1].ID
	o.Outbox = append(o.Outbox, Answer{To: link.Waiter{Key: "notice/" + id, Notice: &o.ID}, Verdict: link.Verdict{Reason: reason}, At: now})
}

func parentsOf(claims []link.Claim) []link.Parent {
	var parents []link.Parent
	for _, c := range claims {
		parents = append(parents, c.Parent)
	}
	return appendNew(nil, parents...)
}

// appendNew appends the items that the list does not have yet.
func appendNew[T comparable](list []T, items ...T) []T {
	have := make(map[T]bool, len(list))
	for _, item := range list {
		have[item] = true
	}
	for _, item := range items {
		if !have[item] {
			have[item], list = true, append(list, item)
		}
	}
	return list
}
