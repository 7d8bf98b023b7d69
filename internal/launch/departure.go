package launch

import (
	"slices"

	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
)

// departures returns the terms on which an instance gives up any of its links.
func (d desire) departures(o *ledger.Owner) (departures []link.Departure) {
	var places []link.Departure
	if len(o.Pending) > 0 { // Links that it gave up earlier may still be there.
		places = slices.Clone(o.Departures)
	}
	for _, c := range exposed(o) {
		shared := slices.ContainsFunc(d.all, func(r *Rule) bool { return r.ID == c.Group && r.shares(c.Parent) })
		if onBalancer(c) || shared {
			places = append(places, link.Departure{Parent: c.Parent, Group: c.Group})
		}
	}
	for _, place := range places {
		if terms := d.terms(o, place.Parent, place.Group); !slices.Contains(departures, terms) {
			departures = append(departures, terms)
		}
	}
	return departures
}

// changesTerms reports whether links that are waiting to go are now to go on other terms.
func (d desire) changesTerms(o *ledger.Owner) bool {
	if len(o.Pending) == 0 || o.Request.Making() {
		return false
	}
	return slices.ContainsFunc(o.Departures, func(earlier link.Departure) bool {
		return earlier.Cause.Guarded() && earlier != d.terms(o, earlier.Parent, earlier.Group)
	})
}

// terms says why an instance would leave a parent that a rule gave it.
func (d desire) terms(o *ledger.Owner, parent link.Parent, ruleID string) link.Departure {
	terms := link.Departure{Parent: parent, Group: ruleID}
	i := slices.IndexFunc(d.all, func(r *Rule) bool { return r.ID == ruleID })
	if i >= 0 && d.all[i].Kept {
		terms.Cause = link.Kept
		return terms
	}
	if i < 0 {
		// The rule has been deleted. What it found stays, unless the instance will never serve again.
		if d.ended() || d.leaving() {
			terms.Cause, terms.KeepHealthy = link.Departed, "0"
		}
		return terms
	}
	rule := d.all[i]
	terms.KeepHealthy = rule.KeepHealthy
	switch {
	case d.leftByItself(o, rule):
		terms.Cause, terms.Vital = link.Departed, rule.shares(parent)
	case !rule.uses(parent): // The rule has dropped the whole load balancer.
	case rule.Action == Create: // The link is left over from a Create that has failed.
	case rule.undoes():
		terms.Cause, terms.HealthyBefore = link.RolledBack, rule.HealthyBefore[parent.Key()]
	default:
		terms.Cause, terms.HealthyBefore = link.Replaced, rule.HealthyBefore[parent.Key()]
	}
	return terms
}

// leftByItself reports whether it is the instance that has changed, and not the rule.
func (d desire) leftByItself(o *ledger.Owner, rule *Rule) bool {
	if d.state != "running" || d.benched() || d.why == interrupted {
		return true
	}
	if rule.on(d.instance) != nil {
		return false
	}
	matchedBy := o.Notes[matchNote+rule.ID]
	return slices.ContainsFunc(versions([]*Rule{rule}), func(version *Rule) bool { return version.Match.digest() == matchedBy })
}
