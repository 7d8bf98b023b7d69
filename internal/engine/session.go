package engine

import (
	"context"
	"maps"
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
	mailCheck = 200 * time.Millisecond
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
	// owners are those that await this parent's report.
	owners map[string]*ledger.Owner
	// mail has been read, and goes once the book is saved.
	mail []*ledger.Mail
	// fresh is whether claims have arrived since writes were last planned.
	fresh bool

	counted    time.Time // when the busy parents were last counted
	drainRead  bool
	tagChecked bool
	background sync.WaitGroup
}

// load reads the book, and brings it up to date with the owners that it waits on.
func (s *session) load(ctx context.Context) (err error) {
	if s.book, err = s.Ledger.Book(ctx, s.parent); err != nil {
		return err
	}
	var waiting []string
	for _, id := range s.book.Value.Owners() {
		if s.book.Value.Entries[id].Step != 0 {
			waiting = append(waiting, id)
		}
	}
	return s.readMail(ctx, waiting...)
}

// readMail syncs the owners that have written, and any others given. Mail holds
// no claims: the owner is read afresh, so a late letter cannot bring an old wish back.
func (s *session) readMail(ctx context.Context, ids ...string) (err error) {
	if s.mail, err = s.Ledger.Mail(ctx, s.parent); err != nil {
		return err
	}
	for _, letter := range s.mail {
		ids = append(ids, letter.Sort)
	}
	slices.Sort(ids)
	owners, err := cloud.Gather(slices.Compact(ids), func(id string) (*ledger.Owner, error) { return s.Ledger.Owner(ctx, id) })
	if err != nil {
		return err
	}
	for _, owner := range owners {
		s.sync(owner)
	}
	s.state.Poll = s.state.Poll || len(s.mail) > 0
	return nil
}

func (s *session) sync(owner *ledger.Owner) {
	var step int
	if entry := s.book.Value.Entries[owner.ID]; entry != nil {
		step = entry.Step
	}
	wish := owner.Wish(s.parent)
	s.book.Value.Sync(owner.ID, wish)
	delete(s.owners, owner.ID)
	if wish.Step != 0 {
		s.owners[owner.ID] = owner
	}
	if wish.Step != 0 && wish.Step != step {
		s.state.Poll, s.fresh, s.pace.Asked = true, true, time.Now()
	}
}

func (s *session) save(ctx context.Context) error {
	return cloud.Retry(ctx, patience, func() error { return s.Ledger.SaveBook(ctx, s.book) })
}

// flush saves the book, and then discards the mail that it has taken in.
func (s *session) flush(ctx context.Context) error {
	if err := s.save(ctx); err != nil {
		return err
	}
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
	if wait := time.Until(s.pace.nextPoll(len(s.owners))); wait < time.Second {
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
			if err := cloud.Sleep(ctx, min(time.Until(due), mailCheck)); err != nil {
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
	switch look := s.nextLook(); {
	case !look.IsZero() && !now.Before(look):
		err = s.look(ctx)
	case s.overdue(now):
		_, err = s.report(ctx)
	case s.fresh && s.pace.mayWriteEarly(now):
		s.fresh = false
		err = s.act(ctx, s.book.Value.Early())
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return s.flush(ctx)
}

// nextLook returns when the parent is next to be read, if ever.
func (s *session) nextLook() time.Time {
	if !s.state.Poll && s.state.Due.IsZero() {
		return time.Time{}
	}
	allowed := s.pace.nextPoll(len(s.owners))
	if !s.state.Poll && s.state.Due.After(allowed) {
		return s.state.Due
	}
	return allowed
}

// look is one round: observe, plan, report, act.
func (s *session) look(ctx context.Context) error {
	next := s.observe(ctx)
	s.state.Poll, s.state.Due = next.Poll, next.Due
	moved, err := s.report(ctx)
	if err != nil {
		return err
	}
	// A request that has just failed gets no more links.
	writes := slices.DeleteFunc(next.Writes, func(w plan.Write) bool { return moved[w.Owner] })
	if s.fresh = !s.pace.mayWrite(time.Now()); !s.fresh {
		err = s.act(ctx, writes)
	}
	for _, drift := range next.Drift {
		s.Reply.Drift(ctx, s.Name(s.parent), drift.Slot, drift.Reason, drift.Owners, drift.Repair)
	}
	return err
}

func (s *session) observe(ctx context.Context) plan.Plan {
	links, at := s.book.Value.Links(), time.Now()
	if len(links) == 0 {
		return s.book.Value.Plan(s.traits, plan.Read{At: at})
	}
	view, err := s.kind.Observe(ctx, s.parent, links)
	s.pace.polled(at, err)
	if err != nil {
		problem := cloud.Explain(err)
		s.Log.WarnContext(ctx, "a parent could not be read", "parent", s.state.Parent, "error", problem.Reason)
		s.book.Value.Unread(problem)
		return plan.Plan{Due: s.pace.retryRead(problem, len(s.owners) > 0)}
	}
	return s.book.Value.Plan(s.traits, plan.Read{View: view, At: at})
}

// count refreshes the number of parents that share this one's rate limit.
func (s *session) count(ctx context.Context) error {
	if time.Since(s.counted) < time.Second {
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

// waiting returns the owners that await this parent, in a steady order.
func (s *session) waiting() []*ledger.Owner {
	owners := make([]*ledger.Owner, 0, len(s.owners))
	for _, id := range slices.Sorted(maps.Keys(s.owners)) {
		owners = append(owners, s.owners[id])
	}
	return owners
}
