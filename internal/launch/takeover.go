package launch

import (
	"slices"

	"github.com/belay-aws/belay/internal/device"
	"github.com/belay-aws/belay/internal/kind/pool"
	"github.com/belay-aws/belay/internal/kind/ready"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
)

// This file has how a launch comes by what another instance, or another address, is holding.

// deferTakeovers keeps an instance from taking an address or a route from another
// holder before all else about it works. One that nobody holds it takes at once,
// since it may need that to become healthy.
func (d desire) deferTakeovers(r *ledger.Request, o *ledger.Owner) {
	oldWord := d.restarted && slices.ContainsFunc(d.rules, func(rule *Rule) bool { return rule.ReadyTag != "" })
	if len(r.Stages[Serve]) == 1 && len(d.rules) == 1 && !oldWord {
		return // There is nothing else to wait for.
	}
	claims := r.Stages[Serve]
	r.Stages[Serve] = nil
	for _, c := range claims {
		if onBalancer(c) || c.Verify {
			r.Stages[Serve] = append(r.Stages[Serve], c)
			continue
		}
		r.Stages[Takeover] = append(r.Stages[Takeover], c)
		if holds(o, c) || c.Options[link.DisplacesOption] != "" { // The claim that it holds stands meanwhile.
			continue
		}
		c.Yields = true
		r.Stages[Serve] = append(r.Stages[Serve], c)
		if oldWord && len(r.Stages[Vouch]) == 0 {
			check := ready.StatusClaim(c.Parent.Region, d.id)
			check.Group, check.OnlyIf, check.Until = c.Group, link.Contested, Takeover
			r.Stages[Vouch] = []link.Claim{check}
		}
	}
}

// holds reports whether an instance has been through the takeover of a route or address already.
func holds(o *ledger.Owner, c link.Claim) bool {
	return slices.ContainsFunc(o.Held, func(held link.Claim) bool { return samePlace(held, c) && !held.Yields && !held.Verify })
}

// nameDisplaced lets a rule's new address take the place of the one that the rule
// gave the instance before. AWS swaps the two in one call.
func nameDisplaced(next, held []link.Claim) {
	isAddress := func(c link.Claim) bool { return c.Parent.Kind == device.Addresses.Name && !c.Verify }
	for _, c := range next {
		for _, earlier := range held {
			if !isAddress(c) || !isAddress(earlier) || c.Group != earlier.Group {
				continue
			}
			displaced := earlier.Parent.ID
			if earlier.Parent == c.Parent { // The option stays as it is, so that the claim counts as unchanged.
				displaced = earlier.Options[link.DisplacesOption]
			}
			if displaced != "" && (earlier.Parent != c.Parent || c.Options[link.DisplacesOption] == "") {
				c.Options[link.DisplacesOption] = displaced
			}
		}
	}
}

// offerPicks lets successors take the pool members of an outgoing instance,
// unless a rule that is staying gives it the same one.
func (d desire) offerPicks(picks []link.Claim) {
	outgoing := map[string]bool{}
	for _, rule := range d.rules {
		outgoing[rule.ID] = d.outgoing(rule)
	}
	for i, pick := range picks {
		stays := func(other link.Claim) bool { return other.Slot == pick.Slot && !outgoing[other.Group] }
		if !slices.ContainsFunc(picks, stays) {
			pool.Outgoing(&picks[i])
		}
	}
}
