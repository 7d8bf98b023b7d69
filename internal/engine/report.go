package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// judge returns a parent's word on an owner's step.
func (e *Engine) judge(owner *ledger.Owner, parent link.Parent, entry *plan.Entry, now time.Time) plan.Report {
	r, terms := owner.Request, plan.Terms{Parent: e.Name(parent)}
	if r != nil && !now.Before(r.Due()) {
		terms.Late = fmt.Sprintf("still so after %s: put that right, or raise Timeout", r.Due().Sub(r.Began).Round(time.Second))
	}
	if !r.Making() {
		return plan.JudgeRelease(entry.Leaving, terms)
	}
	terms.Spare = r.Spare
	return plan.Judge(entry.Stakes, terms)
}

// report tells the owners whose step here has ended, and returns them.
func (s *session) report(ctx context.Context) (moved map[string]bool, err error) {
	reports := map[string]plan.Report{}
	var owners []*ledger.Owner
	for _, owner := range s.waiting() {
		report := s.judge(owner, s.parent, s.book.Value.Entries[owner.ID], time.Now())
		if report.Finished || len(report.Failures) > 0 && owner.Request != nil {
			reports[owner.ID], owners = report, append(owners, owner)
		}
	}
	if len(owners) == 0 {
		return nil, nil
	}
	// The book goes first. An owner that has been told may be gone for good, and
	// a book that lagged would have the next writer undo its links a second time.
	if err := s.save(ctx); err != nil {
		return nil, err
	}
	updated, err := cloud.Gather(owners, func(owner *ledger.Owner) (*ledger.Owner, error) {
		return s.Ledger.Update(ctx, owner.ID, func(o *ledger.Owner) { o.Report(s.parent, owner.Step, reports[o.ID], time.Now()) })
	})
	moved = map[string]bool{}
	var stepped []*ledger.Owner
	for i, owner := range updated {
		if owner == nil {
			continue
		}
		s.sync(owner)
		failed := len(reports[owner.ID].Failures) > 0
		moved[owner.ID] = failed
		if owner.Step != owners[i].Step || failed {
			stepped = append(stepped, owner)
			s.state.Poll = s.state.Poll || len(s.leaving(owner.ID)) > 0
		}
		if len(owner.Outbox) > 0 {
			s.state.Answers = append(s.state.Answers, owner.ID)
		}
	}
	return moved, errors.Join(err, s.push(ctx, stepped, s.parent))
}

func (s *session) leaving(owner string) []*plan.Stake {
	if entry := s.book.Value.Entries[owner]; entry != nil {
		return entry.Leaving
	}
	return nil
}

// sendMeanwhile sends verdicts beside the polling, so that a request does not
// wait for the slowest one on its parent. The last ones are left to Answer.
func (s *session) sendMeanwhile(ctx context.Context) {
	if answers := s.state.Answers; len(answers) > 0 {
		s.state.Answers = nil
		s.background.Go(func() {
			if _, err := s.answer(ctx, State{Answers: answers, Next: nextDone}); err != nil {
				s.Log.WarnContext(ctx, "answers are left to the sweep", "error", err)
			}
		})
	}
}

// overdue reports whether a request that waits here has run out of time.
func (s *session) overdue(now time.Time) bool {
	for _, owner := range s.owners {
		if owner.Request != nil && !now.Before(owner.Request.Due()) {
			return true
		}
	}
	return false
}

// nextDuty returns the next deadline or heartbeat, if there is one.
func (s *session) nextDuty() (due time.Time) {
	for _, owner := range s.owners {
		if r := owner.Request; r != nil {
			due = plan.Earliest(due, r.Due())
			for _, w := range r.Waiters {
				due = plan.Earliest(due, nextBeat(r, w.Hook, s.pace.Beaten))
			}
		}
	}
	return due
}

// heartbeats extends the hooks that wait here. Of the parents that a request
// still waits on, the first does it.
func (s *session) heartbeats(ctx context.Context, now time.Time) {
	last := s.pace.Beaten
	s.pace.Beaten = now
	due := slices.DeleteFunc(s.waiting(), func(o *ledger.Owner) bool { return len(dueBeats(o.Request, last, now)) == 0 })
	if len(due) == 0 {
		return
	}
	s.background.Go(func() {
		hooks, _ := cloud.Gather(due, func(owner *ledger.Owner) ([]*link.Hook, error) {
			if owner.Pending[0] != s.parent {
				if fresh, err := s.Ledger.Owner(ctx, owner.ID); err == nil && slices.Index(fresh.Pending, s.parent) != 0 {
					return nil, nil
				}
			}
			return dueBeats(owner.Request, last, now), nil
		})
		s.beat(ctx, slices.Concat(hooks...))
	})
}

// nextBeat returns a hook's first heartbeat after a time. They fall at fixed
// steps from the request's start, so none has to be recorded.
func nextBeat(r *ledger.Request, hook *link.Hook, after time.Time) time.Time {
	if hook == nil || hook.Heartbeat <= 0 {
		return time.Time{}
	}
	return r.Began.Add(max(0, after.Sub(r.Began)).Truncate(hook.Heartbeat) + hook.Heartbeat)
}

func dueBeats(r *ledger.Request, after, now time.Time) (hooks []*link.Hook) {
	if r == nil {
		return nil
	}
	for _, w := range r.Waiters {
		if next := nextBeat(r, w.Hook, after); !next.IsZero() && !next.After(now) {
			hooks = append(hooks, w.Hook)
		}
	}
	return hooks
}

func (e *Engine) beat(ctx context.Context, hooks []*link.Hook) {
	err := cloud.Each(hooks, func(hook *link.Hook) error {
		return cloud.Retry(ctx, patience, func() error { return e.Reply.Heartbeat(ctx, hook) })
	})
	if err != nil {
		e.Log.WarnContext(ctx, "a heartbeat failed", "error", cloud.Cause(err))
	}
}
