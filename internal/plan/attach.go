package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/belay-aws/belay/internal/link"
)

const settling = "waiting for reads to show the last change"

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
		if winner == nil || c.outranks(winner) {
			winner = c
		}
	}
	return winner
}

func (s *Stake) outranks(other *Stake) bool {
	switch {
	case s.Asked || other.Asked:
		return s.Asked && (!other.Asked || s.Last < other.Last)
	case s.Passive != other.Passive:
		return other.Passive
	}
	return s.Last > other.Last
}

// make moves the slot towards a stake's link. The status passes once a read
// that can be trusted shows the link, whatever its health.
func (s *slot) make(w *Stake) Status {
	same := s.Op == Attach && s.Value == w.Value
	// A lagging read may still match options that the last write has just undone.
	if s.traits.Exclusive && (!same || !maps.Equal(s.Options, w.Options)) && !s.settled() {
		return s.until(s.At.Add(Settle), settling)
	}
	if s.Op == Detach && s.Shown && !s.Paused && s.settled() && s.seen.State.Present() {
		s.forget() // it left, so someone else has put it back
	}
	switch {
	case s.holds(w.Value) && (same || s.settled()):
		return s.confirm(w, same)
	case same && s.Done && !s.settled():
		return s.waiting(settling)
	}
	lost := same && s.Shown && !w.Asked
	repair := lost && s.repairs(w)
	if lost {
		s.drift(s.difference(), repair)
		if !repair {
			return Status{Outlook: link.Missing, Reason: s.Drifted}
		}
	}
	if s.foreign() && s.seen.Value != w.Value && !repair && !s.replaces(w) {
		return s.conflict(w)
	}
	return s.write(s.attachment(w), w.Asked || s.Paused)
}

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
		return s.waiting(settling)
	}
	if s.seen.State == link.Partial && (w.Asked || s.Ours || len(s.Memo) > 0) {
		return s.finish(w)
	}
	if !w.Passive {
		s.Options = w.Options
	}
	s.Shown, s.Paused, s.Left = true, false, false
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
	finishing := s.seen.State == link.Partial && s.seen.Value == w.Value
	switch {
	case finishing || s.Paused:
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
	case s.seen.State == link.Leaving && s.seen.Value == w.Value || s.Shown && s.seen.State == link.Absent:
		// Someone else has just removed it, and a lagging read may still call it healthy.
		next.Trust = s.at.Add(Settle)
	}
	write := s.change(next)
	write.Owner, write.Awaited = w.owner, w.Asked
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

// rate sets the status of a stake that is part of a request.
func (s *slot) rate(c, winner *Stake, made Status) {
	if !c.Asked && !c.Carried {
		return
	}
	poll := s.plan.Poll
	c.Status = s.standing(c, winner, made)
	if c.Carried {
		s.plan.Poll = poll
		if !c.Status.Passed {
			c.Status = Status{Passed: true, Warnings: []string{c.Status.Reason}, Outputs: s.seen.Outputs}
		}
	}
}

func (s *slot) standing(c, winner *Stake, made Status) Status {
	paused := slices.ContainsFunc(s.stakes, func(c *Stake) bool { return c.Pause })
	switch rival := s.rival(c); {
	case c.Pause:
		return made
	case paused:
		return s.waiting("it has been taken out while its instance is moved")
	case c.Verify:
		return s.check(c, winner)
	case rival != nil:
		return Status{Outlook: link.Hopeless, Reason: fmt.Sprintf("%s wants it to be %s: remove it from one of the two, then deploy again", link.OwnerName(rival.owner), rival.Value)}
	case c.Value != winner.Value:
		return s.waiting(fmt.Sprintf("%s has it as %s", link.OwnerName(winner.owner), winner.Value))
	case s.traits.Exclusive && c.Asked && !maps.Equal(c.Options, winner.Options):
		return s.waiting("it is " + link.OwnerName(winner.owner) + "'s turn") // the read was judged by that one's options
	case !made.Passed || len(made.Warnings) > 0:
		return made
	}
	return s.health(c)
}

// check rates a stake that only verifies.
func (s *slot) check(c, winner *Stake) Status {
	undoing := winner == nil && s.Ours && !s.Left
	switch {
	case !s.holds(c.Value) || undoing:
		return s.waiting(s.difference() + ", and Mode is verify, so Belay does not attach it")
	case !s.trusted() || !s.settled() && (s.Op != Attach || s.Value != c.Value):
		return s.waiting(settling)
	}
	return s.health(c)
}

// health rates a stake whose link is there.
func (s *slot) health(c *Stake) Status {
	seen := s.seen
	switch {
	case seen.Fatal && seen.State == link.Broken:
		return Status{Outlook: link.Missing, Reason: seen.Reason}
	case seen.Fatal:
		return Status{Outlook: link.Hopeless, Reason: seen.Reason}
	case seen.State == link.Working || c.Registered && seen.State != link.Partial:
		return Status{Passed: true, Warnings: seen.Warnings, Outputs: seen.Outputs}
	case seen.State == link.Broken || seen.State == link.Blocked && s.doubtedFor(Grace):
		return Status{Outlook: link.Missing, Reason: seen.Reason}
	}
	return s.waiting(seen.Reason)
}

// difference says how the slot differs from a link that is wanted there.
func (s *slot) difference() string {
	switch {
	case s.seen.State == link.Leaving:
		return "it is being detached"
	case s.seen.State.Present() && s.traits.Exclusive:
		return "it holds " + s.seen.Value
	}
	return cmp.Or(s.seen.Reason, "it is not attached")
}

// watch notes drift in a slot that is only verified.
func (s *slot) watch() {
	switch i := slices.IndexFunc(s.stakes, func(c *Stake) bool { return c.Verify && !c.Asked && c.Until == 0 && !s.holds(c.Value) }); {
	case i < 0:
		s.heal()
	case s.settled() && !s.Paused:
		s.drift(s.difference(), false)
	}
}

// drift notes that a held link is not as claimed, once for each episode.
func (s *slot) drift(reason string, repair bool) {
	var owners []string
	for _, c := range s.stakes {
		if !c.Asked && !slices.Contains(owners, c.owner) {
			owners = append(owners, c.owner)
		}
	}
	if s.Drifted == "" && len(owners) > 0 {
		s.plan.Drift = append(s.plan.Drift, Drift{Slot: s.name, Reason: reason, Owners: owners, Repair: repair})
	}
	if len(owners) > 0 {
		s.Drifted = reason
	}
}

func (s *slot) heal() {
	s.plan.Healed = s.plan.Healed || s.Drifted != ""
	s.Drifted = ""
}
