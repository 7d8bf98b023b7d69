package launch

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

const (
	// longestDrain is added to a launch's time for the links that it gives up.
	longestDrain = time.Hour + time.Minute
	// longestHook is how long Auto Scaling lets a hook be extended.
	longestHook = 48 * time.Hour

	launchAction = "launch"
	// joinAction is the part of a launch that comes before the instance is InService.
	joinAction = "launch (before InService)"
)

// request returns what the instance's rules ask for now.
func (d desire) request(o *ledger.Owner, waiters []link.Waiter, now time.Time) ledger.Request {
	r := ledger.Request{
		ID: rand.Text()[:12], Waiters: waiters, Departures: d.departures(o),
		MakeBy: now.Add(d.timeout()), Slack: longestHook,
		// An answer needs a fresh read of every link. So may one that joins later,
		// which is free while the instance holds nothing.
		Recheck: d.serving() && len(waiters)+len(o.Deferred) > 0 || len(o.Held) == 0 || !d.serving() && !d.stopped(),
	}
	for _, rule := range d.all {
		if rule.Kept {
			r.Keep = append(r.Keep, rule.ID)
		}
	}
	for _, rule := range d.rules {
		if rule.Continue {
			r.Continue = append(r.Continue, rule.ID)
		}
	}
	r.Forgive = len(d.rules) > 0 && len(r.Continue) == len(d.rules)
	if d.serving() {
		d.launch(&r, o, now)
	} else {
		d.release(&r, o, now)
	}
	r.Deadline = r.MakeBy.Add(longestDrain)
	return r
}

// launch fills in the request of an instance that is to serve, joining the stages of every rule.
func (d desire) launch(r *ledger.Request, o *ledger.Owner, now time.Time) {
	r.Action, r.Takeover, r.Patient = launchAction, Vouch, d.patient()
	r.Stages = make([][]link.Claim, Takeover+1)
	retry := len(r.Waiters) == 0 && d.onlyRetries(o)
	for _, rule := range d.rules {
		if rule.Retaining {
			r.Retain = append(r.Retain, rule.ID)
		} else {
			r.Obsolete = append(r.Obsolete, d.obsolete(o, rule, now)...)
		}
		// The other rules are not to wait, stage by stage, for one that is known to fail.
		if len(r.Waiters) == 0 && !retry && d.stillFails(o, rule) {
			r.Postponed = append(r.Postponed, rule.ID)
			continue
		}
		for stage := range rule.Stages {
			r.Stages[stage] = append(r.Stages[stage], rule.claims(stage, d.instance, now)...)
		}
	}
	d.offerPicks(r.Stages[Pick])
	nameDisplaced(r.Stages[Serve], o.Held)
	if d.joining() {
		r.Action, r.Stages = joinAction, r.Stages[:Ready]
		r.Stages[Plug] = append(r.Stages[Plug], d.alreadyServing(o)...)
		return
	}
	r.Stages[Serve] = append(r.Stages[Serve], nowVerified(o.Held, slices.Concat(r.Stages...))...)
	d.deferTakeovers(r, o)
	if retry {
		r.Action, r.Slack = ledger.Retry, plan.LongestBackoff
	}
}

// alreadyServing returns what an instance that is not InService has been given to
// serve with, as when its rule has only just stopped naming a launch hook.
func (d desire) alreadyServing(o *ledger.Owner) []link.Claim {
	return slices.DeleteFunc(slices.Clone(o.Held), func(c link.Claim) bool {
		return strings.HasPrefix(c.Revision, plugged) || c.Unmet || !slices.Contains(d.ruleIDs(), c.Group)
	})
}

// obsolete returns a rule's held claims that are to go even if it fails: registrations
// that never worked, and whatever it drops without asking for anything else.
func (d desire) obsolete(o *ledger.Owner, rule *Rule, now time.Time) (obsolete []link.Claim) {
	gained, lost := d.compareLinks(o, rule)
	var next []link.Claim
	for stage := range rule.Stages {
		next = append(next, rule.claims(stage, d.instance, now)...)
	}
	_, failing := o.Failing[rule.ID]
	for _, c := range o.Held {
		wanted := slices.ContainsFunc(next, func(n link.Claim) bool { return samePlace(c, n) })
		if c.Group == rule.ID && !wanted && (c.Unmet || failing && lost && !gained) {
			obsolete = append(obsolete, c)
		}
	}
	return obsolete
}

// samePlace reports whether a held claim is on the slot that a new one, which may have placeholders, is for.
func samePlace(held, next link.Claim) bool {
	sameParent := held.Parent == next.Parent || held.Parent.Kind == next.Parent.Kind && isPlaceholder(next.Parent.ID)
	return sameParent && held.Slot == next.Slot && held.Group == next.Group
}

// stillFails reports whether a rule has failed for the instance, and asks nothing new of it.
func (d desire) stillFails(o *ledger.Owner, rule *Rule) bool {
	_, failing := o.Failing[rule.ID]
	gained, _ := d.compareLinks(o, rule)
	return failing && !gained
}

// onlyRetries reports whether a launch has failed, and nothing new is asked of it.
func (d desire) onlyRetries(o *ledger.Owner) (failed bool) {
	for _, rule := range d.rules {
		gained, lost := d.compareLinks(o, rule)
		revision, noted := o.Notes[revisionNote+rule.ID]
		revised := noted && revision != digest(rule.Revision)
		_, failing := o.Failing[rule.ID]
		underWay := o.Request.Making() && o.Request.Action != ledger.Retry // Its launch is not to become a mere look.
		if gained || !failing && (lost || revised || underWay) {
			return false
		}
		failed = failed || failing
	}
	return failed
}

// patient reports whether it is only the instance's stack that decides how long its hook waits.
func (d desire) patient() bool {
	limits := func(rule *Rule) bool {
		awaited := rule.Signal || rule.LaunchHook != ""
		return awaited && (rule.Continue || rule.Timeout != defaultTimeout)
	}
	return slices.ContainsFunc(d.rules, func(rule *Rule) bool { return rule.Patient }) && !slices.ContainsFunc(d.rules, limits)
}

// timeout is the shortest among the rules that somebody waits on, or else the longest of all.
func (d desire) timeout() time.Duration {
	var longest, shortest time.Duration
	for _, rule := range d.rules {
		longest = max(longest, rule.Timeout)
		if (rule.Signal || rule.LaunchHook != "") && (shortest == 0 || rule.Timeout < shortest) {
			shortest = rule.Timeout
		}
	}
	if shortest > 0 {
		return shortest
	}
	return longest
}
