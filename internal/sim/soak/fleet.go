package soak

import (
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/sim/account"
)

func (a *ask) isRule() bool { return a.Kind == Rule && !a.deletes() }

// hasBalancer reports whether a request's Parent is a load balancer.
func (a *ask) hasBalancer() bool { return a.Kind == Targets || a.isRule() }

// governs reports whether a request puts a rule of either sort in force.
func (a *ask) governs() bool { return a.hasFleet() && !a.deletes() }

// balances reports whether a request puts a rule in force that has a load balancer.
func (a *ask) balances() bool { return a.isRule() || a.governs() && a.Balanced }

// namesHooks reports whether a request puts a rule in force that answers the group's hooks.
func (a *ask) namesHooks() bool { return a.governs() && a.fleet() == groupFleet }

func (r *record) balancerOf(a *ask) balancer {
	if a.Kind == Holder {
		return r.balancers[homeTargetGroup]
	}
	return r.balancers[a.Parent]
}

// ruleWant is the registration that a rule asks for an instance that it matches.
func (r *record) ruleWant(a *ask, server string) want { return r.balancerOf(a).want(server, false) }

// atHome stands for an instance where no one link is meant.
func (r *record) atHome(server string) want { return r.balancers[homeClassic].want(server, false) }

func serverOf(link account.Link) string {
	server, _, _ := strings.Cut(link.Member, ":")
	return server
}

func (r *record) lifecycleOf(server string) account.Link {
	return account.Link{Region: r.w.Region, Kind: account.KindLifecycle, Parent: groupName, Member: server}
}

// lifecycle returns an instance's state in the Auto Scaling group, if it has one.
func (r *record) lifecycle(server string, at time.Time) string {
	return r.last(r.lifecycleOf(server), at).New
}

func isWarm(lifecycle string) bool { return strings.HasPrefix(lifecycle, "Warmed:") }

func isStarting(lifecycle string) bool { return strings.HasPrefix(lifecycle, "Pending") }

// withdrawn reports whether the group was ending or detaching an instance, or had it on standby or in the warm pool.
func (r *record) withdrawn(server string, at time.Time) bool {
	lifecycle := r.lifecycle(server, at)
	return isWarm(lifecycle) || strings.HasPrefix(lifecycle, "Terminat") || strings.HasSuffix(lifecycle, "Standby") || lifecycle == "Detaching"
}

// departed reports whether a link's server was down, or on its way out of service.
func (r *record) departed(w want, at time.Time) bool {
	warned, hasWarning := r.warnings[w.server]
	return r.state(w, at) != "running" || r.withdrawn(w.server, at) || hasWarning && !warned.After(at)
}

// tagged reports whether an instance had what a rule's Match asks for.
func (r *record) tagged(a *ask, server string, at time.Time) bool {
	return r.hasTag(a.fleet(), server, at)
}

func (r *record) hasTag(number int, server string, at time.Time) bool {
	fleet := fleetTags[number]
	tagged := slices.Contains(r.born[server], number)
	for i, c := range r.changes[account.Link{Region: r.w.Region, Kind: account.KindTag, Parent: server, Member: fleet.key}] {
		if !c.At.After(at) {
			tagged = c.New == fleet.value
		} else if i == 0 {
			tagged = c.Old == fleet.value
		}
	}
	return tagged
}

// inFleet reports whether a rule may have wanted an instance. It may want one
// with a Spot warning, since no read shows the warning if its event is lost.
func (r *record) inFleet(a *ask, server string, at time.Time) bool {
	return r.tagged(a, server, at) && r.state(r.atHome(server), at) == "running" && !r.withdrawn(server, at)
}

// matches reports whether a rule must have wanted an instance.
func (r *record) matches(a *ask, server string, at time.Time) bool {
	return r.tagged(a, server, at) && !r.departed(r.atHome(server), at)
}

// steady reports whether a rule must have wanted an instance throughout a span.
func (r *record) steady(a *ask, server string, from, to time.Time) bool {
	return a.governs() && r.always(from, to, func(at time.Time) bool { return r.matches(a, server, at) })
}

// awaited is steady, for an instance that no other tool's launch hook kept from traffic.
func (r *record) awaited(a *ask, server string, from, to time.Time) bool {
	return r.steady(a, server, from, to) && (a.namesHooks() || !r.starting(server, from, to))
}

// starting reports whether an instance was in its group's launch hooks at some time in a span.
func (r *record) starting(server string, from, to time.Time) bool {
	return r.ever(from, to, func(at time.Time) bool { return isStarting(r.lifecycle(server, at)) })
}

// booted returns when an instance last began to start.
func (r *record) booted(server string, by time.Time) (at time.Time) {
	for _, c := range r.changes[account.Link{Region: r.w.Region, Kind: account.KindInstance, Parent: server}] {
		if c.New == "pending" && !c.At.After(by) {
			at = c.At
		}
	}
	return at
}

func (r *record) saidReady(server string, at time.Time) bool {
	return r.last(account.Link{Region: r.w.Region, Kind: account.KindTag, Parent: server, Member: readyTag}, at).New != ""
}

// unwell reports whether an instance was sick at some time in a span, or had yet
// to set a ready tag that some rule asks for.
func (r *record) unwell(server string, from, to time.Time) bool {
	gated := slices.ContainsFunc(r.asks, func(a *ask) bool { return a.ReadyTag && !a.Sent.After(to) && !a.over.Before(from) })
	return r.ever(from, to, func(at time.Time) bool {
		// One that has been up since long before the rule need not set the tag.
		owesTag := gated && (r.booted(server, at).After(r.built) || isStarting(r.lifecycle(server, at)) || isWarm(r.lifecycle(server, at)))
		return r.sick(r.atHome(server), at) || owesTag && !r.saidReady(server, at)
	})
}

// meddled reports whether others changed an instance's registrations in a span,
// or made their load balancers anew so lately that Belay may not have found them yet.
func (r *record) meddled(server string, from, to time.Time) bool {
	return slices.ContainsFunc(r.balancers[:homeTargetGroup+1], func(b balancer) bool {
		w := b.want(server, false)
		return r.changed(w.Link, latest(from, r.built.Add(time.Second)), to, byOthers) || r.recreated(w, from.Add(-driftTime-r.lost(from, to)), to)
	})
}

// notice is how long before a time an instance may have changed with Belay still
// acting on what it was: reads lag, and what was made for it must drain.
func (r *record) notice(at time.Time) time.Duration {
	span := 3*r.blind + r.setting.removalTime()
	return span + r.lost(at.Add(-span), at)
}

// mayMatch reports whether a rule may have asked for a link at some time in a span.
func (r *record) mayMatch(a *ask, link account.Link, from, to time.Time) bool {
	server := serverOf(link)
	return a.balances() && r.ruleWant(a, server).Link == link &&
		r.ever(from.Add(-r.notice(from)), to, func(at time.Time) bool { return r.inFleet(a, server, at) })
}

// firm returns the requests of the rules that were in force, with no other under way, over a span.
func (r *record) firm(from, to time.Time) (rules []*ask) {
	for _, o := range r.owners {
		if a := o.firm(from, to); a != nil && a.governs() {
			rules = append(rules, a)
		}
	}
	return rules
}

// firm returns the owner's request that was in force, with no other under way, over a span.
func (o owner) firm(from, to time.Time) *ask {
	if a := o.base(from); a != nil && (len(a.later) == 0 || a.later[0].Sent.After(to)) {
		return a
	}
	return nil
}

// rulesChanged reports whether a request for any rule was under way in a span.
func (r *record) rulesChanged(from, to time.Time) bool {
	return slices.ContainsFunc(r.asks, func(a *ask) bool { return a.hasFleet() && !a.Sent.After(to) && a.answered.After(from) })
}
