package plan

import (
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/link"
)

// This file has what becomes of a link that Belay did not make, or did not make alone.

// evictor returns the stake, if any, whose going drains a member that Belay found.
func (s *slot) evictor() *Stake {
	if s.Ours {
		return nil
	}
	for _, c := range s.leaving {
		isMember := c.Value == "" && c.Cause.DrainsFound()
		if isMember && !c.Status.Passed {
			return c
		}
	}
	return nil
}

// finder returns the claim, if any, of the owner that once found the member and drained it.
func (s *slot) finder() *Stake {
	for _, c := range s.stakes {
		if c.owner == s.FoundBy && !c.Verify && !c.Pause {
			return c
		}
	}
	return nil
}

// returnsAsFound reports whether a member comes back as it was found, so that a Delete
// still leaves it. That holds even if another owner has added it meanwhile.
func (s *slot) returnsAsFound() bool {
	finder := s.finder()
	return finder != nil && (finder.Returning || finder.Registration)
}

// evict begins to drain a member that Belay found.
func (s *slot) evict(evictor *Stake) Status {
	if s.seen.State == link.Leaving {
		return s.drainedByOthers()
	}
	write := s.detachment()
	write.Intent.FoundBy, write.Intent.Evicting = evictor.owner, true
	return s.write(write, true)
}

// leaveFound is the status of those who give up a link that is not Belay's. An
// update that drops a found route, subnet or device is told that it stays.
func (s *slot) leaveFound() Status {
	for _, c := range s.leaving {
		inPlace := s.Op == Attach && s.Shown && s.Value == c.Value && s.Drifted == ""
		if c.Cause == link.Replaced && c.Value != "" && inPlace {
			return Status{Passed: true, Warnings: []string{"it was there before Belay, so it stays: remove it yourself if it is not wanted"}}
		}
	}
	return Status{Passed: true}
}

// departing reports whether Belay is about to take a member out of a load balancer.
func (s *slot) departing() bool {
	switch {
	case !s.traits.Members() || !s.seen.State.Present():
		return false
	case s.Op == Detach && s.Done && s.Owes() && !s.settled():
		return false
	case s.paused():
		return true
	}
	return s.winner() == nil && (s.Owes() || s.evictor() != nil)
}

// leaveToGroup keeps Belay from removing a member that an Auto Scaling group has
// on the load balancer too. AWS holds one registration for both.
func (s *slot) leaveToGroup() (status Status, decided bool) {
	if problem := s.around.Problem; problem != nil {
		status = s.until(s.at.Add(2*time.Second), problem.Reason)
		status.Excused = problem.Excused
		return status, true
	}
	registrar := s.around.Registrars[s.name]
	group := registrar.Group
	if group == "" || s.Paused && !s.outlasted() { // Only a later read shows that the group has registered it again.
		return Status{}, false
	}
	if registrar.Joining && s.Ours {
		// The group may register it at any moment, or be detached first and never take it out.
		return Status{Lingers: true, Reason: "it stays for now, because Auto Scaling group " + group + " is about to register it too"}, true
	}
	status.Passed = true
	if s.Ours || slices.ContainsFunc(s.leaving, func(c *Stake) bool { return c.Cause == link.Replaced }) {
		status.Warnings = []string{"it stays, because Auto Scaling group " + group + " registers it too"}
	}
	s.Intent = Intent{Op: Attach, Options: s.Options, At: s.At, Done: true, Shown: true}
	return status, true
}
