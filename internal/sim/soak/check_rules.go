package soak

import (
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"github.com/belay-aws/belay/internal/sim/account"
)

// checkRuleAnswer judges a rule's own request by the instances that it found.
func (c *checker) checkRuleAnswer(a *ask) {
	var wants []want
	for _, server := range c.instances {
		w := c.ruleWant(a, server)
		held := slices.ContainsFunc(a.inForce(), func(e *ask) bool { return c.mayMatch(e, w.Link, e.Sent, a.Sent) })
		if c.awaited(a, server, a.Sent.Add(-c.blind), a.answered) && !held {
			wants = append(wants, w)
		}
		for _, e := range a.inForce() {
			if old := c.ruleWant(e, server); c.mayMatch(e, old.Link, e.Sent, a.answered) && !c.mayMatch(a, old.Link, a.Sent, a.answered) {
				c.checkGone(a, old)
			}
		}
	}
	forgiven := a.warned() && (a.rollback() || a.Continue && a.RequestType == cfn.RequestCreate)
	missing := c.fewestMissing(wants, c.verdictFrom(a), a.answered, func(w want, at time.Time) bool { return c.works(a, w, at) })
	if len(missing) > 0 && !forgiven {
		c.flag(1, a.answered, "%s succeeded, but %v did not work", a, missing)
	}
}

// ruleTroubled reports whether a rule's request had a reason to fail.
func (c *checker) ruleTroubled(a *ask) bool {
	if a.deletes() {
		return false
	}
	from, to := a.Sent.Add(-c.blind), a.answered
	return c.mayFindNothing(a) || slices.ContainsFunc(c.instances, func(server string) bool {
		w := c.ruleWant(a, server)
		forgiven := c.onlyWarns(a, w) || a.Continue && len(a.earlier) == 0 && !c.meddled(server, from, to)
		hindered := c.unwell(server, from, to) || c.starting(server, from, to) || c.meddled(server, from, to)
		return c.mayMatch(a, w.Link, a.Sent, to) && hindered && !forgiven
	})
}

// checkRuleHeld flags the removal of a link that a rule was sure to hold,
// however slow or sick its instance was.
func (c *checker) checkRuleHeld(base *ask, removal, added account.Change) {
	server := serverOf(removal.Link)
	from := removal.At.Add(-c.notice(removal.At))
	if !base.isRule() || c.ruleWant(base, server).Link != removal.Link || !c.awaited(base, server, from, removal.At) {
		return
	}
	if c.recreated(c.ruleWant(base, server), from.Add(-driftTime), removal.At) && len(c.claimants(removal.Link, registered, added.At, added.At)) > 1 {
		return // Another owner made the link, on a load balancer that the rule may not have found again yet.
	}
	if base.ReadyTag && c.booted(server, from).After(c.built) && !c.saidReady(server, from) {
		return // Another rule made the link, which this one is not to ask for yet.
	}
	guarantee := 4
	if c.unwell(server, from, removal.At) {
		guarantee = 11
	}
	for _, a := range base.later {
		switch w := c.ruleWant(a, server); {
		case a.Sent.After(removal.At):
		case a.isRule() && !a.rollback() && a.fleet() != base.fleet() && w.Link == removal.Link && c.unready(a, base, removal.At):
			guarantee = 7
		case !c.awaited(a, server, from, removal.At), w.Link != removal.Link && (a.rollback() || c.worked(a, w, a.Sent, removal.At)):
			return
		case w.Link != removal.Link:
			guarantee = 7
		}
	}
	c.flag(guarantee, removal.At, "%s, made at %s, was removed while the rule %s needed it", describe(removal.Link), added.At.Format(time.TimeOnly), base)
}

// unready reports whether a rule's new Match had brought in an instance whose link had yet to work.
func (c *checker) unready(a, base *ask, at time.Time) bool {
	return slices.ContainsFunc(c.instances, func(server string) bool {
		w := c.ruleWant(a, server)
		return c.awaited(a, server, a.Sent.Add(-c.blind), at) && !c.mayMatch(base, w.Link, base.Sent, a.Sent) && !c.worked(a, w, a.Sent, at)
	})
}

// checkFleets wants each matching instance attached once all is at rest, whatever
// its past, and each that has left its rule drained.
func (c *checker) checkFleets() {
	for _, a := range c.firm(c.rested, c.rested) {
		for _, server := range c.instances {
			switch w := c.ruleWant(a, server); {
			case !a.balances():
			case c.matches(a, server, c.rested):
				c.checkAttached(a, w)
			default:
				c.checkLeft(a, w)
			}
		}
	}
}

func (c *checker) checkAttached(a *ask, w want) {
	c.Tally["instances that a rule matched at rest"]++
	if a.Kind == Holder && a.Parent < len(c.movables) && isPlugged(c.movables[a.Parent]) {
		return // an instance that waits for its device gets no traffic
	}
	if a.Kind == Holder && c.setting.Pool > 0 || c.last(w.Link, c.rested).New == registered {
		return
	}
	if !a.Repair && c.drifted(w) || c.hasOtherHolder(a) {
		return
	}
	c.flag(11, c.rested, "%s is missing, though the rule %s matches it", w, a)
}

// drifted reports whether a stranger took a claimed member out, which has not been started again since.
func (r *record) drifted(w want) bool {
	last := r.last(w.Link, r.rested)
	deregistered := last.Actor == account.Stranger && last.Action == "Deregister"
	if !deregistered && last.Action != "DetachInstances" {
		return false
	}
	began := last.At.Add(-seconds(r.setting.Drain))
	claimed := len(r.claimants(w.Link, registered, began, began.Add(r.blind))) > 0
	return claimed && r.booted(w.server, r.rested).Before(began) && !r.recreated(w, last.At, r.rested)
}

// checkLeft wants an instance that has left a rule out of the rule's load balancer, whoever registered it.
func (c *checker) checkLeft(a *ask, w want) {
	last := c.last(w.Link, c.rested)
	if last.New == "" || byOthers(last) && last.At.After(a.Sent.Add(-c.blind)) || c.mayStay(w, c.rested) || c.leftToGroup(w.Link, c.rested, c.rested) {
		return
	}
	// An instance that only loses its tag stays for any other claim, as does one that can never get traffic again.
	claimants := c.claimants(w.Link, registered, a.answered, c.rested)
	onlyRetagged := !c.tagged(a, w.server, c.rested)
	listed := slices.ContainsFunc(claimants, func(other *ask) bool { return other.Kind == Targets && other.over.After(c.rested) })
	if onlyRetagged && len(claimants) > 1 || listed && c.state(w, c.rested) == "terminated" {
		return
	}
	for _, at := range c.moments(a.answered, c.rested) {
		if since := at.Add(-c.notice(at)); since.After(a.answered) && c.awaited(a, w.server, since, at) {
			c.flag(3, c.rested, "%s was not drained, though its instance has left the rule %s", w, a)
			return
		}
	}
}
