package soak

import (
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"github.com/belay-aws/belay/internal/sim/account"
)

func (a *ask) isRule() bool { return a.Kind == Rule && a.RequestType != cfn.RequestDelete }

// ruleWant is what a rule asks for an instance that it matches.
func (r *record) ruleWant(a *ask, server string) want {
	return r.balancers[a.Parent].want(server, false)
}

func serverOf(link account.Link) string {
	server, _, _ := strings.Cut(link.Member, ":")
	return server
}

// matches reports whether a rule must have wanted an instance. One with a Spot
// warning may be wanted or not: no read shows the warning if its event is lost.
func (r *record) matches(a *ask, server string, at time.Time) bool {
	warned, ok := r.warnings[server]
	return r.inFleet(a, server, at) && (!ok || warned.After(at))
}

// inFleet reports whether an instance was in a rule's fleet, and able to take traffic.
func (r *record) inFleet(a *ask, server string, at time.Time) bool {
	fleet := fleetTags[a.Members[0]]
	tagged := slices.Contains(r.born[server], a.Members[0])
	for i, c := range r.changes[account.Link{Region: r.w.Region, Kind: account.KindTag, Parent: server, Member: fleet.key}] {
		if !c.At.After(at) {
			tagged = c.New == fleet.value
		} else if i == 0 {
			tagged = c.Old == fleet.value
		}
	}
	lifecycle := r.last(account.Link{Region: r.w.Region, Kind: account.KindLifecycle, Parent: groupName, Member: server}, at).New
	return tagged && r.state(r.ruleWant(a, server), at) == "running" && !strings.HasPrefix(lifecycle, "Terminat")
}

// notice is how long before a time an instance may have changed with Belay still
// acting on what it was: reads lag, and what was made for it must drain.
func (r *record) notice(at time.Time) time.Duration {
	span := 3*blind + seconds(r.setting.Drain)
	return span + r.lost(at.Add(-span), at)
}

// mayMatch reports whether a rule may have asked for a link at some time in a span.
func (r *record) mayMatch(a *ask, link account.Link, from, to time.Time) bool {
	server := serverOf(link)
	return a.isRule() && r.ruleWant(a, server).Link == link &&
		r.ever(from.Add(-r.notice(from)), to, func(at time.Time) bool { return r.inFleet(a, server, at) })
}

func (r *record) steady(a *ask, server string, from, to time.Time) bool {
	return a.isRule() && !r.ever(from, to, func(at time.Time) bool { return !r.matches(a, server, at) })
}

// blameless reports whether no launch of an instance up to a time had any reason
// to fail: it was never sick, strangers left its links and their parents alone,
// and faults cannot have used its time up.
func (c *checker) blameless(server string, to time.Time) bool {
	if len(c.changes[account.Link{Region: c.w.Region, Kind: account.KindHealth, Parent: server}]) > 0 {
		return false
	}
	for _, b := range c.balancers[:2] {
		if w := b.want(server, false); c.changed(w.Link, c.built.Add(time.Second), to, byOthers) || c.recreated(w, c.built, to) {
			return false
		}
	}
	return c.struck(to) < seconds(c.timeout())-c.patience()
}

// firm returns the requests of the rules that were in force, with no other under way, over a span.
func (r *record) firm(from, to time.Time) (rules []*ask) {
	for _, o := range r.owners {
		if a := o.base(from); a != nil && a.isRule() && (len(a.later) == 0 || a.later[0].Sent.After(to)) {
			rules = append(rules, a)
		}
	}
	return rules
}

// checkRuleAnswer judges a rule's own request by the instances that it found.
func (c *checker) checkRuleAnswer(a *ask) {
	forgiven := a.rollback() && a.warned()
	for _, server := range c.instances {
		w := c.ruleWant(a, server)
		held := slices.ContainsFunc(a.inForce(), func(e *ask) bool { return c.mayMatch(e, w.Link, e.Sent, a.Sent) })
		if c.steady(a, server, a.Sent.Add(-blind), a.answered) && !held && !c.worked(a, w, a.Sent, a.answered) && !forgiven {
			c.flag(1, a.answered, "%s succeeded, but %s did not work", a, w)
		}
		for _, e := range a.inForce() {
			if old := c.ruleWant(e, server); c.mayMatch(e, old.Link, e.Sent, a.answered) && !c.mayMatch(a, old.Link, a.Sent, a.answered) {
				c.checkGone(a, old)
			}
		}
	}
}

// ruleTroubled reports whether a rule's request had a reason to fail.
func (c *checker) ruleTroubled(a *ask) bool {
	return slices.ContainsFunc(c.instances, func(server string) bool {
		return c.mayMatch(a, c.ruleWant(a, server).Link, a.Sent, a.answered) && !c.blameless(server, a.answered)
	})
}

// checkRuleHeld flags the removal of a link that a rule was sure to hold.
func (c *checker) checkRuleHeld(base *ask, removal, added account.Change) {
	server := serverOf(removal.Link)
	from := removal.At.Add(-c.notice(removal.At))
	if c.ruleWant(base, server).Link != removal.Link || !c.steady(base, server, from, removal.At) || !c.blameless(server, removal.At) {
		return
	}
	guarantee := 4
	for _, a := range base.later {
		switch w := c.ruleWant(a, server); {
		case a.Sent.After(removal.At):
		case a.isRule() && !a.rollback() && a.Members[0] != base.Members[0] && w.Link == removal.Link && c.unready(a, removal.At):
			guarantee = 7
		case !c.steady(a, server, from, removal.At), w.Link != removal.Link && c.worked(a, w, a.Sent, removal.At):
			return
		case w.Link != removal.Link:
			guarantee = 7
		}
	}
	c.flag(guarantee, removal.At, "%s, made at %s, was removed while the rule %s needed it", describe(removal.Link), added.At.Format(time.TimeOnly), base)
}

// unready reports whether a rule had an instance whose link had yet to work.
func (c *checker) unready(a *ask, at time.Time) bool {
	return slices.ContainsFunc(c.instances, func(server string) bool {
		return c.steady(a, server, a.Sent.Add(-blind), at) && !c.worked(a, c.ruleWant(a, server), a.Sent, at)
	})
}

// checkFleets wants each matching instance attached once all is at rest,
// whatever became of the events.
func (c *checker) checkFleets() {
	for _, a := range c.firm(c.rested, c.rested) {
		for _, server := range c.instances {
			if w := c.ruleWant(a, server); c.matches(a, server, c.rested) && c.blameless(server, c.rested) && !c.works(a, w, c.rested) {
				c.flag(6, c.rested, "%s is missing, though the rule %s matches it", w, a)
			}
		}
	}
}

// checkReady wants a launch's good news to follow the links of every rule that matches.
func (c *checker) checkReady(what, server string, began, at time.Time) {
	for _, a := range c.firm(began, at) {
		if w := c.ruleWant(a, server); c.steady(a, server, began, at) && !c.worked(a, w, began, at) {
			c.flag(1, at, "%s was sent, but %s did not work", what, w)
		}
	}
}

func (c *checker) checkSignals() {
	for _, signal := range c.w.Signals() {
		c.Tally["signals"]++
		boot := c.changes[account.Link{Region: c.w.Region, Kind: account.KindLifecycle, Parent: groupName, Member: signal.UniqueID}][0]
		if signal.Success {
			c.checkReady("a success signal", signal.UniqueID, boot.At.Add(blind), signal.At)
		}
	}
}

// checkHook judges the end of a lifecycle action.
func (c *checker) checkHook(end, begin account.Change) {
	server, name := end.Member, strings.TrimPrefix(end.Parent, groupName+"/")
	names := func(a *ask) bool {
		return (a.isRule() && a.Members[0] == groupFleet || a.Kind == Holder && a.RequestType != cfn.RequestDelete) && name != strangersHook
	}
	if !byBelay(end) {
		alive := c.state(want{Link: end.Link, server: server}, end.At) == "running"
		if end.Action == "HookTimeout" && alive && slices.ContainsFunc(c.firm(begin.At, end.At), names) && c.lost(begin.At, end.At) < hookTimeout-time.Minute {
			c.flag(2, end.At, "the hook %s of %s timed out", name, server)
		}
		return
	}
	c.Tally["hooks answered"]++
	named := slices.DeleteFunc(slices.Clone(c.asks), func(a *ask) bool {
		return !names(a) || a.Sent.After(end.At) || a.over.Before(begin.At.Add(-c.notice(begin.At)))
	})
	switch {
	case len(named) == 0:
		c.flag(3, end.At, "the hook %s of %s was completed, though no rule names it", name, server)
	case name == terminateHook:
		c.checkDrained(server, begin.At, end.At)
	case end.New == "CONTINUE":
		c.checkReady("CONTINUE", server, begin.At, end.At)
		c.checkHolder(server, begin.At, end.At)
	case c.blameless(server, end.At) && slices.ContainsFunc(c.firm(begin.At, end.At), func(a *ask) bool {
		return names(a) && c.steady(a, server, begin.At.Add(blind), end.At.Add(-time.Nanosecond))
	}):
		c.flag(8, end.At, "%s was abandoned with nothing wrong of its own", server)
	}
}

func (c *checker) checkDrained(server string, began, at time.Time) {
	for _, b := range c.balancers[:2] {
		w := b.want(server, false)
		if last := c.last(w.Link, at); byBelay(last) && last.New != "" && !c.mayStay(w, at) && c.blameless(server, at) {
			c.flag(1, at, "the terminate hook, begun at %s, was completed while %s was %s", began.Format(time.TimeOnly), describe(w.Link), last.New)
		}
	}
}
