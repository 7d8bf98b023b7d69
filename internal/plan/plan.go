package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/link"
)

// Plan is what to do about a parent after one read.
type Plan struct {
	Writes []Write
	// Poll asks for another read soon.
	Poll bool
	// Due is when a read is next needed otherwise, if ever.
	Due time.Time
	// Drift lists the links that have newly been found not as claimed.
	Drift []Drift
	// Losses lists the capacity that has newly been found lost.
	Losses []Drift
	// Noted is whether a held link has got better or worse in a way that must be stored.
	Noted bool
}

// Write is one change to make, with the intent to store first.
type Write struct {
	link.Change
	Intent Intent
	// Owner is whose claim an attach serves.
	Owner string
	// Withdraws is set if a load balancer's other writers must hear of the removal first.
	Withdraws *Withdrawal
}

// Drift is a held link that someone else has removed or changed.
type Drift struct {
	Slot, Reason string
	Owners       []string
	Repair       bool
	// Rule is the launch rule whose instance has left, for such a loss.
	Rule string
}

// Read is one look at a parent.
type Read struct {
	link.View
	// At is when the call began.
	At time.Time
	Surroundings
}

// slot is one slot's part of the problem.
type slot struct {
	name    string
	stakes  []*Stake // most senior first
	leaving []*Stake
	*Record

	seen   link.Seen
	around *Surroundings
	at     time.Time
	book   *Book
	traits link.Traits
	plan   *Plan
}

// slots gathers the book by slot, in name order.
func (b *Book) slots() []*slot {
	byName := make(map[string]*slot, len(b.Records))
	get := func(name string) *slot {
		if byName[name] == nil {
			byName[name] = &slot{name: name, Record: b.record(name), book: b}
		}
		return byName[name]
	}
	for name := range b.Records {
		get(name)
	}
	for owner, entry := range b.Entries {
		for _, s := range entry.Stakes {
			s.owner, s.entry = owner, entry
			get(s.Slot).stakes = append(get(s.Slot).stakes, s)
		}
		for _, s := range entry.Leaving {
			s.owner, s.entry = owner, entry
			get(s.Slot).leaving = append(get(s.Slot).leaving, s)
		}
	}
	for _, s := range byName {
		slices.SortFunc(s.stakes, func(a, b *Stake) int {
			return cmp.Or(cmp.Compare(a.seniority(), b.seniority()), cmp.Compare(a.First, b.First), cmp.Compare(a.owner, b.owner))
		})
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *slot) int { return cmp.Compare(a.name, b.name) })
}

// Links returns what a read must cover.
func (b *Book) Links() []link.Tracked {
	var links []link.Tracked
	for _, s := range b.slots() {
		if len(s.stakes) > 0 || s.Owes() || s.Left || s.evictor() != nil {
			links = append(links, s.tracked())
		}
	}
	return links
}

func (s *slot) tracked() link.Tracked {
	t := link.Tracked{Link: link.Link{Slot: s.name, Value: s.Value, Options: s.Options}, Ours: s.Ours, New: s.Op == "", Memo: maps.Clone(s.Memo)}
	for _, c := range s.stakes {
		if c.Asked || c.Carried {
			t.Awaited, t.Since, t.Capacity = true, c.entry.Began, max(t.Capacity, c.Capacity)
		}
	}
	t.Held = len(s.stakes) > 0 && !slices.ContainsFunc(s.stakes, func(c *Stake) bool { return c.Asked || c.Pause || c.Unmet })
	switch winner := s.winner(); {
	case winner != nil:
		t.Link = winner.Link
	case len(s.stakes) > 0 && !s.Owes() && s.evictor() == nil:
		t.Link = s.stakes[len(s.stakes)-1].Link
	default:
		t.Removing = true
	}
	return t
}

// Plan brings the book's statuses up to date with a read, and returns what to do next.
func (b *Book) Plan(traits link.Traits, read Read) Plan {
	var plan Plan
	slots, wasExcused := b.slots(), b.excusedEntries()
	var departed []*Stake
	for _, s := range slots {
		s.seen, s.at, s.around, s.traits, s.plan = read.Slots[s.name], read.At, &read.Surroundings, traits, &plan
		departed = append(departed, s.newlyDeparted()...)
		s.State, s.Reason = s.seen.State, s.seen.Reason
		if read.Gone {
			s.parentGone()
		} else {
			s.decide()
		}
	}
	if !read.Gone {
		b.Gone = time.Time{}
		b.keepHealthy(slots, read, &plan)
		b.noteDepartures(departed, slots, read, &plan)
	}
	for _, s := range slots {
		s.prune()
	}
	plan.Poll = plan.Poll || len(plan.Writes) > 0
	b.keepTime(read.At, wasExcused, &plan)
	if traits.Members() && read.Slots != nil {
		b.Others = nil
		for name, seen := range read.Slots {
			if b.Records[name] == nil && seen.State != link.Absent {
				b.Others = append(b.Others, name)
			}
		}
		slices.Sort(b.Others)
	}
	for owner := range b.Entries {
		b.tidy(owner)
	}
	return plan
}

func (s *slot) decide() {
	if s.Op == Attach && (s.Done || s.Shown) && s.outlasted() {
		s.Was = "" // the write has held, so the earlier value can only be back by someone else's hand
	}
	winner := s.winner()
	var made, released Status
	switch {
	case s.paused():
		made = s.pause(winner)
		released = s.leaveDuringPause(made)
	case winner != nil:
		made = s.make(winner)
		released = s.handBack(winner, made)
	case s.Paused && !s.Ours && !s.Evicting && s.evictor() == nil:
		released = s.putBack()
		made = released
	default:
		released = s.remove()
	}
	for _, c := range s.stakes {
		s.rate(c, winner, made)
	}
	if winner == nil {
		s.watch()
	}
	s.watchHealth()
	for _, c := range s.leaving {
		switch {
		case c.Status.Passed:
		case winner != nil && winner.Value == c.Value:
			c.Status = Status{Passed: true}
		default:
			c.Status = released
		}
	}
}

// parentGone settles a slot whose parent does not exist. A parent that was
// just created may not show yet, so it takes a second look to be sure.
func (s *slot) parentGone() {
	reason := "the " + s.traits.Noun + " no longer exists"
	asked := slices.ContainsFunc(s.stakes, func(c *Stake) bool { return c.Asked })
	patience := Settle
	if s.followsChange() { // The parent may be as new as the instance that has just launched.
		patience = Stale
	}
	sure := s.settled() && (!asked || s.doubtedFor(patience))
	s.plan.Poll = s.plan.Poll || !sure
	for _, c := range s.stakes {
		switch {
		case c.Carried || c.Pause && sure:
			c.Status = Status{Passed: true, Warnings: []string{reason}}
		case c.Asked && sure && c.Registration && c.Named != nil && !c.Retried:
			c.Status = s.until(s.at.Add(Grace), reason+": make it again with the same name, VPC, scheme and port")
		case c.Asked && sure:
			c.Status = Status{Outlook: link.Missing, Reason: reason + ": name one that does"}
		case c.Asked:
			c.Status = Status{Reason: reason}
		}
	}
	for _, c := range s.leaving {
		c.Status = Status{Passed: sure, Reason: reason}
	}
	if sure {
		s.Intent, s.Memo = Intent{}, nil
		s.drift(reason, false)
		s.book.Gone = Earliest(s.book.Gone, s.at)
	}
}

// prune drops a record that has nothing more to say, and the times of an attach
// that is long over, which would be most of a large book's size.
func (s *slot) prune() {
	switch {
	case !s.outlasted():
	case s.FoundBy != "" && s.at.Sub(s.At) < Memory:
	case len(s.stakes) == 0 && !s.Owes() && !s.Left && s.evictor() == nil:
		delete(s.book.Records, s.name)
	case s.Op == Attach && s.Shown && s.trusted():
		s.At, s.Trust, s.Recent = time.Time{}, time.Time{}, nil
	}
}

func (s *slot) holds(value string) bool { return s.seen.State.Present() && s.seen.Value == value }

// doubtedFor reports whether a problem that may be a passing one has lasted.
func (s *slot) doubtedFor(patience time.Duration) bool {
	if s.Doubted.IsZero() {
		s.Doubted = s.at
	}
	return s.at.Sub(s.Doubted) >= patience
}

// waiting asks for another read soon.
func (s *slot) waiting(reason string) Status {
	s.plan.Poll = true
	return Status{Reason: reason}
}

// until asks for another read at a known time.
func (s *slot) until(due time.Time, reason string) Status {
	s.plan.Due = Earliest(s.plan.Due, due)
	return Status{Reason: reason}
}

// excusedUntil is until, for a wait that does not count against Timeout.
func (s *slot) excusedUntil(due time.Time, reason string) Status {
	status := s.until(due, reason)
	status.Excused = true
	return status
}

// Earliest returns the earlier of two times, where zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
