package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/belay-aws/belay/internal/link"
)

// rate sets the status of a stake that is part of a request.
func (s *slot) rate(c, winner *Stake, made Status) {
	if !c.Asked && !c.Carried {
		return
	}
	poll := s.plan.Poll
	c.Status = s.standing(c, winner, made)
	if c.Carried && !s.mustStayWell(c) {
		s.plan.Poll = poll
		if !c.Status.Passed {
			c.Status = Status{Passed: true, Warnings: []string{c.Status.Reason}, Outputs: s.seen.Outputs}
		}
	}
}

// mustStayWell reports whether a carried stake counts towards its request's
// verdict. A member that was sick when the request began does not, nor does one
// that is out of service on purpose.
func (s *slot) mustStayWell(c *Stake) bool {
	if !s.traits.Members() {
		return false
	}
	if c.Before == "" {
		c.Before = Sick
		// A rollback that ran out of time may hold a member that Belay has yet to try.
		untried := !c.Verify && s.Op != Attach && s.Problem == nil && s.Drifted == "" && !s.seen.Halted && !s.seen.State.Present()
		if s.seen.State == link.Working || s.seen.State == link.Pending || untried {
			c.Before = Sound
		}
	}
	return c.Before == Sound && !s.paused()
}

func (s *slot) standing(c, winner *Stake, made Status) Status {
	switch rival := s.rival(c); {
	case c.Pause:
		return made
	case s.paused():
		return s.waiting("it has been taken out while its instance is out of service")
	case c.Verify:
		return s.check(c, winner)
	case rival != nil:
		return Status{Outlook: link.Hopeless, Reason: fmt.Sprintf("%s wants it to be %s: remove it from one of the two, then deploy again", link.OwnerName(rival.owner), rival.Value)}
	case c.Value != winner.Value && c.Yields:
		return yielded()
	case c.Value != winner.Value:
		return s.waiting(fmt.Sprintf("%s has it as %s", link.OwnerName(winner.owner), winner.Value))
	case s.traits.Exclusive && c.Asked && !c.ReadsLike(winner.Link):
		return s.waiting("it is " + link.OwnerName(winner.owner) + "'s turn") // the read was judged by that one's options
	case !made.Passed || len(made.Warnings)+len(made.Outputs) > 0:
		return made
	}
	return s.health(c)
}

// check rates a stake that only verifies.
func (s *slot) check(c, winner *Stake) Status {
	undoing := winner == nil && s.Ours && !s.Left
	switch {
	case c.Cause == link.Stopping && winner == nil && (undoing || s.Op == Detach && (!s.Paused || s.Evicting)):
		return Status{Passed: true} // Its owner has let go of it while its instance was stopped.
	case !s.holds(c.Value) || undoing:
		return s.await(c, s.difference()+", and Mode is verify, so Belay does not attach it")
	case !s.trusted() || !s.settled() && (s.Op != Attach || s.Value != c.Value):
		return s.settle()
	}
	return s.health(c)
}

// health rates a stake whose link is there.
func (s *slot) health(c *Stake) Status {
	seen := s.seen
	if seen.State != link.Blocked && s.Problem == nil {
		s.Doubted = time.Time{}
	}
	switch {
	case seen.Fatal && seen.State == link.Broken:
		return Status{Outlook: link.Missing, Reason: seen.Reason}
	case seen.Fatal:
		return Status{Outlook: link.Hopeless, Reason: seen.Reason}
	case seen.State == link.Working || c.Registered && seen.State != link.Partial:
		return Status{Passed: true, Warnings: seen.Warnings, Outputs: seen.Outputs}
	case seen.State == link.Broken || seen.State == link.Blocked && s.doubtedFor(s.patience()):
		return Status{Outlook: link.Missing, Reason: seen.Reason}
	}
	return s.await(c, seen.Reason)
}

// mayMissNews reports whether the read may be older than the event that brought a retry about.
func (s *slot) mayMissNews(c *Stake) bool {
	return c.Verify && s.at.Before(c.entry.Entered.Add(Settle))
}

// await is the status of a stake whose link does not work yet.
func (s *slot) await(c *Stake, reason string) (status Status) {
	switch {
	case c.Retried && s.settled() && !s.mayMissNews(c):
		return Status{Outlook: link.Missing, Reason: reason}
	case s.seen.ReadAfter > 0:
		status = s.until(s.at.Add(s.seen.ReadAfter), reason)
	default:
		status = s.waiting(reason)
	}
	status.Excused = s.seen.Delayed
	return status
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
