package launch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// rereadAfter is the least time between two reads of a rule's load balancers,
// which are not counted in those load balancers' own shares of the rate limit.
const rereadAfter = 3 * time.Second

// verdict is how a change to a rule stands, by its instances.
type verdict struct {
	Fleet
	rule *Rule
	// action is the change's, and began is when its request was made.
	action Action
	began  time.Time
	seen   link.Seen
	// passed are the instances whose launch has passed during the change.
	passed map[string]bool
	// warned are those that it has a warning for.
	warned map[string]bool
	// books are those that have been read for it.
	books map[link.Parent]*plan.Book
}

func newVerdict(f Fleet, rule *Rule, action Action, began time.Time) *verdict {
	return &verdict{
		Fleet: f, rule: rule, action: action, began: began,
		seen: link.Seen{State: link.Working, Value: rule.value()}, passed: map[string]bool{}, warned: map[string]bool{},
		books: map[link.Parent]*plan.Book{},
	}
}

// removal reads how far a deleted rule's instances have got in letting go.
func (k RuleKind) removal(ctx context.Context, id string) (link.Seen, error) {
	v := newVerdict(k.Fleet, &Rule{ID: id}, Rollback, time.Now())
	err := v.weighAll(ctx)
	return v.seen, err
}

// progress reads how far a rule's instances have got. Once all have finished,
// a fresh read decides: one that has passed may have failed since.
func (k RuleKind) progress(ctx context.Context, rule *Rule, l link.Tracked) (link.Seen, error) {
	asked, err := decodeRule(l.Link)
	if err != nil {
		return link.Seen{}, err
	}
	v := newVerdict(k.Fleet, rule, asked.Action, l.Since)
	if err := v.weighAll(ctx); err != nil || v.seen.State != link.Working {
		return v.seen, err
	}
	members, err := k.Fleet.Survey(ctx, []*Rule{rule})
	if err != nil {
		return v.seen, err
	}
	v.confirm(members[rule.ID])
	if v.seen.State != link.Working {
		return v.seen, nil
	}
	if rule.Outgoing == nil || rule.Action == Fallback {
		v.conclude(nil)
		return v.seen, nil
	}
	passage := *rule
	passage.Action = asked.Action
	obstacle, err := k.Fleet.obstacle(ctx, &passage, members[rule.ID])
	v.conclude(obstacle)
	return v.seen, err
}

// tolerant reports whether an instance that fails only warns.
func (v *verdict) tolerant() bool {
	return v.action == Rollback || v.action == Create && v.rule.Continue
}

// weighAll reads the owners of the instances that the change found. It stops at
// the first few that are not finished, so that a poll need not read them all.
func (v *verdict) weighAll(ctx context.Context) error {
	const atOnce = 48
	docs, err := ledger.Query[entry](ctx, v.Ledger, roster)
	if err != nil {
		return err
	}
	docs = slices.DeleteFunc(docs, func(d *ledger.Doc[entry]) bool { return !v.covers(&d.Value) })
	for batch := range slices.Chunk(docs, atOnce) {
		owners, err := cloud.Gather(batch, func(d *ledger.Doc[entry]) (*ledger.Owner, error) {
			return v.Ledger.Owner(ctx, link.InstanceOwner(d.Sort))
		})
		if err != nil {
			return err
		}
		for i, owner := range owners {
			if err := v.weigh(ctx, &batch[i].Value, owner); err != nil || v.seen.State == link.Broken {
				return err
			}
		}
		if v.seen.State != link.Working {
			break
		}
	}
	return nil
}

// covers reports whether the change answers for an instance. One that starts
// later is a launch like any other, and is not waited for.
func (v *verdict) covers(e *entry) bool {
	later := func(boot time.Time) bool { return boot.After(v.began) && boot.After(v.rule.Stored) }
	if v.rule.Version != "" && slices.Contains(e.Rules, v.rule.ID) && (later(e.Serving) || later(e.Starting)) {
		return false
	}
	return e.mentions(v.rule.ID)
}

// weigh adds one instance to the verdict.
func (v *verdict) weigh(ctx context.Context, e *entry, owner *ledger.Owner) error {
	id, last := instanceOf(owner), owner.Last()
	matched := slices.Contains(e.Rules, v.rule.ID)
	outgoing := matched && !e.Serving.IsZero() && owner.Notes[matchNote+v.rule.ID] != v.rule.Match.digest()
	failure, failing := owner.Failing[v.rule.ID]
	if reason, stuck := last.Failed[v.rule.ID]; stuck && !failing && owner.Request == nil && len(owner.Pending) > 0 {
		failure, failing = ledger.Failure{Since: last.Ended, Reason: reason}, true // Its old links could not go.
	}
	switch {
	case outgoing && v.rule.Outgoing != nil:
	case failing && !v.tolerant() && failure.Since.After(v.began):
		return v.fail(ctx, id, failure)
	case v.awaits(owner, matched):
		return v.wait(ctx, id, owner)
	case failing:
		v.warned[id] = true
		v.warn(id + " is not serving, and is tried again by itself: " + failure.Reason)
	case matched && !e.Starting.IsZero() && v.action != Rollback:
		return v.starting(ctx, id)
	case matched && !e.Starting.IsZero() && slices.ContainsFunc(owner.Held, onBalancer):
		v.warn(id + " is not InService yet, and keeps the links that it has until it is")
	case last.Ended.After(v.began) || len(owner.Lingering) > 0:
		// The last request may be another rule's, for which this rule's links only warn.
		v.passed[id] = slices.ContainsFunc(owner.History, func(past ledger.Outcome) bool {
			return past.Ended.After(v.began) && past.OK && len(past.Warnings) == 0
		})
		v.warned[id] = len(last.Warnings) > 0
		v.seen.Warnings = append(v.seen.Warnings, last.Warnings...)
	}
	return nil
}

// awaits reports whether the change must wait for an instance's owner. A retry
// that is only the sweep's, and has nothing to remove, is not part of it.
func (v *verdict) awaits(owner *ledger.Owner, matched bool) bool {
	r := owner.Request
	if matched && r.Making() && r.Action == ledger.Retry && len(r.Obsolete) == 0 {
		return false
	}
	return owner.Busy()
}

// starting waits for an instance that its group has yet to put InService. A
// change that tolerates failures waits only for as long as a launch may take.
func (v *verdict) starting(ctx context.Context, id string) (err error) {
	reason := id + " is not InService yet: check its start-up and its group's launch hooks"
	overdue := time.Since(v.began) >= v.rule.Timeout
	switch {
	case overdue && v.tolerant():
		v.warn(reason)
		return nil
	case overdue && v.seen.State != link.Pending: // The roster may be behind, and only a fresh read may fail the change.
		v.seen.Delayed, err = v.hasStarted(ctx, id)
	}
	v.seen.State, v.seen.Reason = link.Pending, reason
	return err
}

// hasStarted reports whether an instance is neither pending nor in its group's launch hooks.
func (f Fleet) hasStarted(ctx context.Context, id string) (bool, error) {
	instances, err := f.readInstances(ctx, []string{id})
	if err != nil {
		return false, err
	}
	i, exists := instances[id]
	return !exists || i.state != "pending" && !cloud.Joining(i.lifecycle), nil
}

func (v *verdict) warn(warning string) { v.seen.Warnings = append(v.seen.Warnings, warning) }

// fail breaks the change, unless the instance has stopped or ended meanwhile.
func (v *verdict) fail(ctx context.Context, id string, failure ledger.Failure) error {
	unfit, err := v.Clients.Unfit(ctx, v.Region, "", []string{id})
	if err == nil && len(unfit) == 0 {
		v.seen.State, v.seen.Reason = link.Broken, failure.Reason
		lag := plan.Settle
		if strings.Contains(failure.Reason, cloud.NameARunningOne) { // An earlier read has shown it ended.
			lag = plan.Stale
		}
		if time.Since(failure.Since) < lag { // The read may be from before that.
			v.seen.State = link.Pending
		}
	}
	return err
}

// wait has the change wait for an instance, and says for what if that is KeepHealthy.
func (v *verdict) wait(ctx context.Context, id string, owner *ledger.Owner) error {
	reason, err := v.heldBack(ctx, id, owner)
	// A launch has a Timeout of its own, and a drain takes the time that AWS gives
	// it. Neither fails for Belay's delays, so the change must not either.
	v.seen.Delayed = v.seen.Delayed || reason == ""
	if reason != "" || v.seen.State != link.Pending {
		v.seen.State, v.seen.Reason = link.Pending, cmp.Or(reason, fmt.Sprintf("%s is not finished: run belay why %[1]s", id))
	}
	return err
}

// heldBack returns why KeepHealthy does not let an instance go, if it does not.
func (v *verdict) heldBack(ctx context.Context, id string, owner *ledger.Owner) (string, error) {
	if owner.Request.Making() || !slices.ContainsFunc(owner.Departures, func(d link.Departure) bool { return d.Cause.Guarded() }) {
		return "", nil
	}
	for _, parent := range owner.Pending {
		if v.books[parent] == nil {
			book, err := v.Ledger.Book(ctx, parent)
			if err != nil {
				return "", err
			}
			v.books[parent] = &book.Value
		}
		if reason := v.books[parent].HeldBack(owner.ID); reason != "" {
			return fmt.Sprintf("%s on %s: %s", id, v.Name(parent), reason), nil
		}
	}
	return "", nil
}

// confirm holds the instances that have passed to a fresh read.
func (v *verdict) confirm(members []Member) {
	for _, m := range members {
		switch {
		case m.Standing == Serving || m.Standing == OutOfService || m.Outgoing:
		case v.passed[m.ID] && !v.tolerant():
			v.seen.State, v.seen.Reason, v.seen.ReadAfter = link.Pending, m.Reason, rereadAfter
		case m.Standing == Failing && !v.warned[m.ID]:
			v.warn(m.Reason)
		}
	}
}

// conclude ends the passage to a new Match, or says why the old one must stay.
func (v *verdict) conclude(obstacle *plan.Shortfall) {
	switch {
	case obstacle == nil:
		v.seen.Outputs = link.Succeeded.Outputs()
	case v.action == Rollback || v.action == Await:
		v.warn(obstacle.Reason + "; the earlier Match stays in force until that changes")
	case obstacle.Hopeless && time.Since(v.began) >= plan.Settle:
		v.seen.State, v.seen.Reason = link.Broken, obstacle.Cure()
	default:
		v.seen.State, v.seen.Reason, v.seen.ReadAfter = link.Pending, obstacle.Cure(), rereadAfter
	}
}
