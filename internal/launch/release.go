package launch

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/kind/ready"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// release fills in the request of an instance that is to take no traffic.
func (d desire) release(r *ledger.Request, o *ledger.Owner, now time.Time) {
	r.Action = "release (" + d.why + ")"
	stays := func(c link.Claim) bool {
		return d.stopped() && strings.HasPrefix(c.Revision, plugged) && slices.Contains(d.ruleIDs(), c.Group)
	}
	claims := slices.DeleteFunc(d.inherit(o.Held, now), func(c link.Claim) bool { return !stays(c) })
	if pauses := d.pauses(o, now); len(pauses) > 0 {
		claims, r.MakeBy = append(claims, pauses...), r.MakeBy.Add(longestDrain)
	}
	r.Stages = [][]link.Claim{claims}
	r.Obsolete = slices.DeleteFunc(exposed(o), func(c link.Claim) bool { return stays(c) || onBalancer(c) })
	if len(r.Waiters) > 0 {
		r.Stages = append(r.Stages, d.bootstrap(o, now))
	}
}

// pauses returns the claims that keep an instance off its rules' load balancers
// until it returns, whoever else has registered or claimed it there.
func (d desire) pauses(o *ledger.Owner, now time.Time) (pauses []link.Claim) {
	if d.ended() {
		return nil
	}
	claims := d.inherit(exposed(o), now)
	if d.leaving() || d.terminating() { // It may have been registered by hand, and never launched.
		for _, rule := range d.rules {
			claims = append(claims, rule.claims(Serve, d.instance, now)...)
		}
	}
	paused := map[plan.Identity]bool{}
	for _, c := range claims {
		pause := link.Claim{Parent: c.Parent, Link: c.Link, Group: c.Group, Pause: true, Cause: link.Departed}
		if onBalancer(c) && !c.Verify && slices.Contains(d.ruleIDs(), c.Group) && !paused[plan.Identify(pause)] {
			paused[plan.Identify(pause)] = true
			pauses = append(pauses, pause)
		}
	}
	return pauses
}

// inherit passes each claim of a rule that has gone to another that would make it,
// as after a rename. An instance that is out of service makes no new claims of its own.
func (d desire) inherit(claims []link.Claim, now time.Time) []link.Claim {
	var templates []link.Claim
	for _, rule := range d.rules {
		for stage := range rule.Stages {
			templates = append(templates, rule.claims(stage, d.instance, now)...)
		}
	}
	taken := map[plan.Identity]bool{}
	for _, c := range claims {
		taken[plan.Identify(c)] = true
	}
	claims = slices.Clone(claims)
	for i, c := range claims {
		if slices.Contains(d.ruleIDs(), c.Group) {
			continue
		}
		for _, template := range templates {
			c.Group, c.Scope = template.Group, template.Scope
			same := samePlace(c, template) && c.Verify == template.Verify && maps.Equal(c.Options, template.Options)
			if same && !taken[plan.Identify(c)] {
				claims[i], taken[plan.Identify(c)] = c, true
				break
			}
		}
	}
	return claims
}

// exposed returns the claims that an owner holds, or has been asking for.
func exposed(o *ledger.Owner) []link.Claim {
	claims := slices.Clone(o.Held)
	if r := o.Request; r.Making() {
		claims = append(claims, slices.Concat(r.Stages[:r.Stage+1]...)...)
	}
	return claims
}

// bootstrap returns the ReadyTags that a new instance must set before it enters a
// warm pool, which would stop it half way through user data that runs only once.
// A tag that waits for a volume or interface would never come, since those wait for service.
func (d desire) bootstrap(o *ledger.Owner, now time.Time) (tags []link.Claim) {
	served := slices.ContainsFunc(o.History, func(past ledger.Outcome) bool { return past.Action == launchAction })
	served = served || o.Request != nil && o.Request.Action == launchAction
	if d.lifecycle != enteringPool || served || len(o.Held) > 0 || slices.ContainsFunc(d.rules, (*Rule).plugs) {
		return nil
	}
	for _, rule := range d.rules {
		for _, c := range rule.claims(Ready, d.instance, now) {
			if c.Parent.Kind == ready.Name {
				tags = append(tags, c)
			}
		}
	}
	return tags
}
