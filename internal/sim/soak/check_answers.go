package soak

import (
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

func (c *checker) checkAnswer(a *ask) {
	c.Tally["requests"]++
	switch {
	case !a.answered.Before(a.Deadline) && c.ledgerDown(a.Deadline):
		c.Tally["requests that an outage of the ledger left unanswered"]++
	case !a.answered.Before(a.Deadline) && a.Deadline.After(c.end):
		c.flag(2, c.end, "%s has no answer, and nothing is working on it", a)
	case !a.answered.Before(a.Deadline):
		c.flag(2, a.Deadline, "%s was not answered in time", a)
	case !a.Abandoned().IsZero() && strings.Contains(a.reply.Reason, "is not waiting for this request"):
		c.Tally["requests that failed"]++
	case a.isSharer() && (a.reply.OK() || !a.deletes()):
		c.checkSharerAnswer(a)
	case a.isExtra() && a.reply.OK():
		c.checkExtraAnswer(a)
	case a.isExtra() && a.RequestType != cfn.RequestDelete:
		c.Tally["requests that failed"]++
	case a.reply.OK():
		c.checkMade(a)
		c.checkReleased(a)
		if a.Kind == Rule {
			c.checkRuleAnswer(a)
		}
	default:
		c.Tally["requests that failed"]++
		c.checkCause(a)
	}
	if a.rollback() {
		c.Tally["rollbacks"]++
	}
	if a.hasFleet() && a.reply.OK() {
		c.checkNewMatch(a)
	}
	if a.Alien && a.RequestType != cfn.RequestDelete && a.reply.OK() {
		c.flag(9, a.answered, "%s succeeded for another account's ARN", a)
	}
}

// lastStretch is the end of a request's time, in which Belay gives up so that its answer still counts.
const lastStretch = 5 * time.Minute

// ledgerDown reports whether the ledger was out of reach just before a deadline.
// A stored request's response URL is nowhere else.
func (r *record) ledgerDown(deadline time.Time) bool {
	return slices.ContainsFunc(r.cuts, func(o cut) bool {
		return o.service == sim.DynamoDB && o.from.Before(deadline) && o.until.After(deadline.Add(-lastStretch))
	})
}

// couldNotKnow reports whether a complaint is of a second verdict for a request
// whose time ran out with the ledger down. A copy of a request cannot tell then
// that another has been answered. It must answer, and CloudFormation ignores that.
func (r *record) couldNotKnow(complaint Violation) bool {
	return slices.ContainsFunc(r.asks, func(a *ask) bool {
		return strings.Contains(complaint.Text, a.LogicalResourceID+" got two verdicts") &&
			a.Deadline.Sub(complaint.At) < lastStretch && r.ledgerDown(a.Deadline)
	})
}

// fresh returns the links that a request must verify: those that no request in
// force had asked for on the same terms.
func (a *ask) fresh() []want {
	return slices.DeleteFunc(slices.Clone(a.wants), func(w want) bool {
		return slices.ContainsFunc(a.inForce(), func(e *ask) bool {
			held := e.reply.OK() || e.superseded() || !e.Abandoned().IsZero()
			return held && e.names(w) && e.Revision == a.Revision && e.Verify == a.Verify && (a.Registered || !e.Registered)
		})
	})
}

// spare is how many of a request's new links may be unhealthy.
func (a *ask) spare() int {
	if a.Half {
		return len(a.wants) / 2
	}
	return 0
}

// checkMade wants one moment at which the latest reads could have shown every new link working.
func (c *checker) checkMade(a *ask) {
	// A rollback never fails on health or on a member that is gone, but says so.
	wants := slices.DeleteFunc(a.fresh(), func(w want) bool { return a.rollback() && a.warned() && c.troubled(a, w) })
	missing := c.fewestMissing(wants, c.verdictFrom(a), a.answered, func(w want, at time.Time) bool {
		// A reply that faults held up may follow the work of later requests.
		late := a.superseded() || c.lost(a.Sent, a.answered) > 0 && !at.Before(a.Sent)
		// Once the old links are gone it is too late to fail, but not to warn.
		told := a.warned() && a.releases() && !at.Before(a.Sent)
		return c.works(a, w, at) && (late || told || c.contested(a, w, at, a.answered) || !c.knownUndone(a, w, at, c.decided(a.answered)))
	})
	if len(missing) > a.spare() || len(missing) > 0 && !a.warned() {
		c.flag(1, a.answered, "%s succeeded, but %v did not work", a, missing)
	}
}

// releases reports whether a request may have had old links to remove.
func (a *ask) releases() bool {
	return slices.ContainsFunc(a.inForce(), func(e *ask) bool {
		moved := e.isRule() && (e.fleet() != a.fleet() || e.Parent != a.Parent)
		return moved || !e.reply.OK() || slices.ContainsFunc(e.wants, func(w want) bool { return !a.names(w) })
	})
}

// verdictFrom returns the earliest that a request may have judged its new links.
// One that removes old links must do so first, and answers after their drain.
func (r *record) verdictFrom(a *ask) time.Time {
	madeAnew := a.hasBalancer() && slices.ContainsFunc(a.inForce(), func(e *ask) bool {
		return r.recreated(r.ruleWant(a, ""), e.Sent.Add(-r.blind), a.Sent) // Its links on the old one must be seen to have gone.
	})
	if a.releases() || madeAnew {
		return a.Sent
	}
	return latest(a.Sent, r.decided(a.answered))
}

// fewestMissing tries each moment of a span as that of a verdict. It returns the
// links that no read could have shown working at the best of them.
func (r *record) fewestMissing(wants []want, from, to time.Time, works func(want, time.Time) bool) []want {
	fewest := wants
	for _, moment := range r.moments(from.Add(-r.blind), to) {
		if len(fewest) == 0 {
			break
		}
		missing := slices.DeleteFunc(slices.Clone(wants), func(w want) bool {
			return r.ever(moment, earliest(moment.Add(r.blind), to), func(at time.Time) bool { return works(w, at) }) || works(w, moment)
		})
		if len(missing) < len(fewest) {
			fewest = missing
		}
	}
	return fewest
}

// knownUndone reports whether Belay must have known that a link had gone in a
// span: it removed the link itself, or the request made it put its own link back.
func (c *checker) knownUndone(a *ask, w want, from, to time.Time) bool {
	ours := byBelay(c.last(w.Link, from)) && from.Before(a.Sent)
	return c.changed(w.Link, from, to, func(change account.Change) bool { return byBelay(change) && (ours || change.Old == w.value) })
}

func (c *checker) checkReleased(a *ask) {
	for _, e := range a.inForce() {
		for _, w := range e.wants {
			if !e.Verify && !a.asksFor(w.Link, anyValue) {
				c.checkGone(a, w)
			}
		}
	}
}

// checkGone wants a link that a request gives up to have been gone, drain and
// all, or somebody else's, at some moment before the answer.
func (c *checker) checkGone(a *ask, w want) {
	shared := slices.ContainsFunc(c.claimants(w.Link, anyValue, a.Sent, a.answered), func(o *ask) bool { return o != a && !slices.Contains(a.earlier, o) })
	if shared || c.mayStay(w, a.answered) || c.leftToGroup(w.Link, a.Sent.Add(-c.blind), a.answered) || a.postpones() && c.needed(w.Link, a.Sent.Add(-c.blind), a.answered) {
		return
	}
	if !c.ever(a.Sent, a.answered, func(at time.Time) bool {
		switch last := c.last(w.Link, at); {
		case last.New != w.value && last.New != draining:
			return !c.trails(w.Link, at)
		case isMember(w.Link) && c.origin(w.Link, at) == found && (last.New == registered || byBelay(last)):
			return !c.surelyDrops(a, w)
		case isMember(w.Link):
			return byOthers(last) || c.origin(w.Link, at) == perhapsFound
		default:
			return byOthers(last) || c.restored(last)
		}
	}) {
		c.flag(1, a.answered, "%s succeeded while %s was still there", a, w)
	}
}

// checkCause wants each failure to be the request's own, and as quick as it can be.
func (c *checker) checkCause(a *ask) {
	lost := c.lost(a.Sent, a.answered)
	hopeless := !a.deletes() && (a.Alien || c.dead(a))
	troubled := func(w want) bool { return c.troubled(a, w) && !c.onlyWarns(a, w) }
	switch {
	case a.superseded():
	case hopeless && a.reply.Took > time.Minute+lost:
		c.flag(2, a.answered, "%s took %s to fail, though waiting could not help: %s", a, a.reply.Took, a.reply.Reason)
	case hopeless, c.starved(a):
	case a.rollback() && !slices.ContainsFunc(a.wants, func(w want) bool { return c.contested(a, w, a.Sent, a.answered) }):
		c.flag(1, a.answered, "the rollback %s failed: %s", a, a.reply.Reason)
	case strings.Contains(a.reply.Reason, "KeepHealthy") && c.mayRefuse(a):
		c.Tally["updates that KeepHealthy refused"]++
	case a.hasBalancer() && c.recreated(c.ruleWant(a, ""), a.Sent.Add(-c.blind), a.answered):
	case a.isRule() && c.ruleTroubled(a):
	case !slices.ContainsFunc(a.wants, troubled) && lost > 0:
		c.flag(11, a.answered, "%s failed only because Belay was held up: %s", a, a.reply.Reason)
	case !slices.ContainsFunc(a.wants, troubled):
		c.flag(8, a.answered, "%s failed with nothing wrong of its own: %s", a, a.reply.Reason)
	case !slices.ContainsFunc(a.wants, func(w want) bool { return w.namedIn(a.reply.Reason) }):
		c.flag(2, a.answered, "the failure of %s names none of its resources: %s", a, a.reply.Reason)
	}
}

// starved reports whether faults had used up nearly all the time that CloudFormation allows.
func (r *record) starved(a *ask) bool {
	return a.Deadline.Sub(a.answered) < lastStretch && a.reply.Took-r.lost(a.Sent, a.answered) < seconds(r.timeout())+lastStretch
}

// onlyWarns reports whether a member was sick before a request that leaves its link as it is.
func (r *record) onlyWarns(a *ask, w want) bool {
	e := a.previous()
	unchanged := e != nil && e.Revision == a.Revision && e.Verify == a.Verify && e.Registered == a.Registered && e.Parent == a.Parent
	if !unchanged || !isMember(w.Link) || !e.names(w) && !r.awaited(e, w.server, e.Sent, a.Sent) {
		return false
	}
	return r.always(a.Sent.Add(-r.blind), a.answered, func(at time.Time) bool {
		return r.sick(w, at) && !r.healthy(w.Link, at) && r.last(w.Link, at).New == registered && r.last(w.Link, at).At.Before(a.Sent.Add(-r.patience()))
	})
}

func (w want) namedIn(text string) bool {
	return strings.Contains(text, w.Parent) || strings.Contains(text, "targetgroup/"+targetGroupName) && w.Kind == account.KindTarget || w.server != "" && strings.Contains(text, w.server)
}

// dead reports whether a request newly names a server that was terminated before.
func (c *checker) dead(a *ask) bool {
	return !a.rollback() && !a.Half && !a.Verify && slices.ContainsFunc(a.fresh(), func(w want) bool {
		return w.server != "" && c.state(w, a.Sent.Add(-c.blind)) == "terminated"
	})
}

// patience is what a request may need when nothing goes wrong: the slowest
// health check, a drain, and the time that reads take to settle after each.
func (r *record) patience() time.Duration {
	return r.setting.registrationTime() + r.setting.removalTime() + 3*r.blind
}

// troubled reports whether something was wrong with a link, through no doing
// of Belay's, while a request waited for it.
func (c *checker) troubled(a *ask, w want) bool {
	from, to := a.Sent.Add(-c.blind), a.answered
	return c.unfit(w, from, to) || c.recreated(w, from, to) || c.changed(w.Link, from, to, byOthers) || c.contested(a, w, from, to) ||
		a.Verify && c.ever(to.Add(-2*c.blind-c.lost(from, to)), to, func(at time.Time) bool { return !c.works(a, w, at) }) ||
		isGroup(w.Link) && c.groupTroubled(a)
}

// contested reports whether an exclusive slot was wanted otherwise by another
// resource in a span, or held by a stranger whom the request may not displace.
func (c *checker) contested(a *ask, w want, from, to time.Time) bool {
	if isMember(w.Link) || isGroup(w.Link) {
		return false
	}
	for _, other := range c.asks {
		mine := other == a || slices.Contains(a.earlier, other) || slices.Contains(a.later, other)
		if mine || other.Verify || other.Sent.After(to) || other.over.Before(from) || !other.asksFor(w.Link, anyValue) {
			continue
		}
		// Requests for one device take turns, so one that may only wait holds the next up.
		if !other.asksFor(w.Link, w.value) || isPlugged(w.Link) && !other.AllowStop && other.answered.After(from) {
			return true
		}
	}
	return c.ever(from, to, func(at time.Time) bool {
		last := c.last(w.Link, at)
		foreign := byOthers(last) || c.restored(last) || c.mayStay(want{w.Link, last.New, ""}, at)
		return last.New != "" && last.New != w.value && (foreign && !a.Replace || isPlugged(w.Link) && (!a.AllowStop || c.asleep(last.New, at)))
	})
}

// restored reports whether a change of Belay's put back a value that was not Belay's.
func (c *checker) restored(change account.Change) bool {
	return !isMember(change.Link) && change.New != "" && slices.ContainsFunc(c.changes[change.Link], func(e account.Change) bool {
		return e.At.Before(change.At) && e.New == change.New && (byOthers(e) || c.mayStay(want{e.Link, e.New, ""}, change.At))
	})
}
