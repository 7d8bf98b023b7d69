package soak

import (
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/sim/account"
)

// An origin says whose a load balancer's member is.
type origin int

const (
	// belays is a member that Belay added, or none at all.
	belays origin = iota
	// perhapsFound is one that Belay may rightly take for its own, or for found.
	perhapsFound
	// found is one that was there before any claim, or that came back as such.
	found
)

// origin follows a member's changes up to a time. One that Belay has drained
// keeps its origin, since it may come back.
func (r *record) origin(link account.Link, at time.Time) origin {
	origin := belays
	var removed time.Time
	for _, c := range r.changes[link] {
		switch {
		case c.At.After(at):
		case byOthers(c) && c.New == registered && c.Actor != account.AutoScaling && !r.passesForBelays(c):
			origin = found
		case byOthers(c) && c.New == registered:
			origin = perhapsFound
		case byOthers(c) && origin == found: // Belay may not have seen it go
			origin = perhapsFound
		case byBelay(c) && c.Old == registered:
			removed = c.At
		case byBelay(c) && c.New == registered:
			origin = min(origin, r.comeback(c, removed))
		}
	}
	return origin
}

// comeback returns the most that can be said of a found member that Belay adds again.
func (r *record) comeback(added account.Change, removed time.Time) origin {
	if removed.IsZero() {
		return perhapsFound
	}
	claimants := r.claimants(added.Link, registered, added.At.Add(-r.slack(added.At)), added.At)
	returned := func(a *ask) bool { return slices.Contains(r.firm(removed.Add(-r.notice(removed)), added.At), a) }
	rolledBack := func(a *ask) bool {
		return a.rollback() && a.answered.After(added.At) && a.earlier[len(a.earlier)-1].Sent.Before(removed)
	}
	if slices.ContainsFunc(claimants, returned) || slices.ContainsFunc(claimants, rolledBack) {
		return found
	}
	return perhapsFound
}

// checkFound flags the removal of a member that was there before Belay, unless
// an update dropped it or its instance left. A group's members are the group's.
func (c *checker) checkFound(removal, added account.Change) {
	before := removal.At.Add(-time.Nanosecond)
	// With Auto Scaling out of reach, an instance that is going anyway is drained.
	unknown := c.departed(want{Link: removal.Link, server: serverOf(removal.Link)}, before) && c.scalingFailed(removal.At)
	if !unknown && c.groupHas(removal.Link, removal.At.Add(-c.slack(removal.At)), before) {
		c.flag(3, removal.At, "%s was its Auto Scaling group's to remove", describe(removal.Link))
	}
	if c.origin(removal.Link, before) != found {
		return
	}
	c.Tally["found members drained"]++
	dropped := slices.ContainsFunc(c.asks, func(a *ask) bool {
		return !a.Sent.After(removal.At) && a.answered.After(added.At.Add(-c.slack(added.At))) && c.mayDrop(a, removal.Link)
	})
	// A repair whose batch failed without a cause may have added the member, for all that Belay can know.
	ended := c.state(want{Link: removal.Link, server: serverOf(removal.Link)}, before) == "terminated"
	repaired := ended && slices.ContainsFunc(c.claimants(removal.Link, registered, added.At, removal.At), func(a *ask) bool { return a.Repair })
	if !dropped && !repaired && !c.leftItsRule(removal, added.At) {
		c.flag(3, removal.At, "%s was there before, and not Belay's to remove", describe(removal.Link))
	}
}

// checkReturned wants a found member back in the end, unless an update has dropped
// it for good, or its instance is out of service or has lost its tag.
func (c *checker) checkReturned(link account.Link) {
	w, last := want{Link: link, value: registered, server: serverOf(link)}, c.last(link, c.end)
	if !byBelay(last) || last.New != "" || c.origin(link, c.end) != found || c.departed(w, c.end) || c.recreated(w, c.built, c.end) {
		return
	}
	retagged := len(c.changes[account.Link{Region: link.Region, Kind: account.KindTag, Parent: w.server, Member: fleetTags[blueFleet].key}]) > 0
	retagged = retagged || c.lifecycle(w.server, c.end) == "Detached" // It has lost its group's tag.
	if !retagged && !slices.ContainsFunc(c.asks, func(a *ask) bool { return c.mayDrop(a, link) && !a.undone() }) {
		c.flag(3, c.end, "%s was there before, and has not come back", w)
	}
}

// undone reports whether the stack rolled an update back, with nothing to warn of.
func (a *ask) undone() bool {
	return len(a.later) > 0 && a.later[0].rollback() && a.later[0].reply.OK() && !a.later[0].warned()
}

// keepsParent reports whether a request still wants members on an earlier one's load balancer.
func (a *ask) keepsParent(e *ask) bool {
	if a.Kind == Holder {
		return a.balances() && e.balances()
	}
	return !a.deletes() && !a.Alien && a.Parent == e.Parent && (a.isRule() || len(a.wants) > 0)
}

// mayDrop reports whether an update may have dropped a member from its list or its Match.
func (r *record) mayDrop(a *ask, link account.Link) bool {
	return a.forward() && !a.asksFor(link, anyValue) && slices.ContainsFunc(a.inForce(), func(e *ask) bool {
		rematched := a.isRule() && a.fleet() != e.fleet() && r.mayMatch(e, link, e.Sent, a.answered)
		return a.keepsParent(e) && !e.Verify && (e.asksFor(link, anyValue) || rematched)
	})
}

// surelyDrops reports whether an update dropped a member that its resource was sure to hold.
func (r *record) surelyDrops(a *ask, w want) bool {
	e := a.previous()
	if e == nil || e.Verify || !r.mayDrop(a, w.Link) || !a.keepsParent(e) || r.last(w.Link, a.Sent).At.After(e.Sent) {
		return false
	}
	return e.names(w) && !e.warned() || r.awaited(e, w.server, e.Sent.Add(-r.blind), a.Sent) && !e.warned()
}

// leftItsRule reports whether a member's instance had stopped, ended or lost its
// tag under a rule, at some time from since until its removal.
func (r *record) leftItsRule(removal account.Change, since time.Time) bool {
	server := serverOf(removal.Link)
	return slices.ContainsFunc(r.asks, func(a *ask) bool {
		if !a.balances() || r.ruleWant(a, server).Link != removal.Link || a.Sent.After(removal.At) {
			return false
		}
		from := latest(a.Sent, since).Add(-r.notice(since))
		to := earliest(removal.At, a.over)
		return r.ever(from, to, func(at time.Time) bool { return r.tagged(a, server, at) }) && !r.steady(a, server, from, to)
	})
}

// leftUnderRule reports whether a member's instance had lately gone out of service
// while a rule had it on that load balancer.
func (r *record) leftUnderRule(removal account.Change) bool {
	w := want{Link: removal.Link, server: serverOf(removal.Link)}
	from := removal.At.Add(-r.notice(removal.At))
	return r.ever(from, removal.At, func(at time.Time) bool { return r.departed(w, at) }) && r.leftItsRule(removal, from)
}
