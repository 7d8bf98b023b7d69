package soak

import (
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"github.com/belay-aws/belay/internal/sim/account"
)

func (c *checker) checkAnswer(a *ask) {
	c.Tally["requests"]++
	switch {
	case !a.answered.Before(a.Deadline) && a.Deadline.After(c.end):
		c.flag(2, c.end, "%s has no answer, and nothing is working on it", a)
	case !a.answered.Before(a.Deadline):
		c.flag(2, a.Deadline, "%s was not answered in time", a)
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
	if a.Alien && a.RequestType != cfn.RequestDelete && a.reply.OK() {
		c.flag(9, a.answered, "%s succeeded for another account's ARN", a)
	}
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

// checkMade wants each new link to have worked at a moment that a read could
// have shown, and not to have been known to go since.
func (c *checker) checkMade(a *ask) {
	var missing []want
	for _, w := range a.fresh() {
		worked := c.ever(a.Sent.Add(-blind), a.answered, func(at time.Time) bool {
			// A reply that faults held up may follow the work of later requests.
			late := a.superseded() || c.lost(a.Sent, a.answered) > 0 && !at.Before(a.Sent)
			return c.works(a, w, at) && (late || c.contested(a, w, at, a.answered) || !c.knownUndone(a, w, at, a.answered))
		})
		// A rollback never fails on health or on a member that is gone, but says so.
		if forgiven := a.rollback() && a.warned() && c.troubled(a, w); !worked && !forgiven {
			missing = append(missing, w)
		}
	}
	if len(missing) > a.spare() || len(missing) > 0 && !a.warned() {
		c.flag(1, a.answered, "%s succeeded, but %v did not work", a, missing)
	}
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
	if !shared && !c.mayStay(w, a.answered) && !c.ever(a.Sent, a.answered, func(at time.Time) bool {
		last := c.last(w.Link, at)
		return !byBelay(last) || last.New != w.value && last.New != draining || c.restored(last)
	}) {
		c.flag(1, a.answered, "%s succeeded while %s was still there", a, w)
	}
}

// checkCause wants each failure to be the request's own, and as quick as it can be.
func (c *checker) checkCause(a *ask) {
	lost := c.lost(a.Sent, a.answered)
	hopeless := a.RequestType != cfn.RequestDelete && (a.Alien || c.dead(a))
	switch {
	case a.superseded():
	case hopeless && a.reply.Took > time.Minute+lost:
		c.flag(2, a.answered, "%s took %s to fail, though waiting could not help: %s", a, a.reply.Took, a.reply.Reason)
	case hopeless:
	case (a.Kind == Targets || a.isRule()) && c.recreated(c.ruleWant(a, ""), a.Sent.Add(-blind), a.answered) && !a.rollback():
	case a.isRule() && c.ruleTroubled(a) && !a.rollback():
	case c.timedOut(a) && a.reply.Took-lost < c.patience():
	case a.rollback() && !slices.ContainsFunc(a.wants, func(w want) bool { return c.contested(a, w, a.Sent, a.answered) }):
		c.flag(1, a.answered, "the rollback %s failed: %s", a, a.reply.Reason)
	case !slices.ContainsFunc(a.wants, func(w want) bool { return c.troubled(a, w) }):
		c.flag(8, a.answered, "%s failed with nothing wrong of its own: %s", a, a.reply.Reason)
	case !slices.ContainsFunc(a.wants, func(w want) bool { return w.namedIn(a.reply.Reason) }):
		c.flag(2, a.answered, "the failure of %s names none of its resources: %s", a, a.reply.Reason)
	}
}

func (w want) namedIn(text string) bool {
	return strings.Contains(text, w.Parent) || w.server != "" && strings.Contains(text, w.server)
}

// dead reports whether a request newly names a server that was terminated before.
func (c *checker) dead(a *ask) bool {
	return !a.rollback() && !a.Half && !a.Verify && slices.ContainsFunc(a.fresh(), func(w want) bool {
		return w.server != "" && c.state(w, a.Sent.Add(-blind)) == "terminated"
	})
}

// patience is what a request may need when nothing goes wrong: the slowest
// health check, a drain, and the time that reads take to settle after each.
func (c *checker) patience() time.Duration {
	return 30*time.Second + seconds(c.setting.Drain) + 3*blind
}

func (c *checker) timedOut(a *ask) bool {
	return a.reply.Took > seconds(c.timeout()*9/10-c.setting.Drain)-blind
}

// troubled reports whether something was wrong with a link, through no doing
// of Belay's, while a request waited for it.
func (c *checker) troubled(a *ask, w want) bool {
	from, to := a.Sent.Add(-blind), a.answered
	return c.unfit(w, from, to) || c.recreated(w, from, to) || c.changed(w.Link, from, to, byOthers) || c.contested(a, w, from, to) ||
		a.Verify && c.ever(to.Add(-2*blind-c.lost(from, to)), to, func(at time.Time) bool { return !c.works(a, w, at) }) ||
		a.rollback() && c.timedOut(a) && c.lost(from, to) > 0
}

// contested reports whether an exclusive slot was wanted otherwise by another
// resource in a span, or held by a stranger whom the request may not displace.
func (c *checker) contested(a *ask, w want, from, to time.Time) bool {
	if isMember(w.Link) {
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
		return last.New != "" && last.New != w.value && (foreign && !a.Replace || isPlugged(w.Link) && !a.AllowStop)
	})
}

// restored reports whether a change of Belay's put back a value that was not Belay's.
func (c *checker) restored(change account.Change) bool {
	return !isMember(change.Link) && change.New != "" && slices.ContainsFunc(c.changes[change.Link], func(e account.Change) bool {
		return e.At.Before(change.At) && e.New == change.New && (byOthers(e) || c.mayStay(want{e.Link, e.New, ""}, change.At))
	})
}
