package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay-aws/belay/internal/link"
)

// Surroundings are what must be known, beyond the parent itself, before a member
// of a load balancer may go. Departing says which members they are needed for.
type Surroundings struct {
	// Registrars are the Auto Scaling groups that register members too, by slot.
	Registrars map[string]link.Registrar
	// Withdrawn are the parent's own members that an Auto Scaling group's writer is removing.
	Withdrawn []string
	// Balancers are the load balancers that the parent's links carry members to.
	Balancers map[link.Parent]*Capacity
	// Problem is why any of that could not be read. No member goes meanwhile.
	Problem *link.Problem
}

// Withdrawal is the members that one write takes out of a load balancer.
type Withdrawal struct {
	// Balancer is zero if it is the parent itself.
	Balancer link.Parent
	Slots    []string
}

// Departing returns the members that a plan for this read may take out, and
// whether KeepHealthy applies to any of them.
func (b *Book) Departing(traits link.Traits, read Read) (slots []string, guarded bool) {
	if !traits.Members() || !b.mayRemove() {
		return nil, false
	}
	for _, s := range b.slots() {
		s.seen, s.at, s.traits = read.Slots[s.name], read.At, traits
		if s.departing() {
			slots = append(slots, s.name)
			guarded = guarded || s.guard() != nil
		}
	}
	return slots, guarded
}

// mayRemove is a quick test that spares most reads the work of Departing.
func (b *Book) mayRemove() bool {
	claimed := make(map[string]bool, len(b.Records))
	for _, entry := range b.Entries {
		for _, c := range entry.Stakes {
			if c.Pause {
				return true
			}
			claimed[c.Slot] = claimed[c.Slot] || !c.Verify
		}
		if len(entry.Leaving) > 0 {
			return true
		}
	}
	for name, r := range b.Records {
		if r.Owes() && !claimed[name] {
			return true
		}
	}
	return false
}

// guard returns the stake whose change makes the slot's removal subject to
// KeepHealthy, if there is one. An instance that leaves by itself is never held back.
func (s *slot) guard() (guard *Stake) {
	causes := s.leaving
	if s.paused() {
		causes = slices.DeleteFunc(slices.Clone(s.stakes), func(c *Stake) bool { return !c.Pause })
	}
	for _, c := range causes {
		switch {
		case c.Status.Passed && !c.Pause:
		case c.Cause == link.Departed:
			return nil
		case c.Cause.Guarded() && guard == nil:
			guard = c
		}
	}
	return guard
}

// removal is a planned write that takes members out of a load balancer.
type removal struct {
	*slot
	write Write
	Withdrawal
	from *Capacity
}

// keepHealthy holds back the removals that would take a load balancer below
// KeepHealthy. It comes after every slot has been decided, since it needs them all.
func (b *Book) keepHealthy(slots []*slot, read Read, plan *Plan) {
	removals, others := b.removals(slots, read, plan.Writes)
	if len(removals) == 0 {
		return
	}
	plan.Writes = others
	changes := map[string][]removal{}
	for _, r := range removals {
		guard := r.guard()
		switch claimant := r.claimant(); {
		case claimant != "":
			r.keepFor(claimant)
		case guard != nil && r.from.mayBeNeeded(r.Slots, guard.Claim) && !r.doubtedFor(Stale):
			r.hold(Status{Reason: "it reads as starting, and KeepHealthy needs it if that read is old"})
		case guard == nil || !r.from.serves(r.Slots):
			r.allow() // Removing a member that is not healthy is always allowed.
		case guard.Cause == link.RolledBack: // A rollback leaves only the members that are needed.
			changes[r.name] = []removal{r}
		default: // An update takes all of its healthy members out or none.
			change := guard.owner + " " + r.Balancer.Key()
			changes[change] = append(changes[change], r)
		}
	}
	for _, change := range slices.Sorted(maps.Keys(changes)) {
		grant(changes[change])
	}
}

// removals separates the writes that take members out from the others.
func (b *Book) removals(slots []*slot, read Read, writes []Write) (removals []removal, others []Write) {
	var own *Capacity
	for _, w := range writes {
		i, _ := slices.BinarySearchFunc(slots, w.Slot, func(s *slot, name string) int { return strings.Compare(s.name, name) })
		r := removal{slot: slots[i], write: w}
		carried := r.seen.Carries
		switch {
		case w.Intent.Op != Detach || !r.traits.Members():
			others = append(others, w)
			continue
		case carried != nil && read.Balancers[carried.Balancer] != nil:
			r.Withdrawal, r.from = Withdrawal{carried.Balancer, carried.Slots}, read.Balancers[carried.Balancer]
		default:
			if own == nil {
				own = b.Capacity(read.View, read.Withdrawn, read.At)
			}
			r.Withdrawal, r.from = Withdrawal{Slots: []string{w.Slot}}, own
		}
		removals = append(removals, r)
	}
	return removals, others
}

// grant allows one change's removals together, or holds them all back.
func grant(change []removal) {
	var members []string
	for _, r := range change {
		members = append(members, r.Slots...)
	}
	guard := change[0].guard()
	shortfall := change[0].from.Without(members, guard.Claim)
	for _, r := range change {
		switch {
		case shortfall == nil:
			r.allow()
		case guard.Cause == link.RolledBack || guard.entry.Due.IsZero():
			r.hold(Status{Lingers: true, Reason: shortfall.Reason + ", so it stays until others are healthy"})
		case shortfall.Hopeless && r.doubtedFor(Settle):
			r.hold(Status{Outlook: link.Hopeless, Reason: shortfall.Cure()})
		default:
			r.hold(Status{Reason: shortfall.Cure()})
		}
	}
}

func (r removal) allow() {
	r.from.remove(r.Slots)
	if r.guard() != nil || r.seen.Carries != nil {
		r.write.Withdraws = &r.Withdrawal
	}
	r.plan.Writes = append(r.plan.Writes, r.write)
}

// hold gives a status to those who wait for a removal that is not to be made now.
func (r removal) hold(status Status) {
	status.HeldBack = true
	if !status.Lingers {
		r.plan.Poll = true
	}
	guard := r.guard()
	for _, c := range r.leaving {
		switch {
		case c.Status.Passed:
		case guard != nil && guard.Cause == link.Replaced && c.Cause != link.Replaced && c.owner != guard.owner:
			c.Status = Status{Passed: true} // It stays for another owner's update, which now answers for it.
		default:
			c.Status = status
		}
	}
	for _, c := range r.stakes {
		if c.Pause && c.Asked {
			c.Status = status
		}
	}
}

// claimant returns an owner that claims one of an Auto Scaling group's instances
// on the load balancer, if any does. Detaching the group would deregister it.
func (r removal) claimant() string {
	if r.seen.Carries == nil {
		return ""
	}
	for _, name := range r.Slots {
		if owner := r.from.claimants[name]; owner != "" {
			return owner
		}
	}
	return ""
}

// keepFor leaves a group attached for a claimant. It waits a little first, since
// a stack that is being deleted gives both claims up at about the same time.
func (r removal) keepFor(claimant string) {
	reason := "detaching it would deregister a member that " + link.OwnerName(claimant) + " claims"
	if r.doubtedFor(Settle) {
		r.hold(Status{Lingers: true, Reason: reason + ", so it stays until that claim goes"})
	} else {
		r.hold(Status{Reason: reason})
	}
}

// HeldBack returns why one of an owner's removals is not allowed now, if any is not.
func (b *Book) HeldBack(owner string) string {
	if entry := b.Entries[owner]; entry != nil {
		for _, s := range slices.Concat(entry.Stakes, entry.Leaving) {
			if s.Status.HeldBack {
				return s.Status.Reason
			}
		}
	}
	return ""
}
