package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// Begin makes r the owner's request. The waiters of one still in progress fail
// with the given reason, unless r lists them too.
func (o *Owner) Begin(r Request, superseded string, now time.Time) {
	o.Unpark(r.ID)
	if old := o.Request; old != nil {
		if len(old.Hooks()) > 0 && len(r.Hooks()) > 0 { // Their heartbeats keep their times.
			r.HooksSince = plan.Earliest(old.HooksSince, old.Began)
		}
		old.Waiters = slices.DeleteFunc(old.Waiters, func(w link.Waiter) bool {
			return slices.ContainsFunc(r.Waiters, w.Same)
		})
		if o.converges() {
			o.holdRepeated(r)
		}
		o.abandon()
		o.record(old, link.Verdict{Reason: superseded}, now)
	}
	// The request is changed as it goes, and the caller may have to begin it again.
	r.Stages = slices.Clone(r.Stages)
	for i := range r.Stages {
		r.Stages[i] = slices.Clone(r.Stages[i])
	}
	r.Data, r.Warnings, r.Began = maps.Clone(r.Data), slices.Concat(o.Untold, r.Warnings), now
	o.Request, o.Untold = &r, nil
	if o.converges() {
		o.dropObsolete()
	}
	o.enter(0, now)
}

// Refuse fails a request without touching the owner's claims.
func (o *Owner) Refuse(r Request, reason string, now time.Time) {
	o.Unpark(r.ID)
	r.Began = now
	o.record(&r, link.Verdict{Reason: reason}, now)
	o.announce(r.ID, link.Verdict{Reason: reason}, now)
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
	o.note(report)
	r := o.Request
	if r.Making() {
		o.reportStage(parent, report, now)
		return
	}
	if r != nil && len(report.Failures) > 0 {
		o.failRelease(report.Failures, now)
		return
	}
	switch {
	case report.Finished:
		o.Pending, o.Lingering, o.Loose = without(o.Pending, parent), without(o.Lingering, parent), without(o.Loose, parent)
	case report.Lingers:
		o.Lingering = appendNew(o.Lingering, parent)
	default:
		return
	}
	if len(o.Pending) == len(o.Lingering) && !o.lookAgain(now) {
		o.released(now)
	}
}

// note keeps what a report has to say, apart from how the step stands.
func (o *Owner) note(report plan.Report) {
	r := o.Request
	if r == nil {
		if report.Finished {
			o.Untold = appendNew(o.Untold, report.Warnings...)
		}
		return
	}
	r.Lost = max(r.Lost, report.Lost)
	r.Warnings = appendNew(r.Warnings, report.Warnings...)
	if r.Data == nil {
		r.Data = map[string]string{}
	}
	maps.Copy(r.Data, report.Outputs)
}

// reportStage takes a parent's word on a stage.
func (o *Owner) reportStage(parent link.Parent, report plan.Report, now time.Time) {
	r := o.Request
	switch {
	case len(report.Failures) == 0:
	case o.converges():
		o.Loose = appendNew(o.Loose, parent)
		o.setBack(parent, report, now)
	default:
		r.noteFailures(report.Failures)
		o.fail(r.reason(), now)
		return
	}
	if report.Finished {
		o.Pending = without(o.Pending, parent)
	}
	if report.Tally != nil && !o.weigh(parent, *report.Tally, now) {
		return
	}
	if report.Finished || len(o.Pending) == 0 {
		o.age(parent, report, now)
	}
	switch {
	case len(o.Pending) > 0:
	case len(r.Stale) > 0:
		o.reread(now)
	default:
		o.enter(r.Stage+1, now)
	}
}

// Unsynced notes that a step was decided without a parent's writer, which must
// still hear of it.
func (o *Owner) Unsynced(parent link.Parent) { o.Loose = appendNew(o.Loose, parent) }

func (o *Owner) released(now time.Time) {
	o.Kept = nil
	if len(o.Pending) == 0 {
		o.Dropped = nil
	}
	if o.Request != nil {
		o.finish(now)
	}
}

// finish ends a request that has committed.
func (o *Owner) finish(now time.Time) {
	r := o.Request
	o.resumeSignals()
	o.record(r, link.Verdict{OK: len(r.Failures) == 0, Reason: r.reason()}, now)
	o.Request = nil
}

// exposed returns the claims that parents may have heard of.
func (r *Request) exposed() []link.Claim {
	return slices.Concat(r.Stages[:min(r.Stage+1, len(r.Stages))]...)
}

func (o *Owner) loosen(claims []link.Claim) { o.Loose = appendNew(o.Loose, parentsOf(claims)...) }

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

func without(parents []link.Parent, parent link.Parent) []link.Parent {
	return slices.DeleteFunc(parents, func(p link.Parent) bool { return p == parent })
}
