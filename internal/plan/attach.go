package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/belay-aws/belay/internal/link"
)

// rival returns the older stake of another scope that wants the slot differently.
func (s *slot) rival(c *Stake) *Stake {
	for _, other := range s.stakes {
		if other == c {
			break
		}
		if !other.Verify && other.Scope != c.Scope && other.Value != c.Value && s.rival(other) == nil {
			return other
		}
	}
	return nil
}

// winner returns the stake that the slot should follow. Requests take their
// turns, oldest first, so that each sees its own link work; after that the
// newest claim holds, and an older one gets the slot back when that one goes.
func (s *slot) winner() *Stake {
	var winner *Stake
	for _, c := range s.stakes {
		if c.Verify || c.Pause || s.rival(c) != nil {
			continue
		}
		if winner == nil || s.outranks(c, winner) {
			winner = c
		}
	}
	return winner
}

func (s *slot) outranks(c, other *Stake) bool {
	switch {
	case c.Yields != other.Yields:
		return other.Yields
	case c.Yields && (c.Value == s.Value || other.Value == s.Value):
		return c.Value == s.Value
	case c.Asked || other.Asked:
		return c.Asked && (!other.Asked || c.Last < other.Last)
	case c.Passive != other.Passive:
		return other.Passive
	}
	return c.Last > other.Last
}

// make moves the slot towards a stake's link. The status passes once a read
// that can be trusted shows the link, whatever its health.
func (s *slot) make(w *Stake) Status {
	same := s.Op == Attach && s.Value == w.Value
	if s.traits.Exclusive && (!same || !maps.Equal(s.Options, w.Options)) {
		// A stale read may still match options that the last write has just undone.
		if !s.steady() || same && s.mayShowAgain(w.Value) && !s.outlasted() {
			return s.awaitSettling()
		}
	}
	if s.Op == Detach && s.Shown && !s.Paused && s.settled() && s.seen.State.Present() {
		s.forget() // it left, so someone else has put it back
	}
	switch {
	case s.holds(w.Value) && (same || s.settled()):
		return s.confirm(w, same)
	case same && s.Done && !s.settled(), s.showsEarlierHolder(), s.mayBeBackByOthers():
		return s.settle()
	}
	if s.obstructs(w) {
		if !w.Asked {
			s.drift(s.seen.Obstacle, false)
		}
		return Status{Outlook: link.Hopeless, Reason: s.seen.Obstacle}
	}
	if w.Yields && s.foreign() && s.seen.State == link.Working && s.replaces(w) {
		return yielded()
	}
	lost := same && s.Shown && (!w.Asked || w.Retried)
	if lost && s.seen.Halted { // AWS has dropped an instance that has ended. That is a loss, and not drift.
		return Status{Outlook: link.Missing, Reason: s.seen.Reason}
	}
	interrupted := same && s.Ours && s.Drifted != "" && !w.Asked // A repair has stored its intent, and got no further.
	repair := (lost || interrupted) && s.repairs(w)
	if lost {
		s.drift(s.difference(), repair)
		if !repair {
			return Status{Outlook: link.Missing, Reason: s.difference()}
		}
	}
	if s.foreign() && s.seen.Value != w.Value && !repair && !s.replaces(w) {
		return s.conflict(w)
	}
	return s.write(s.attachment(w), w.Asked || s.Paused)
}

// obstructs reports whether a stake wants a slot that its holder must keep. Under
// OnConflict: warn, a stranger keeps it anyway.
func (s *slot) obstructs(w *Stake) bool {
	leaves := s.foreign() && w.OnConflict == link.ConflictWarn
	return s.seen.Obstacle != "" && s.seen.Value != w.Value && !leaves
}

// yielded is the status of a claim that leaves the slot to its holder for now.
func yielded() Status { return Status{Passed: true, Outputs: link.Contested.Outputs()} }

// repairs reports whether any claim on a stake's link wants drift put right.
func (s *slot) repairs(w *Stake) bool {
	return slices.ContainsFunc(s.stakes, func(c *Stake) bool { return c.Repair && !c.Verify && !c.Passive && c.Value == w.Value })
}

// replaces reports whether a stake, or another that is waiting for the same
// link, may displace someone else's value.
func (s *slot) replaces(w *Stake) bool {
	return slices.ContainsFunc(s.stakes, func(c *Stake) bool {
		return (c == w || c.Asked && !c.Verify && c.Value == w.Value) && c.OnConflict == link.ConflictReplace
	})
}

// foreign reports whether an exclusive slot holds someone else's value.
func (s *slot) foreign() bool {
	return s.traits.Exclusive && s.seen.State.Present() && !s.owns(s.seen.Value)
}

// confirm handles a slot that reads as the stake wants it.
func (s *slot) confirm(w *Stake, same bool) Status {
	switch {
	case same:
	case s.owns(w.Value) || s.Paused: // the write that would have changed it was lost
		s.Op, s.Value, s.Was, s.Done, s.Left = Attach, w.Value, "", true, false
	default: // it was there before, and stays
		s.Intent = Intent{Op: Attach, Value: w.Value, Options: w.Options, At: s.at, Done: true}
	}
	if !s.trusted() {
		return s.settle()
	}
	if s.seen.State == link.Partial && (w.Asked || s.Ours || len(s.Memo) > 0) {
		return s.finish(w)
	}
	if !w.Passive {
		s.Options = w.Options
	}
	s.Shown, s.Paused, s.Left = true, false, false
	s.Ours, s.Evicting = s.Ours && !s.returnsAsFound(), false
	if !s.Ours || s.finder() != nil {
		s.FoundBy = ""
	}
	s.clearProblem()
	s.heal()
	return Status{Passed: true}
}

// finish handles a link that needs another Attach. If it was whole before,
// someone else has changed it, and that is drift.
func (s *slot) finish(w *Stake) Status {
	wasWhole := s.Shown && maps.Equal(s.Options, w.Options)
	if wasWhole && !s.settled() || s.Done && s.Tries > 0 && s.at.Before(s.Retry) {
		return s.waiting(s.seen.Reason)
	}
	if wasWhole && !w.Asked {
		if s.drift(s.seen.Reason, s.repairs(w)); !s.repairs(w) {
			return Status{Outlook: link.Missing, Reason: s.seen.Reason}
		}
	}
	return s.write(s.attachment(w), w.Asked)
}

func (s *slot) conflict(w *Stake) Status {
	holder := fmt.Sprintf("it holds %s, which Belay did not put there", s.seen.Value)
	switch {
	case w.OnConflict == link.ConflictWarn:
		return Status{Passed: true, Warnings: []string{fmt.Sprintf("%s, so it was left and %s was not set", holder, w.Value)}}
	case !w.Asked:
		s.drift(holder, false)
	case w.OnConflict == link.ConflictWait:
		return s.waiting(holder + ": free it, or set OnConflict: replace")
	}
	return Status{Outlook: link.Hopeless, Reason: holder + ": free it, or set OnConflict to replace or warn"}
}

// attachment is the write that gives the slot to a stake.
func (s *slot) attachment(w *Stake) Write {
	next := s.Intent
	next.Op, next.Value, next.Options, next.Left = Attach, w.Value, w.Options, false
	next.Evicting = false
	finishing := s.seen.State == link.Partial && s.seen.Value == w.Value
	switch {
	case finishing || s.Paused:
	case s.returnsAsFound():
		next.Ours = false
	case s.foreign():
		next.Ours, next.Was, next.Prior = true, "", s.seen.Value
	case s.traits.Exclusive && s.seen.State != link.Absent && s.seen.Value != w.Value:
		next.Ours, next.Was = true, s.seen.Value
	default:
		next.Ours = true
	}
	switch {
	case s.Op == Detach || s.Op == Attach && s.Value != w.Value:
		next.Trust = s.At.Add(Settle)
		if s.mayShowAgain(w.Value) {
			next.Trust = s.At.Add(Stale)
		}
	case s.seen.State == link.Leaving && s.seen.Value == w.Value || s.Shown && s.seen.State == link.Absent:
		// Someone else has removed it, and a stale read may still call it healthy.
		next.Trust = Earliest(s.DriftedAt, s.at).Add(Stale)
	}
	write := s.change(next)
	// A retry has had its look once reads have settled. It does not wait out another Timeout.
	looked := w.Repeated && !s.at.Before(w.entry.Entered.Add(Settle))
	write.Owner, write.Awaited = w.owner, w.Asked && !looked
	return write
}

// handBack is the status of those who gave up an exclusive slot that an older
// claim now gets back. A claim that is asked answers for the slot itself.
func (s *slot) handBack(w *Stake, made Status) Status {
	switch {
	case w.Asked || made.Passed:
		return Status{Passed: true}
	case made.Outlook != "":
		return Status{Passed: true, Warnings: []string{fmt.Sprintf("it could not go back to %s: %s", w.Value, made.Reason)}}
	}
	return made
}
