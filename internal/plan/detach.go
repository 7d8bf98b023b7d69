package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/belay-aws/belay/internal/link"
)

// remove undoes Belay's work in a slot that no claim wants. The status passes
// once there is nothing left to undo.
func (s *slot) remove() Status {
	var status Status
	if s.departing() {
		if status, decided := s.leaveToGroup(); decided {
			return status
		}
	}
	evictor := s.evictor()
	switch {
	case s.Left && (!s.settled() || s.seen.State.Present() && !s.foreign()):
		return Status{Passed: true, Warnings: []string{s.Why}}
	case s.Left:
		status.Passed = true
	case evictor != nil && s.Paused:
		s.FoundBy, s.Evicting = evictor.owner, true
		status = s.drain()
	case evictor != nil && !s.Evicting && s.seen.State != link.Absent:
		if s.Op == Detach && !s.outlasted() { // What reads as found may be the member that Belay has just removed.
			return s.settle()
		}
		return s.evict(evictor)
	case evictor != nil && !s.Owes() && s.Op == Attach: // It has gone already.
		status.Passed = true
	case !s.Owes():
		return s.leaveFound()
	case s.traits.Exclusive:
		status = s.restore()
	default:
		status = s.drain()
	}
	if status.Passed {
		if s.Op == Attach && (s.traits.Exclusive || s.Shown) { // It went by another hand, and a later read may still show it.
			s.At = s.at
			s.noteRecent(s.Value)
		}
		s.forget()
		s.Memo = nil
		s.clearProblem()
	}
	return status
}

// drainedByOthers waits for a drain that someone else began, and whose end is not known.
func (s *slot) drainedByOthers() Status { return s.until(s.at.Add(3*time.Second), s.seen.Reason) }

// restore empties an exclusive slot, or puts back what Belay displaced. AWS
// would remove whoever's value is there, so it acts only on a read that shows
// Belay's own.
func (s *slot) restore() Status {
	if !s.steady() && s.Op == Attach {
		return s.awaitSettling()
	}
	mine := s.seen.State != link.Absent && s.owns(s.seen.Value) && s.seen.Value != s.Prior
	// A kind that must break before it makes can be stopped between the two.
	between := s.Prior != "" && s.seen.State == link.Absent && !s.Shown
	switch {
	case (mine || between) && s.Op == Detach && s.Done && !s.settled():
		return s.settle()
	case len(s.Memo) > 0 || between || mine && s.seen.State != link.Leaving:
		return s.write(s.detachment(), true)
	case mine:
		status := s.waiting(cmp.Or(s.seen.Reason, s.difference()))
		status.Excused = s.seen.Delayed
		return status
	case s.Op == Detach && !s.removalOver() || s.Op != Detach && !s.trusted():
		return s.settle()
	case s.foreign() && s.seen.Value != s.Prior && s.Op == Attach && s.Shown:
		return Status{Passed: true, Warnings: []string{fmt.Sprintf("someone else has changed it to %s, so it was left", s.seen.Value)}}
	}
	return Status{Passed: true}
}

// drain takes a member out. It goes by the ledger: a read that does not show
// the member yet is no reason to leave it behind.
func (s *slot) drain() Status {
	accepted := s.Op == Detach && s.Done
	switch {
	case s.seen.State == link.Absent && s.removalOver() && len(s.Memo) == 0:
		return s.trail()
	case s.seen.State == link.Leaving && (accepted || s.removalOver()):
		if s.Op == Attach { // someone else began it
			s.Op, s.At = Detach, s.at
		}
		s.Done, s.Shown = true, true
		return s.draining()
	case accepted && (!s.settled() || !s.removalOver()):
		return s.settle()
	case accepted && s.seen.State == link.Broken && s.at.Before(s.At.Add(s.book.Drain+Settle)):
		return s.draining() // a member that is dead may drain without saying so
	case s.Op == Detach && s.Shown && len(s.Memo) == 0 && (!s.Paused || s.seen.Halted):
		return Status{Passed: true} // It left, and either someone else has put it back or it takes no traffic.
	}
	return s.write(s.detachment(), true)
}

// draining sleeps through the drain time, whose end is known. A drain that has
// begun cannot be hurried, so its request does not run out of time meanwhile.
func (s *slot) draining() Status {
	end := s.At.Add(s.book.Drain)
	if !end.After(s.at) {
		status := s.waiting(s.seen.Reason)
		status.Excused = s.at.Before(end.Add(Stale)) // The read may be from before the end.
		return status
	}
	if s.traits.DrainsEarly {
		end = Earliest(end, s.at.Add(max(time.Second, s.at.Sub(s.At))))
	}
	return s.excusedUntil(end, s.seen.Reason)
}

// trail waits for the connections that a load balancer still sends to a member which it no longer lists.
func (s *slot) trail() Status {
	if end := s.At.Add(s.book.Trail); s.Op == Detach && s.book.Trail > 0 && s.at.Before(end) {
		return s.excusedUntil(end, "it is deregistered, and the Network Load Balancer may still be sending it connections")
	}
	return Status{Passed: true}
}

// lastToLeave returns a stake that waits for the slot to be emptied, if any does.
// It is the link's own if that is among them.
func (s *slot) lastToLeave() (last *Stake) {
	for _, c := range s.leaving {
		if !c.Status.Passed && (last == nil || c.Value == s.Value) {
			last = c
		}
	}
	return last
}

func (s *slot) detachment() Write {
	next := s.Intent
	if s.Op != Detach {
		next.Op, next.Trust = Detach, s.At.Add(Stale)
	}
	if last := s.lastToLeave(); last != nil && last.Value != s.Value {
		// The link's own claim went before this one, and its leave to stop an instance with it.
		next.Options = last.Options
	}
	write := s.change(next)
	write.Removing = true
	if s.owns(s.seen.Value) && s.seen.State != link.Absent {
		write.Value = s.seen.Value
	}
	return write
}
