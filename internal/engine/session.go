package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

const (
	// mailCheck is how often a writer that is waiting looks for new work.
	mailCheck = 500 * time.Millisecond
	// quietSave is how long a change that only informs, such as a health reason, may go unsaved.
	quietSave = 25 * time.Second
	// lastLook is how much of its time a step needs to begin another read and its writes.
	lastLook = 10 * time.Second
)

// session is one invocation's turn as a parent's writer.
type session struct {
	*Engine
	state  State
	parent link.Parent
	kind   link.Kind
	traits link.Traits
	lease  *ledger.Lease
	pace   pacer

	book *ledger.Doc[plan.Book]
	// awaiting are the entries of the owners that await this parent's report.
	awaiting map[string]*plan.Entry
	// told is what each of those has last been told of a step that is not finished.
	told map[string]interim
	// stackAsked has the step for which each owner's stack was asked what it has just made.
	stackAsked map[string]int
	// unsaved is whether the book has changed in a way that the next writer must know.
	unsaved bool
	saved   time.Time
	// mail has been read, and goes once the book is saved.
	mail []*ledger.Mail
	// fresh is whether claims have arrived since writes were last planned.
	fresh bool

	counted    time.Time // when the busy parents were last counted
	drainRead  bool
	permitted  map[link.Parent]bool // those that have been seen to have RequiredTag
	background sync.WaitGroup
}

// load reads the book and the mail.
func (s *session) load(ctx context.Context) (err error) {
	if s.book, err = s.Ledger.Book(ctx, s.parent); err != nil {
		return err
	}
	for id, entry := range s.book.Value.Entries {
		if entry.Step != 0 {
			s.awaiting[id] = entry
		}
	}
	s.saved = time.Now()
	return s.readMail(ctx)
}

// readMail syncs the owners that have written. Mail holds no claims:
// the owner is read afresh, so a late letter cannot bring an old wish back.
func (s *session) readMail(ctx context.Context) (err error) {
	if s.mail, err = s.Ledger.Mail(ctx, s.parent); err != nil {
		return err
	}
	owners, err := cloud.Gather(s.mail, func(letter *ledger.Mail) (*ledger.Owner, error) { return s.Ledger.Owner(ctx, letter.Sort) })
	if err != nil {
		return err
	}
	for _, owner := range owners {
		s.sync(owner)
	}
	if len(s.mail) > 0 {
		s.state.Poll, s.unsaved = true, true
	}
	return nil
}

func (s *session) sync(owner *ledger.Owner) {
	var step int
	if entry := s.book.Value.Entries[owner.ID]; entry != nil {
		step = entry.Step
	}
	wish := owner.Wish(s.parent)
	s.book.Value.Sync(owner.ID, wish)
	delete(s.awaiting, owner.ID)
	if wish.Step != 0 {
		s.awaiting[owner.ID] = s.book.Value.Entries[owner.ID]
	}
	if wish.Step != 0 && wish.Step != step {
		s.state.Poll, s.fresh, s.pace.Asked = true, true, time.Now()
	}
}

func (s *session) save(ctx context.Context) error {
	s.unsaved, s.saved = false, time.Now()
	return cloud.Retry(ctx, patience, func() error { return s.Ledger.SaveBook(ctx, s.book) })
}

// flush saves the book, and then discards the mail that it has taken in.
func (s *session) flush(ctx context.Context) error {
	if err := s.save(ctx); err != nil {
		return err
	}
	return s.discardMail(ctx)
}

func (s *session) discardMail(ctx context.Context) error {
	mail := s.mail
	s.mail = nil
	return cloud.Each(mail, func(letter *ledger.Mail) error { return letter.Delete(ctx, s.Ledger) })
}

// apply reads the parent once, makes the writes that are needed, and hands the
// lease to verify. If the rate limit rules out a read just now, verify does it.
func (s *session) apply(ctx context.Context) error {
	s.state.Poll = true
	if err := s.count(ctx); err != nil {
		return err
	}
	if wait := time.Until(s.pace.nextPoll(len(s.awaiting))); wait < time.Second {
		if err := cloud.Sleep(ctx, wait); err != nil {
			return err
		}
		if err := s.look(ctx); err != nil {
			return err
		}
	}
	s.state.Lease, s.state.Pace = s.lease.Version, *s.pace.Pace
	return s.flush(ctx)
}

// verify polls until nothing is left to do soon, or its time is up. Claims that
// arrive meanwhile join in, so a burst shares its writes and its reads.
func (s *session) verify(ctx context.Context) error {
	s.fresh = true
	for end := cloud.End(ctx).Add(-lastLook); time.Now().Before(end); {
		due := plan.Earliest(s.nextLook(), s.nextDuty())
		if due.IsZero() || !s.state.Poll && time.Until(due) > worthSleeping {
			if released, err := s.release(ctx, due); released || err != nil {
				return err
			}
		} else {
			s.sendMeanwhile(ctx)
			if err := cloud.Sleep(ctx, time.Until(plan.Earliest(plan.Earliest(due, s.nextEarly()), s.nextMailCheck()))); err != nil {
				return err
			}
		}
		if err := s.tick(ctx); err != nil {
			return err
		}
	}
	if err := s.flush(ctx); err != nil {
		return err
	}
	s.state.Next = nextApply
	return s.lease.Yield(ctx, ledger.ShelfBusy)
}

// tick does whatever has come due.
func (s *session) tick(ctx context.Context) error {
	changed, err := s.lease.Changed(ctx)
	if err == nil && changed {
		err = s.readMail(ctx)
	}
	if err == nil {
		err = s.count(ctx)
	}
	if err != nil {
		return err
	}
	now := time.Now()
	s.heartbeats(ctx, now)
	look, early := s.nextLook(), s.nextEarly()
	switch now = time.Now(); {
	case !look.IsZero() && !now.Before(look):
		err = s.look(ctx)
	case s.overdue(now):
		_, err = s.report(ctx)
	case !early.IsZero() && !now.Before(early):
		s.fresh = false
		err = s.act(ctx, s.book.Value.Early())
	default:
		return nil
	}
	switch {
	case err != nil:
		return err
	case s.unsaved || now.Sub(s.saved) >= quietSave:
		return s.flush(ctx)
	}
	return s.discardMail(ctx)
}

// nextMailCheck returns when to look for new work, which is of no use before
// the rate limit allows a read or a write.
func (s *session) nextMailCheck() time.Time {
	now := time.Now()
	return later(now.Add(mailCheck), plan.Earliest(s.pace.nextWrite(now), s.pace.nextPoll(len(s.awaiting))))
}

// nextEarly returns when new members may be registered ahead of the next read, if they may.
func (s *session) nextEarly() time.Time {
	if !s.fresh {
		return time.Time{}
	}
	return s.pace.nextEarlyWrite()
}

// nextLook returns when the parent is next to be read, if ever.
func (s *session) nextLook() time.Time {
	allowed := s.pace.nextPoll(len(s.awaiting))
	if s.state.Poll {
		return allowed
	}
	due := plan.Earliest(s.state.Due, s.book.Value.NextDeadline())
	if due.IsZero() {
		return due
	}
	return later(due, allowed)
}

// look is one round: observe, plan, report, act.
func (s *session) look(ctx context.Context) error {
	next, withdrawals := s.observe(ctx)
	s.state.Poll, s.state.Due = next.Poll, next.Due
	s.unsaved = s.unsaved || len(next.Drift)+len(next.Losses) > 0
	failed, err := s.report(ctx)
	if err != nil {
		return err
	}
	// A request that has just failed gets no more links, and one that has just passed no repair of its old ones.
	writes := slices.DeleteFunc(next.Writes, func(w plan.Write) bool { return failed[w.Owner] || s.book.Value.GaveUp(w) })
	if s.fresh = len(writes) > 0 && !s.pace.mayWrite(time.Now()); !s.fresh {
		err = s.withdraw(ctx, writes, withdrawals)
	}
	for _, drift := range next.Drift {
		s.Reply.Drift(ctx, s.Name(s.parent), drift.Slot, drift.Reason, drift.Owners, drift.Repair)
	}
	s.publishLosses(ctx, next.Losses)
	return err
}

func (s *session) observe(ctx context.Context) (plan.Plan, Withdrawals) {
	book := &s.book.Value
	links, read := book.Links(), plan.Read{At: time.Now()}
	if len(links) == 0 {
		return book.Plan(s.traits, read), nil
	}
	var err error
	read.View, err = s.kind.Observe(ctx, s.parent, links)
	s.pace.polled(read.At, err)
	if err == nil {
		err = s.crossCheck(ctx, links, &read)
	}
	if err != nil {
		problem := cloud.Explain(err)
		s.Log.WarnContext(ctx, "a parent could not be read", "parent", s.state.Parent, "error", problem.Reason)
		book.Unread(problem)
		return plan.Plan{Due: s.pace.retryRead(problem, len(s.awaiting) > 0)}, nil
	}
	s.followChanges(ctx, read.At)
	announced := s.Surround(ctx, s.parent, book, &read)
	return book.Plan(s.traits, read), announced
}

// count refreshes the number of parents that share this one's rate limit.
func (s *session) count(ctx context.Context) error {
	if time.Since(s.counted) < 2*time.Second {
		return nil
	}
	busy, err := s.Ledger.Shelf(ctx, ledger.ShelfBusy)
	crowd := 1
	for _, key := range busy {
		other, _ := link.ParseParent(key)
		if kind, ok := s.Kinds[other.Kind]; ok && other != s.parent && other.Region == s.parent.Region && kind.Traits().Balancer == s.traits.Balancer {
			crowd++
		}
	}
	s.counted = time.Now()
	s.pace.crowded(crowd, s.counted)
	return err
}

// release gives the lease up, unless work has just arrived. No lease is held
// across a Wait, so a parent that sleeps through a drain still takes new claims.
func (s *session) release(ctx context.Context, due time.Time) (bool, error) {
	if err := s.flush(ctx); err != nil {
		return false, err
	}
	head, shelf := &s.lease.Value, ledger.ShelfAsleep
	alarm, next := head.Alarm, s.state
	switch head.Due = due; {
	case due.IsZero() && s.book.Value.Empty():
		shelf = ""
	case due.IsZero():
		shelf = ledger.ShelfIdle
	case alarm.After(time.Now()) && !alarm.After(due): // another execution wakes in time
	default:
		next.sleepUntil(due)
		if s.state.Round < lastRound {
			head.Alarm = due
		}
	}
	released, err := s.lease.Release(ctx, shelf)
	if released {
		s.state = next
	} else {
		head.Alarm = alarm
	}
	return released, err
}
