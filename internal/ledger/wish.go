package ledger

import (
	"maps"
	"slices"

	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// Ticket returns the terms of the owner's present step.
func (o *Owner) Ticket() plan.Ticket {
	ticket := plan.Ticket{Step: o.Step}
	r := o.Request
	if r == nil {
		return ticket
	}
	ticket.Making, ticket.Began, ticket.Entered = r.Making(), r.Began, o.Entered
	ticket.Due, ticket.Lost, ticket.Slack = r.Due(), r.Lost, r.slack()
	ticket.Spare, ticket.Shared = r.Spare, r.shared()
	ticket.BeatFrom = r.HooksSince
	for _, hook := range r.Hooks() {
		if ticket.Beat == 0 || hook.Heartbeat < ticket.Beat {
			ticket.Beat = hook.Heartbeat
		}
	}
	return ticket
}

// Wish returns what the owner wants of a parent now.
func (o *Owner) Wish(parent link.Parent) plan.Wish {
	wish := plan.Wish{Loose: slices.Contains(o.Loose, parent), Terms: o.terms(parent)}
	if slices.Contains(o.Pending, parent) {
		wish.Ticket = o.Ticket()
	}
	at := map[plan.Identity]*plan.Stake{}
	add := func(c link.Claim, asked bool) {
		if c.Parent != parent {
			return
		}
		c.Parent = link.Parent{}
		held := at[plan.Identify(c)]
		stake := plan.Stake{Claim: c, Asked: asked}
		if asked {
			stake.Retried, stake.Repeated = o.Request.retries(held, c), o.Request.Action == Retry
		}
		if held == nil {
			at[plan.Identify(c)] = &stake
			wish.Stakes = append(wish.Stakes, &stake)
			return
		}
		if asked && !held.Asked && !o.Request.Recheck && covers(held.Claim, c) {
			stake.Asked, stake.Carried = false, true
		}
		stake.Renewed = stake.Asked && c.Value != "" && held.HasPassed()
		*held = stake
	}
	for _, c := range o.Held {
		add(c, false)
	}
	if r := o.Request; r.Making() {
		rereading := slices.Contains(r.Rereading, parent)
		for stage, claims := range r.Stages[:r.Stage+1] {
			for _, c := range claims {
				asked := wish.Step != 0 && (stage == r.Stage || rereading && c.Until == 0)
				lasts := c.Until == 0 || r.Stage < c.Until && !c.Verify
				if asked || lasts {
					add(c, asked)
				}
			}
		}
	}
	for _, c := range o.Kept {
		if c.Parent == parent {
			c.Parent = link.Parent{}
			wish.Kept = append(wish.Kept, c)
		}
	}
	if len(wish.Stakes) == 0 {
		wish.KeepHealthy = o.keepsHealthy(parent)
	}
	return wish
}

// retries reports whether a claim is one that has failed before and is unchanged.
func (r *Request) retries(held *plan.Stake, c link.Claim) bool {
	if r.Action != Retry {
		return false
	}
	return c.Verify || held != nil && held.Unmet && held.Revision == c.Revision
}

// covers reports whether what was verified for a held claim is enough for its successor.
func covers(held, next link.Claim) bool {
	switch {
	case held.Unmet || next.Pause || next.Until != 0:
		return false
	case held.Yields && !next.Yields, held.Registered && !next.Registered:
		return false
	}
	return held.Revision == next.Revision && maps.Equal(held.Options, next.Options) && held.OnConflict == next.OnConflict
}

// terms returns the function that gives the terms on which a claim on a parent is given up.
func (o *Owner) terms(parent link.Parent) func(link.Claim) link.Departure {
	departures, isStack := o.Departures, !link.IsInstanceOwner(o.ID)
	dropped := make(map[string]bool, len(o.Dropped))
	for _, slot := range o.Dropped {
		dropped[slot] = true
	}
	return func(c link.Claim) link.Departure {
		i := slices.IndexFunc(departures, func(d link.Departure) bool { return d.Covers(parent, c) })
		if i < 0 {
			return link.Departure{}
		}
		terms := departures[i]
		if isStack && terms.Cause == link.Replaced && !dropped[c.Slot] {
			terms.Cause = link.RolledBack // The claim is left over from a request that failed.
		}
		return terms
	}
}

// keepsHealthy returns the KeepHealthy that a stack's resource has written out for
// a load balancer which it serves only through Auto Scaling groups.
func (o *Owner) keepsHealthy(balancer link.Parent) link.KeepHealthy {
	for _, c := range o.Held {
		if c.KeepHealthy != "" && c.Options[link.BalancerOption] == balancer.Key() {
			return c.KeepHealthy
		}
	}
	return ""
}

// servedBalancers returns the load balancers for which keepsHealthy has something to say.
func servedBalancers(claims []link.Claim) (balancers []link.Parent) {
	for _, c := range claims {
		if c.KeepHealthy == "" || c.Options[link.BalancerOption] == "" {
			continue
		}
		if balancer, err := link.ParseParent(c.Options[link.BalancerOption]); err == nil {
			balancers = appendNew(balancers, balancer)
		}
	}
	return balancers
}
