package launch

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

const (
	ruleKind   = "rule"
	ruleOption = "rule"
	// scanMemo is the version of the rule for which a scan has been asked.
	scanMemo = "scan"
	deleted  = "deleted"
)

// RuleKind makes "this rule is in force" a link, whose value is the rule's
// version. It works once every instance that the rule found has its links, and
// drains as they do. So a rule is created, changed, rolled back and deleted by
// the same engine as everything else.
type RuleKind struct{ Fleet Fleet }

// Traits implements link.Kind.
func (RuleKind) Traits() link.Traits {
	return link.Traits{Name: ruleKind, Noun: "launch rule", Exclusive: true, Consistent: true}
}

// ResourceID implements link.Named.
func (RuleKind) ResourceID(parent link.Parent) string { return link.OwnerName(parent.ID) }

func decodeRule(l link.Link) (rule Rule, err error) {
	err = json.Unmarshal([]byte(l.Options[ruleOption]), &rule)
	rule.Stored, rule.ReadySince = time.Now(), time.Now()
	return rule, err
}

// Attach implements link.Kind.
func (k RuleKind) Attach(ctx context.Context, parent link.Parent, changes []link.Change) error {
	return k.publish(ctx, parent, changes[0], changes[0].Value, func() error {
		rule, err := decodeRule(changes[0].Link)
		if err != nil {
			return err
		}
		doc, err := ledger.Get[Rule](ctx, k.Fleet.Ledger, ruleKey(parent.ID))
		if err != nil {
			return err
		}
		if doc.Value.Version == rule.Version {
			rule.Stored = doc.Value.Stored
		}
		if doc.Value.Version != "" && doc.Value.ReadyTag == rule.ReadyTag {
			rule.ReadySince = doc.Value.ReadySince
		}
		doc.Value = rule
		return doc.Save(ctx, k.Fleet.Ledger)
	})
}

// Detach implements link.Kind.
func (k RuleKind) Detach(ctx context.Context, parent link.Parent, changes []link.Change) error {
	err := k.publish(ctx, parent, changes[0], deleted, func() error {
		if !changes[0].Ours {
			return ledger.Put(ctx, k.Fleet.Ledger, ruleKey(parent.ID), Rule{ID: parent.ID, Kept: true, Stored: time.Now()})
		}
		doc, err := ledger.Get[Rule](ctx, k.Fleet.Ledger, ruleKey(parent.ID))
		if err != nil {
			return err
		}
		return doc.Delete(ctx, k.Fleet.Ledger)
	})
	if err != nil {
		return err
	}
	return changes[0].Remember(scanMemo, "")
}

// publish changes the stored rule, and has every instance that it affects looked at.
func (k RuleKind) publish(ctx context.Context, parent link.Parent, change link.Change, version string, store func() error) (err error) {
	if change.Memo[scanMemo] != version {
		for _, step := range []func() error{
			func() error { return change.Remember(scanMemo, "due") },
			store,
			func() error { return k.Fleet.post(ctx, hint{Rule: parent.ID}) },
			func() error { return change.Remember(scanMemo, version) },
		} {
			if err := step(); err != nil {
				return err
			}
		}
	}
	// The rule's own writer has a deadline to keep, so it lends the inbox only some of its time.
	brief, cancel := context.WithTimeout(ctx, 25*time.Second)
	defer cancel()
	if err := k.Fleet.drain(brief); err != nil {
		return link.Wait("its instances could not be read: %s", cloud.Cause(err))
	}
	if scanning, err := k.scanning(ctx, parent.ID); err != nil || !scanning {
		return err
	}
	return link.Wait("its instances are being read")
}

func (k RuleKind) scanning(ctx context.Context, rule string) (bool, error) {
	letters, err := k.Fleet.letters(ctx)
	return slices.ContainsFunc(letters, func(l letter) bool { return l.Value.Rule == rule }), err
}

// Observe implements link.Kind.
func (k RuleKind) Observe(ctx context.Context, parent link.Parent, links []link.Tracked) (link.View, error) {
	l := links[0]
	doc, err := ledger.Get[Rule](ctx, k.Fleet.Ledger, ruleKey(parent.ID))
	if err != nil {
		return link.View{}, err
	}
	rule, scanning := &doc.Value, false
	seen := link.Seen{State: link.Working, Value: rule.value()}
	switch {
	case rule.Version == "" && !l.Removing:
		seen = link.Seen{}
	case rule.Version == "":
		if seen, err = k.progress(ctx, &Rule{ID: parent.ID}); seen.State == link.Pending {
			seen.State, seen.Value = link.Leaving, l.Value
		} else {
			seen = link.Seen{}
		}
	case rule.value() != l.Value || l.Removing:
	default:
		if scanning, err = k.scanning(ctx, parent.ID); scanning || l.Memo[scanMemo] != l.Value {
			seen.State, seen.Reason = link.Partial, "its instances are being read"
		} else if l.Awaited && err == nil {
			seen, err = k.progress(ctx, rule)
		}
	}
	return link.View{Slots: map[string]link.Seen{l.Slot: seen}}, err
}

// progress reads how far the rule's instances have got. It stops at the first
// few that are not finished, so that a poll need not read them all.
func (k RuleKind) progress(ctx context.Context, rule *Rule) (link.Seen, error) {
	const atOnce = 48
	docs, err := ledger.Query[entry](ctx, k.Fleet.Ledger, roster)
	if err != nil {
		return link.Seen{}, err
	}
	// Instances that start later are launches like any other, and are not waited for.
	docs = slices.DeleteFunc(docs, func(d *ledger.Doc[entry]) bool {
		return !d.Value.mentions(rule.ID) || rule.Version != "" && d.Value.Serving.After(rule.Stored)
	})
	seen := link.Seen{State: link.Working, Value: rule.value()}
	for batch := range slices.Chunk(docs, atOnce) {
		owners, err := cloud.Gather(batch, func(d *ledger.Doc[entry]) (*ledger.Owner, error) {
			return k.Fleet.Ledger.Owner(ctx, link.InstanceOwner(d.Sort))
		})
		if err != nil {
			return seen, err
		}
		for i, owner := range owners {
			if err := k.weigh(ctx, rule, batch[i].Sort, owner, &seen); err != nil || seen.State == link.Broken {
				return seen, err
			}
		}
		if seen.State != link.Working {
			break
		}
	}
	return seen, nil
}

// weigh adds one instance to a rule's state.
func (k RuleKind) weigh(ctx context.Context, rule *Rule, id string, owner *ledger.Owner, seen *link.Seen) error {
	var last ledger.Outcome
	if owner.Request == nil && len(owner.History) > 0 {
		last = owner.History[len(owner.History)-1]
	}
	// A launch that a hook or a signal waits on fails whole, whichever rule is at fault.
	reason, failed := last.Failed[rule.ID]
	if !failed && len(last.Failed) > 0 && len(last.Answered) > 0 {
		reason, failed = "another rule failed its launch: "+last.Reason, true
	}
	if failed && rule.Version != "" && last.Ended.After(rule.Stored) {
		// One that has stopped or ended meanwhile is no longer the rule's concern.
		unfit, err := k.Fleet.Clients.Unfit(ctx, k.Fleet.Region, "", []string{id})
		if err == nil && len(unfit) == 0 {
			seen.State, seen.Reason = link.Broken, reason
			if time.Since(last.Ended) < plan.Settle { // the read may be from before that
				seen.State = link.Pending
			}
		}
		return err
	}
	if owner.Request != nil || len(owner.Pending) > 0 {
		seen.State, seen.Reason = link.Pending, fmt.Sprintf("%s is not finished: run belay why %[1]s", id)
	} else if rule.Continue {
		seen.Warnings = append(seen.Warnings, last.Warnings...)
	}
	return nil
}

// Drain implements link.Drainer: the longest drain of the rule's load balancers.
func (k RuleKind) Drain(ctx context.Context, _ link.Parent, links []link.Link) (longest time.Duration, err error) {
	rule, err := decodeRule(links[0])
	for _, c := range rule.Stages[Serve] {
		if drainer, ok := k.Fleet.Kinds[c.Parent.Kind].(link.Drainer); ok && !c.Verify && err == nil {
			var drain time.Duration
			drain, err = drainer.Drain(ctx, c.Parent, nil)
			longest = max(longest, drain)
		}
	}
	return longest, err
}
