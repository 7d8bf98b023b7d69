package soak

import (
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/sim/account"
)

// holderIn returns the instance that a value of a route or a device stands for, if any.
func (r *record) holderIn(link account.Link, value string) string {
	if link.Kind == account.KindRoute {
		return r.interfaces[value]
	}
	if value == draining {
		return ""
	}
	return value
}

func (r *record) holderOf(link account.Link, at time.Time) string {
	return r.holderIn(link, r.last(link, at).New)
}

// holds reports whether an instance had the route or a device that a Holder gives.
func (r *record) holds(a *ask, server string, at time.Time) bool {
	return slices.ContainsFunc(r.devices(a.Parent), func(device account.Link) bool {
		return r.holderOf(device, at) == server && (!isPlugged(device) || r.plugged(want{Link: device, value: server}, at))
	})
}

// yields reports whether a launch may have left a route or address with its holder,
// because another rule that says to continue had failed.
func (r *record) yields(a *ask, from, to time.Time) bool {
	continues := func(other *ask) bool {
		return other != a && other.governs() && other.Continue && !other.Sent.After(to) && other.over.After(from)
	}
	held := func(device account.Link) bool {
		return !isPlugged(device) && r.ever(from, to, func(at time.Time) bool { return r.last(device, at).New != "" })
	}
	return slices.ContainsFunc(r.asks, continues) && slices.ContainsFunc(r.devices(a.Parent), held)
}

// hasOtherHolder reports whether a second Holder may have been in force at rest.
// An instance's rules share its stages, so that one may keep it waiting.
func (r *record) hasOtherHolder(a *ask) bool {
	return slices.ContainsFunc(r.asks, func(other *ask) bool {
		return other != a && other.Kind == Holder && other.governs() && other.over.After(r.rested)
	})
}

// checkHolders judges the rules that hand out a route or devices.
func (c *checker) checkHolders() {
	if !slices.ContainsFunc(c.asks, func(a *ask) bool { return a.Kind == Holder }) {
		return
	}
	for _, a := range c.firm(c.rested, c.rested) {
		if !c.hasOtherHolder(a) {
			c.checkHandedOut(a)
		}
	}
	for parent := range len(c.movables) + 1 {
		for _, device := range c.devices(parent) {
			for _, change := range c.changes[device] {
				if byBelay(change) && !isPlugged(device) {
					c.checkHandOver(parent, change)
				}
			}
		}
	}
}

// checkHandedOut wants nothing to lie idle at rest while a matching instance is without.
func (c *checker) checkHandedOut(a *ask) {
	waiting := slices.IndexFunc(c.instances, func(server string) bool {
		return c.matches(a, server, c.rested) && !c.unwell(server, c.rested, c.rested) && !c.holds(a, server, c.rested)
	})
	if waiting < 0 {
		return
	}
	for _, device := range c.devices(a.Parent) {
		last, holder := c.last(device, c.rested), c.holderOf(device, c.rested)
		inUse := holder != "" && (c.inFleet(a, holder, c.rested) || isPlugged(device) && c.using(holder, c.rested, c.rested))
		theirs := last.New != "" && holder == "" && !a.Replace
		if !inUse && !theirs {
			c.flag(11, c.rested, "%s is not with an instance of the rule %s, though %s is without", describe(device), a, c.instances[waiting])
		}
	}
}

// checkHandOver wants a route or address that worked, and is still claimed, to
// pass only to an instance that is ready for it.
func (c *checker) checkHandOver(parent int, change account.Change) {
	old, next := c.holderIn(change.Link, change.Old), c.holderIn(change.Link, change.New)
	from, read := change.At.Add(-c.notice(change.At)), change.At.Add(-c.staleness(change.At))
	var rules []*ask
	for _, a := range c.asks {
		if !a.Sent.After(change.At) && !a.over.Before(from) {
			rules = append(rules, a)
		}
	}
	// A Delete, or an update that names something else, is a plain instruction.
	claimed := !slices.ContainsFunc(rules, func(a *ask) bool {
		return a.deletes() && a.answered.After(from) || !a.deletes() && a.Parent != parent || !a.reply.OK() && len(a.earlier) == 0
	})
	rules = slices.DeleteFunc(rules, (*ask).deletes)
	worked := old != "" && !c.unwell(old, from, change.At) && slices.ContainsFunc(rules, func(a *ask) bool {
		return a.reply.OK() && c.awaited(a, old, from, change.At) && (!a.Balanced || c.healthyThroughout(c.ruleWant(a, old).Link, read, change.At))
	})
	if !claimed || !worked {
		return
	}
	c.Tally["hand-overs from a working holder"]++
	pooled := c.setting.Pool > 0 && parent < len(c.movables)
	all := func(is func(*ask) bool) bool { return !slices.ContainsFunc(rules, func(a *ask) bool { return !is(a) }) }
	switch {
	case pooled && (next == "" || c.retired(rules, old, change.At)): // a pool's member is claimed only by the instance that has it
	case next == "" && change.New != "": // what Belay displaced is back
	case next == "" || !c.on(next, read, change.At):
		c.flag(12, change.At, "%s was taken from %s, and left without a working holder", describe(change.Link), old)
	case all(func(a *ask) bool { return a.ReadyTag && a.Sent.Before(c.booted(next, change.At)) }) && !c.saidReady(next, change.At):
		c.flag(7, change.At, "%s was taken from %s before %s set ReadyTag", describe(change.Link), old, next)
	case all((*ask).balances) && !c.everHealthy(c.ruleWant(rules[0], next).Link, c.booted(next, change.At), change.At):
		c.flag(7, change.At, "%s was taken from %s before %s was healthy", describe(change.Link), old, next)
	}
}

// retired reports whether no rule kept an instance, since a new Match had left it out and had another that held a device of its own.
func (r *record) retired(rules []*ask, server string, at time.Time) bool {
	before := at.Add(-time.Nanosecond)
	stays := func(a *ask) bool { return r.tagged(a, server, at) && (len(a.later) == 0 || a.later[0].Sent.After(at)) }
	return !slices.ContainsFunc(rules, stays) && slices.ContainsFunc(rules, func(a *ask) bool {
		succeeds := func(other string) bool {
			return r.matches(a, other, before) && r.holds(a, other, before) && !r.unwell(other, before, before)
		}
		return len(a.earlier) > 0 && !r.tagged(a, server, at) && slices.ContainsFunc(r.instances, succeeds)
	})
}
