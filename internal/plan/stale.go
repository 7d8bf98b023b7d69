package plan

import (
	"slices"
	"time"
)

// A read may show the account as it was up to a minute ago, and the next may be
// older than the last. This file decides when a read of a slot can be believed.

const settling = "waiting for reads to show the last change"

// outlasted reports whether the read is too late to be from before the last write.
func (s *slot) outlasted() bool { return s.traits.Consistent || !s.at.Before(s.At.Add(Stale)) }

// settled reports whether the read can be taken to show the last write. One that
// agrees with a write which is known to have worked is right, however old it is.
func (s *slot) settled() bool {
	return s.outlasted() || s.agrees() && !s.at.Before(s.At.Add(Settle))
}

func (s *slot) agrees() bool {
	switch {
	case !s.Done && !s.Shown:
		return false
	case s.Op == Attach:
		return s.holds(s.Value)
	}
	return !s.seen.State.Present() || s.Prior != "" && s.holds(s.Prior)
}

// steady reports whether a change to an exclusive slot may begin. A kind that works in steps
// reads again at each, and one read from before the last write would send it the wrong way.
func (s *slot) steady() bool {
	return s.outlasted() || s.settled() && (s.traits.Volatile || s.Op != Attach)
}

// trusted reports whether the read can confirm the last write: it is too late
// to be showing the state from before the one that it undid.
func (s *slot) trusted() bool { return s.traits.Consistent || !s.at.Before(s.Trust) }

// removalOver reports whether a read that lacks the link shows that it has gone. A
// stale one may be from before the link was made. That does not matter once AWS
// has accepted the removal and had its drain time.
func (s *slot) removalOver() bool {
	if s.outlasted() || s.Op == Detach && s.trusted() {
		return true
	}
	if s.traits.Exclusive && !s.traits.Volatile {
		return false // Its kind may have found nothing to do, on a stale read of its own.
	}
	drained := !s.at.Before(s.At.Add(s.book.Drain))
	return s.Op == Detach && s.Done && drained && !s.at.Before(s.Trust.Add(Settle-Stale))
}

// mayShowAgain reports whether a stale read may show a value from an earlier time in the slot.
func (s *slot) mayShowAgain(value string) bool {
	return !s.traits.Exclusive || slices.Contains(s.Recent, value)
}

// showsEarlierHolder reports whether what reads as someone else's value may be one that Belay has just moved on from.
func (s *slot) showsEarlierHolder() bool {
	return s.foreign() && s.seen.Value != s.Prior && s.mayShowAgain(s.seen.Value) && !s.outlasted()
}

// mayBeBackByOthers reports whether a member that was seen to leave reads as present again,
// later than reads usually lag. Adding it now could take someone else's for Belay's.
func (s *slot) mayBeBackByOthers() bool {
	left := s.Op == Detach && s.Shown && !s.Owes()
	return s.traits.Members() && left && s.seen.State.Present() && !s.at.Before(s.At.Add(Settle)) && !s.outlasted()
}

// noteRecent adds values to those that a stale read may show.
func (r *Record) noteRecent(values ...string) {
	for _, value := range values {
		if value != "" && !slices.Contains(r.Recent, value) {
			r.Recent = append(r.Recent, value)
		}
	}
}

// settle waits for a read that can be believed, with fewer polls if that is likely to take long.
func (s *slot) settle() Status {
	const slowPoll = 2 * time.Second
	overdue := !s.at.Before(s.At.Add(Settle))
	if overdue || s.Op == Attach && s.Trust.Sub(s.at) > Settle {
		return s.excusedUntil(s.at.Add(slowPoll), settling)
	}
	status := s.waiting(settling)
	status.Excused = true
	return status
}

// awaitSettling is settle for a slot that nothing is done about before the usual lag has passed.
func (s *slot) awaitSettling() Status {
	if usual := s.At.Add(Settle); s.at.Before(usual) {
		return s.excusedUntil(usual, settling)
	}
	return s.settle()
}
