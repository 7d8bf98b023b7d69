package soak

import (
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/sim/account"
)

// checkLink judges each change that Belay made to a link, and how the link ended.
func (c *checker) checkLink(link account.Link) {
	for i, change := range c.changes[link] {
		if link.Kind == account.KindHook && change.Old == "waiting" {
			c.checkHook(change, c.changes[link][i-1])
		}
	}
	if link.Kind == account.KindInstance {
		c.checkPower(link)
	}
	if isMember(link) {
		c.checkCapacity(link)
	}
	if c.setting.MultiAttach { // checkShared judges these histories.
		return
	}
	if c.hasExtras() {
		c.checkAsItWas(link)
		return
	}
	if !isMember(link) && !isGroup(link) && link.Kind != account.KindRoute && link != c.subnet && !slices.Contains(c.movables, link) {
		return
	}
	var before account.Change
	for _, change := range c.changes[link] {
		if byBelay(change) && change.Old != "" && change.Old != draining {
			c.Tally["links removed"]++
			c.checkHeld(change, before)
			c.checkForeign(change, before)
			if isPlugged(link) {
				c.checkUnplug(change)
			}
		}
		if byDetachingGroup(change) {
			c.checkHeld(change, before)
		}
		if byBelay(change) && change.New != "" && change.New != draining {
			c.Tally["links made"]++
			c.checkWanted(change, before)
			c.checkGates(change)
		}
		before = change
	}
	c.checkLeak(link, c.rested)
	c.checkLeak(link, c.end)
	if isMember(link) {
		c.checkReturned(link)
	}
}

// checkHeld flags the removal of a link that some owner was sure to hold.
func (c *checker) checkHeld(removal, added account.Change) {
	if isMember(removal.Link) && c.leftUnderRule(removal) {
		return // it is drained whoever else claims it
	}
	for _, o := range c.owners {
		base := o.base(removal.At)
		if base == nil {
			continue
		}
		if isMember(removal.Link) {
			c.checkRuleHeld(base, removal, added)
		}
		for _, w := range base.wants {
			if w.Link != removal.Link || w.value != removal.Old || base.Verify || c.takenOver(base, removal) || c.recreated(w, base.Sent.Add(-c.blind), removal.At) {
				continue
			}
			since := slices.DeleteFunc(slices.Clone(base.later), func(a *ask) bool { return a.Sent.After(removal.At) || a.names(w) && !a.Verify })
			switch {
			case len(since) == 0:
				c.flag(4, removal.At, "%s was removed while %s held it", w, base)
			case !slices.ContainsFunc(since, func(a *ask) bool { return c.made(a, base, removal.At) }):
				c.flag(7, removal.At, "%s was removed before the new links of %s worked", w, since[0])
			}
		}
		if byBelay(removal) { // A group that is detached takes all its instances along, and a kept link has no claim.
			c.checkKept(base, removal, added)
		}
	}
}

// checkKept flags the removal of a link that its only owner had asked to keep.
func (c *checker) checkKept(base *ask, removal, added account.Change) {
	held := owner(base.earlier).base(base.Sent)
	if held == nil || base.wants != nil || !base.Keep || len(held.later) > 1 {
		return
	}
	// A launch that the Delete cuts short withdraws its links, and an instance that ends takes them along.
	if held.isRule() && (!c.worked(held, c.ruleWant(held, serverOf(removal.Link)), added.At.Add(c.blind), base.Sent.Add(-c.notice(base.Sent))) ||
		!c.steady(held, serverOf(removal.Link), added.At, removal.At)) {
		return
	}
	if !held.isRule() && held.warned() { // the link may never have been verified
		return
	}
	claimants := c.claimants(removal.Link, removal.Old, added.At, removal.At)
	alone := !slices.ContainsFunc(claimants, func(a *ask) bool { return !slices.Contains(base.earlier, a) })
	if alone && slices.Contains(claimants, held) && isMember(removal.Link) && base.RequestType == "Delete" {
		c.flag(3, removal.At, "%s was removed, though %s said to keep it", describe(removal.Link), base)
	}
}

// takenOver reports whether a newer claim of the same stack displaced a value.
func (c *checker) takenOver(holder *ask, change account.Change) bool {
	return slices.ContainsFunc(c.displacers(change), func(a *ask) bool { return a.StackID == holder.StackID })
}

// displacers returns the requests that may have wanted a slot emptied for another value.
func (c *checker) displacers(removal account.Change) []*ask {
	value := removal.New
	if isPlugged(removal.Link) { // it can only break first
		value = anyValue
	}
	return slices.DeleteFunc(c.claimants(removal.Link, value, removal.At.Add(-c.slack(removal.At)), removal.At), func(a *ask) bool {
		return isMember(removal.Link) || a.asksFor(removal.Link, removal.Old)
	})
}

// made reports whether a request's new links had all worked by a time, so that
// it could go on to remove the old ones.
func (c *checker) made(a, base *ask, by time.Time) bool {
	missing := 0
	for _, w := range a.wants {
		// Even a request that was never answered may have verified the link, perhaps on easier terms.
		verified := slices.ContainsFunc(base.later, func(e *ask) bool {
			return e.names(w) && c.worked(e, w, e.Sent, by)
		})
		if !verified && !base.names(w) {
			missing++
		}
	}
	return missing <= a.spare() || a.rollback()
}

// checkForeign flags the removal of a value that somebody else put there.
func (c *checker) checkForeign(removal, added account.Change) {
	if isMember(removal.Link) {
		c.checkFound(removal, added)
		return
	}
	allowed := slices.ContainsFunc(c.displacers(removal), func(a *ask) bool { return a.Replace || a.Repair })
	if byOthers(added) && !c.passesForBelays(added) && !c.unseen(added, removal) && !allowed {
		c.flag(3, removal.At, "%s = %s was not Belay's to remove", describe(removal.Link), removal.Old)
	}
}

// passesForBelays reports whether a stranger added a link while Belay claimed it,
// or just before. No reader can tell whose such a link is.
func (r *record) passesForBelays(added account.Change) bool {
	return added.At.After(r.built) && len(r.claimants(added.Link, added.New, added.At.Add(-r.slack(added.At)), added.At.Add(r.blind))) > 0
}

// unseen reports whether a stranger changed a slot too late for the read behind Belay's write.
func (r *record) unseen(theirs, write account.Change) bool {
	return r.changed(theirs.Link, write.At.Add(-r.slack(write.At)), theirs.At, func(c account.Change) bool {
		return byOthers(c) && c.Old != "" && c.Old != draining
	})
}

// checkWanted flags a link that no request called for, and a fight with
// whoever took a link out.
func (c *checker) checkWanted(change, before account.Change) {
	from := change.At.Add(-c.slack(change.At))
	claimants := c.claimants(change.Link, change.New, from, change.At)
	handedBack := len(c.claimants(change.Link, anyValue, from, change.At)) > len(claimants)
	// A link that has been reported missing may be made when that becomes possible.
	active := func(a *ask) bool {
		undoing := slices.ContainsFunc(a.later, func(e *ask) bool { // A failed update is undone as its rollback would do it.
			return !e.reply.OK() && !e.answered.Before(from) && e.Sent.Before(change.At)
		})
		return undoing || a.Repair || handedBack && (a.Replace || before.New == "") || !a.answered.Before(from) || a.warned() || a.isRule() && c.relaunched(serverOf(change.Link), change.At)
	}
	switch {
	case c.restored(change):
	case len(claimants) == 0 && isMember(change.Link) && c.origin(change.Link, change.At) != belays: // a found member is put back
	case len(claimants) == 0 && isMember(change.Link) && c.mayStay(want{change.Link, registered, ""}, before.At): // So is one that was kept.
	case len(claimants) == 0:
		c.flag(6, change.At, "%s = %s was made, though no request in force claimed it", describe(change.Link), change.New)
	case isMember(change.Link) && (before.Actor != account.Stranger || c.recreated(want{Link: change.Link}, before.At, change.At)):
	case byOthers(before) && before.New != "" && !isMember(change.Link) && c.passesForBelays(before): // Belay hands back what it takes for its own.
	case byOthers(before) && before.Old == change.New && !slices.ContainsFunc(claimants, active):
		c.flag(3, change.At, "%s was put back, though Drift is report", describe(change.Link))
	}
}

// relaunched reports whether something had lately begun an instance's launch
// anew: a change to the instance or to any rule, or a try that had failed.
func (c *checker) relaunched(server string, at time.Time) bool {
	from := at.Add(-seconds(c.timeout()) - c.notice(at))
	return c.unwell(server, from.Add(-driftTime), at) ||
		c.rulesChanged(from, at) ||
		slices.ContainsFunc(c.journal, func(e account.Change) bool {
			return e.At.After(from) && e.At.Before(at) && !isMember(e.Link) && (e.Parent == server || e.Member == server)
		})
}

// checkLeak flags a link of Belay's that outlives its claims, and a displaced
// value that was not put back, at a time when all is at rest.
func (c *checker) checkLeak(link account.Link, at time.Time) {
	last := c.last(link, at)
	if !byBelay(last) || c.restored(last) || c.mayStay(want{link, last.New, ""}, at) {
		return
	}
	if isMember(link) && (c.origin(link, at) != belays || c.leftToGroup(link, at, at)) {
		return
	}
	claimants := c.claimants(link, anyValue, at, at)
	claimed := slices.ContainsFunc(claimants, func(a *ask) bool { return a.replaced.After(at) })
	putOff := slices.ContainsFunc(c.claimants(link, anyValue, last.At, at), func(a *ask) bool { return a.over.After(at) })
	if last.New != "" && last.New != draining && !claimed && (!putOff || !c.needed(link, at.Add(-driftTime), at)) {
		c.flag(5, at, "%s = %s was left behind", describe(link), last.New)
	}
	for _, change := range slices.Backward(c.changes[link]) {
		if byOthers(change) && !change.At.After(at) {
			unseen := c.changed(link, change.At, at, func(write account.Change) bool { return byBelay(write) && c.unseen(change, write) })
			ended := c.state(want{Link: link, server: change.New}, at) == "terminated"
			abandoned := slices.ContainsFunc(c.changes[link], func(e account.Change) bool { return c.leftPlugged(want{Link: link, value: e.New}, at) })
			if !isMember(link) && last.New == "" && change.New != "" && !c.passesForBelays(change) && !unseen && !ended && !abandoned {
				c.flag(3, at, "%s = %s was displaced and not put back", describe(link), change.New)
			}
			return
		}
	}
}

// mayStay reports whether, by a time, an owner had given a link up and asked
// that it stay.
func (c *checker) mayStay(w want, by time.Time) bool {
	// A Classic load balancer is written to by name, so one that is made anew
	// between Belay's read and its write gets the link in the old one's place.
	if made := c.last(w.Link, by); c.recreated(w, made.At.Add(-c.slack(made.At)), made.At) || c.leftPlugged(w, by) {
		return true
	}
	for _, a := range c.asks {
		for _, e := range a.inForce() {
			if !a.Sent.After(by) && a.leaves(want{}) && c.mayMatch(e, w.Link, e.Sent, a.answered.Add(c.notice(a.answered))) {
				return true
			}
			i := slices.IndexFunc(e.wants, func(o want) bool { return o.Link == w.Link && o.value == w.value })
			if i >= 0 && !e.Verify && !a.Sent.After(by) && a.leaves(e.wants[i]) {
				return true
			}
		}
	}
	return false
}
