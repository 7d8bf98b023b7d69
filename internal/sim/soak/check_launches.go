package soak

import (
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/sim/account"
)

// checkReady wants a launch's good news to follow the links of every rule that
// matches, unless that rule says to continue.
func (c *checker) checkReady(what, server string, began, at time.Time) {
	from := latest(began, c.decided(at))
	if c.rulesChanged(began, at) { // then old links may have had to drain first
		from = began
	}
	for _, a := range c.firm(began, at) {
		if a.Continue || !c.steady(a, server, began, at) {
			continue
		}
		if w := c.ruleWant(a, server); a.balances() && !c.worked(a, w, from, at) {
			c.flag(1, at, "%s was sent, but %s did not work", what, w)
		}
		if a.Kind == Holder && !c.yields(a, began, at) && !c.ever(began.Add(-c.blind), at, func(at time.Time) bool { return c.holds(a, server, at) }) {
			c.flag(1, at, "%s was sent for %s without what the rule %s gives it", what, server, a)
		}
	}
}

// checkFailed wants a launch's bad news to follow something that was wrong with
// the instance to the last. Belay's own delays are no reason.
func (c *checker) checkFailed(what, server string, began, at time.Time) {
	lately := at.Add(-c.patience() - c.notice(at))
	governed := slices.ContainsFunc(c.firm(began, at), func(a *ask) bool {
		return a.isRule() && a.namesHooks() && c.steady(a, server, began.Add(c.blind), at.Add(-time.Nanosecond))
	})
	if !governed || c.unwell(server, lately, at) || c.meddled(server, began.Add(-c.blind), at) {
		return
	}
	if c.lost(began, at) > 0 {
		c.flag(11, at, "%s was sent for %s only because Belay was held up", what, server)
	} else {
		c.flag(8, at, "%s was sent for %s with nothing wrong of its own", what, server)
	}
}

func (c *checker) checkSignals() {
	for _, signal := range c.w.Signals() {
		c.Tally["signals"]++
		var began time.Time
		for _, change := range c.changes[c.lifecycleOf(signal.UniqueID)] {
			if change.New == "Pending" && change.At.Before(signal.At) {
				began = change.At
			}
		}
		if signal.Success {
			c.checkReady("a success signal", signal.UniqueID, earliest(began.Add(c.blind), c.decided(signal.At)), signal.At)
		} else {
			c.checkFailed("a failure signal", signal.UniqueID, began, signal.At)
		}
	}
}

// checkHook judges the end of a lifecycle action.
func (c *checker) checkHook(end, begin account.Change) {
	server, name := end.Member, strings.TrimPrefix(end.Parent, groupName+"/")
	names := func(a *ask) bool { return a.namesHooks() && name != strangersHook }
	if !byBelay(end) {
		alive := c.state(c.atHome(server), end.At) == "running"
		if end.Action == "HookTimeout" && alive && slices.ContainsFunc(c.firm(begin.At, end.At), names) && c.lost(begin.At, end.At) < hookTimeout-time.Minute {
			c.flag(2, end.At, "the hook %s of %s timed out", name, server)
		}
		return
	}
	c.Tally["hooks answered"]++
	named := slices.ContainsFunc(c.asks, func(a *ask) bool {
		return names(a) && !a.Sent.After(end.At) && !a.over.Before(begin.At.Add(-c.notice(begin.At)))
	})
	switch {
	case !named:
		c.flag(3, end.At, "the hook %s of %s was completed, though no rule names it", name, server)
	case name == terminateHook:
		c.checkDrained(server, begin.At, end.At)
	case end.New != "CONTINUE":
		c.Tally["launches abandoned"]++
		c.checkFailed("ABANDON", server, begin.At, end.At)
	case isWarm(c.lifecycle(server, begin.At)):
		c.checkWarmed(server, begin.At, end.At)
	default:
		c.checkReady("CONTINUE", server, begin.At, end.At)
	}
}

// checkWarmed wants an instance to have finished its start-up before the warm pool stops it.
func (c *checker) checkWarmed(server string, began, at time.Time) {
	rules := c.firm(began, at)
	if c.hasExtras() || c.saidReady(server, at) || c.state(c.atHome(server), at) != "running" {
		return // the tag may be waiting for a device
	}
	if i := slices.IndexFunc(rules, func(a *ask) bool { return a.namesHooks() && a.ReadyTag && !a.Continue }); i >= 0 {
		c.flag(1, at, "%s went into the warm pool before it set the ReadyTag of %s", server, rules[i])
	}
}

// checkDrained wants an instance out of its rules' load balancers before it ends,
// whoever registered it and whoever else claims it.
func (c *checker) checkDrained(server string, began, at time.Time) {
	for _, b := range c.balancers[:homeTargetGroup+1] {
		w := b.want(server, false)
		last := c.last(w.Link, at)
		ruled := slices.ContainsFunc(c.firm(began.Add(-c.notice(began)), at), func(a *ask) bool {
			return a.balances() && c.ruleWant(a, server) == w && c.tagged(a, server, began.Add(-c.blind)) && c.tagged(a, server, at)
		})
		theirs := byOthers(last) && (last.New == draining || last.At.After(began.Add(-c.blind)))
		ended := c.state(w, at) == "terminated" // It has no connections left to lose.
		excused := theirs || ended || c.mayStay(w, at) || c.leftToGroup(w.Link, began.Add(-c.notice(began)), at)
		if (last.New != "" || c.trails(w.Link, at)) && (ruled || c.origin(w.Link, at) == belays) && !excused {
			c.flag(1, at, "the terminate hook, begun at %s, was completed while %s was %s", began.Format(time.TimeOnly), describe(w.Link), last.New)
		}
	}
}

// checkGates flags a rule's instance that gets traffic before its ReadyTag, or
// while another tool's launch hook is still preparing it.
func (c *checker) checkGates(added account.Change) {
	server := serverOf(added.Link)
	boot := c.booted(server, added.At)
	claimants := c.claimants(added.Link, registered, added.At.Add(-c.slack(added.At)), added.At)
	if !isMember(added.Link) || len(claimants) == 0 || c.origin(added.Link, added.At) != belays {
		return
	}
	ungated := func(a *ask) bool { return !a.ReadyTag || a.Sent.After(boot) }
	if !slices.ContainsFunc(claimants, ungated) && !c.saidReady(server, added.At) {
		c.flag(6, added.At, "%s was made before its instance set ReadyTag", describe(added.Link))
	}
	from := added.At.Add(-c.slack(added.At))
	answersHook := slices.ContainsFunc(c.asks, func(a *ask) bool {
		return a.namesHooks() && !a.Sent.After(added.At) && a.over.After(added.At.Add(-c.notice(added.At)))
	})
	held := c.always(latest(from, boot), added.At, func(at time.Time) bool { return isStarting(c.lifecycle(server, at)) })
	// The group's tags may come late, and until they do nothing says that the instance has a group.
	known := c.hasTag(groupFleet, server, from)
	if held && known && !answersHook {
		c.flag(6, added.At, "%s was made while another tool's launch hook had its instance", describe(added.Link))
	}
}
