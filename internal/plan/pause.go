package plan

import (
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/link"
)

func (s *slot) paused() bool {
	return slices.ContainsFunc(s.stakes, func(c *Stake) bool { return c.Pause })
}

// justPaused reports whether a request has only just asked for the pause.
func (s *slot) justPaused() bool {
	return slices.ContainsFunc(s.stakes, func(c *Stake) bool { return c.Pause && s.at.Sub(c.entry.Entered) < Settle })
}

// pause takes a member out for a while, whoever added it.
func (s *slot) pause(winner *Stake) Status {
	replaced := s.evictor()
	if replaced != nil && replaced.Cause == link.Replaced && winner == nil && s.Paused {
		s.FoundBy, s.Evicting = replaced.owner, true // It is not to be put back.
	}
	// The instance is going whatever becomes of this, so an outage of Auto Scaling holds the drain up only briefly.
	if s.departing() && (s.around.Problem == nil || s.justPaused()) {
		ours := s.Ours
		if status, decided := s.leaveToGroup(); decided && !status.Lingers {
			s.Ours = ours // It is still claimed, and the group may be detached first.
			return status
		}
	}
	switch {
	case s.Paused:
		return s.drain()
	case s.seen.State == link.Leaving && s.traits.Members():
		return s.drainedByOthers()
	case !s.seen.State.Present() && s.removalOver():
		return s.trail()
	case !s.seen.State.Present():
		return s.settle()
	}
	write := s.detachment()
	write.Intent.Paused = true
	return s.write(write, true)
}

// putBack registers a member again that Belay found and paused. If its instance
// is stopped, that must wait until it starts, and nobody waits for it.
func (s *slot) putBack() Status {
	stopped := s.Problem != nil && s.Problem.Outlook == link.Doubtful
	forRule := slices.ContainsFunc(s.leaving, func(c *Stake) bool { return c.Group != "" })
	if stopped && (forRule && s.doubtedFor(Grace) || s.doubtedFor(s.patience())) && !s.seen.State.Present() {
		if !s.at.Before(s.Retry.Add(time.Minute)) { // The sweep has come by.
			s.plan.Writes = append(s.plan.Writes, s.attachment(s.asFound()))
		}
		return Status{Lingers: true, Reason: s.Problem.Reason + "; it was there before Belay, and is put back when it starts"}
	}
	status := s.make(s.asFound())
	if status.Outlook == link.Missing { // Its instance has ended.
		return Status{Passed: true}
	}
	return status
}

func (s *slot) asFound() *Stake {
	return &Stake{Claim: link.Claim{Link: link.Link{Slot: s.name, Options: s.Options}, Registered: true}, Asked: true}
}

// leaveDuringPause is the status of those who give up a member that is paused.
func (s *slot) leaveDuringPause(pause Status) Status {
	if s.traits.Members() && !pause.Passed && pause.Outlook == "" {
		return pause
	}
	return Status{Passed: true}
}
