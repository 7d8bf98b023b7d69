package launch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
)

// IsRule reports whether a parent stands for a launch rule being in force.
func IsRule(parent link.Parent) bool { return parent.Kind == ruleKind }

// Proposal is a request that has not been made, and the owner that it is for.
type Proposal struct {
	Owner   *ledger.Owner
	Request ledger.Request
}

// Conclude leaves a rule's request with only the claim that it would end with. It
// reports whether that keeps the earlier Match in force, for instances yet to be made.
func Conclude(request *ledger.Request) (awaits bool) {
	if len(request.Stages) < 2 || len(request.Stages[0]) == 0 || !IsRule(request.Stages[0][0].Parent) {
		return false
	}
	last := request.Stages[len(request.Stages)-1][0]
	if beside, err := decodeRule(request.Stages[0][0].Link); err == nil && beside.Action == Await {
		last, awaits = request.Stages[0][0], true
	}
	last.OnlyIf = ""
	request.Stages = [][]link.Claim{{last}}
	return awaits
}

// Preview returns what instances would be asked if the rules among the
// proposals were created, changed or deleted. It writes nothing.
func (f Fleet) Preview(ctx context.Context, proposals []Proposal) ([]Proposal, error) {
	changed, kept, err := proposedRules(proposals)
	if err != nil || len(changed) == 0 {
		return nil, err
	}
	rules, err := f.Rules(ctx)
	if err != nil {
		return nil, err
	}
	rules = slices.DeleteFunc(rules, func(r *Rule) bool { return changed[r.ID] != nil })
	rules = append(rules, slices.Collect(maps.Values(changed))...)
	affected, err := cloud.Gather(slices.Collect(maps.Keys(changed)), func(rule string) ([]string, error) {
		ids, _, err := f.scan(ctx, rules, rule)
		return ids, err
	})
	if err != nil {
		return nil, err
	}
	ids := slices.Compact(slices.Sorted(slices.Values(slices.Concat(affected...))))
	instances, err := f.readInstances(ctx, ids)
	if err != nil {
		return nil, err
	}
	return cloud.Gather(ids, func(id string) (p Proposal, err error) {
		if p.Owner, err = f.Ledger.Owner(ctx, link.InstanceOwner(id)); err == nil {
			p.Request = newDesire(id, instances[id], rules, time.Time{}).request(p.Owner, nil, time.Now())
			p.Request.Keep = kept
		}
		return p, err
	})
}

// proposedRules returns the rules that would change, where one that would go
// matches nothing, and those of them whose links would stay.
func proposedRules(proposals []Proposal) (changed map[string]*Rule, kept []string, err error) {
	changed = map[string]*Rule{}
	isRule := func(c link.Claim) bool { return IsRule(c.Parent) && c.Until == 0 }
	for _, p := range proposals {
		id, claims := p.Owner.ID, slices.Concat(p.Request.Stages...)
		slices.Reverse(claims) // The last of a rule's claims is the one that it ends with.
		if i := slices.IndexFunc(claims, isRule); i >= 0 {
			rule, err := decodeRule(claims[i].Link)
			if err != nil {
				return nil, nil, err
			}
			changed[id] = &rule
		} else if slices.ContainsFunc(p.Owner.Held, isRule) {
			if changed[id] = (&Rule{ID: id, Kept: true}); len(p.Request.Keep) > 0 {
				kept = append(kept, id)
			}
		}
	}
	return changed, kept, nil
}
