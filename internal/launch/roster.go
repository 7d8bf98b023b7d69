package launch

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
	"github.com/belay-aws/belay/internal/store"
)

const roster = "roster"

// entry is one instance in the roster, which lists all that rules match or
// lately did. It lets one read tell which of them need a look.
type entry struct {
	// Stamp and Ready are those of the desire last acted on, and At is when Stamp changed.
	Stamp string    `json:"Stamp,omitempty"`
	Ready string    `json:"Ready,omitempty"`
	At    time.Time `json:"At,omitzero"`
	// Rules match the instance, and Former ones may still have links on it.
	Rules  []string `json:"Rules,omitempty"`
	Former []string `json:"Former,omitempty"`
	// Parted are those of its earlier rules that still answer its terminate hook.
	Parted []string `json:"Parted,omitempty"`
	// Hooks are the terminate hooks that each of its rules has named while it matched it.
	Hooks map[string][]string `json:"Hooks,omitempty"`
	// Probed is when Auto Scaling was last asked whether it is back at a launch hook.
	Probed time.Time `json:"Probed,omitzero"`
	// Lost are the rules that it left when Stamp last changed.
	Lost []string `json:"Lost,omitempty"`
	// Boot is the latest that it has been seen in, and Halted is whether that one is over.
	Boot   time.Time `json:"Boot,omitzero"`
	Halted bool      `json:"Halted,omitempty"`
	// Serving is the boot in which it takes traffic, if it does. Episode is when that last changed.
	Serving time.Time `json:"Serving,omitzero"`
	Episode time.Time `json:"Episode,omitzero"`
	// Starting is the boot in which it is pending, or waiting to be InService.
	Starting time.Time `json:"Starting,omitzero"`
	// Group is the Auto Scaling group that it has been seen in, if any.
	Group string `json:"Group,omitempty"`
	// Warm is whether it was last seen in a warm pool.
	Warm bool `json:"Warm,omitempty"`
	// Terminating is when its group was first seen to be getting rid of it.
	Terminating time.Time `json:"Terminating,omitzero"`
	// Reimaged is when it was last seen in a state that a new root volume follows, if it ever returns.
	Reimaged time.Time `json:"Reimaged,omitzero"`
	// Doomed is the boot that a Spot interruption is ending.
	Doomed time.Time `json:"Doomed,omitzero"`
	// Ended is whether it is known to be gone for good.
	Ended bool `json:"Ended,omitempty"`
	// Missing is since when EC2 has not listed it.
	Missing time.Time `json:"Missing,omitzero"`
}

func rosterKey(id string) store.Key { return store.Key{Partition: roster, Sort: id} }

// lost reports whether an instance that EC2 does not list is really gone. One
// that has ended stays listed for an hour, so a gap is more likely a bad read.
func (e *entry) lost(now time.Time) bool {
	if e.Missing.IsZero() {
		e.Missing = now
	}
	return e.Ended || now.Sub(e.Missing) > 5*time.Minute
}

// desire judges an instance by what the entry knows of it.
func (e *entry) desire(id string, i *instance, rules []*Rule) desire {
	d := newDesire(id, e.regard(i), rules, e.Doomed)
	d.part(slices.Concat(e.Rules, e.Parted))
	d.earlierHooks = e.Hooks
	return d
}

// regard returns an instance as rules are to see it. One that has been detached
// from its Auto Scaling group keeps its stack's tags, but is no part of the stack any more.
func (e *entry) regard(i *instance) *instance {
	if i == nil {
		return nil
	}
	regarded := *i
	regarded.reimaged = e.Reimaged
	if e.detached(i) {
		regarded.tags = maps.Clone(i.tags)
		for key := range clauses {
			delete(regarded.tags, key)
		}
	}
	return &regarded
}

func (e *entry) detached(i *instance) bool {
	return strings.HasPrefix(i.lifecycle, "Detach") || e.Group != "" && i.tags[groupTag] == ""
}

// await enters an instance that is pending, so that a change of its rule waits for it.
func (e *entry) await(d desire) {
	if !d.benched() && !e.Serving.Equal(d.boot) {
		e.Starting = d.boot
		e.Rules = slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Rules, d.ruleIDs()))))
	}
}

func (e *entry) update(d desire, now time.Time) {
	e.Group, e.Starting = cmp.Or(d.tags[groupTag], e.Group), time.Time{}
	if d.joining() {
		e.Starting = d.boot
	}
	e.noteTermination(d, now)
	e.noteTerminateHooks(d)
	var serving time.Time
	if d.serving() {
		serving = d.boot
	}
	if !serving.Equal(e.Serving) {
		e.Serving, e.Episode = serving, now
	}
	rules := d.ruleIDs()
	if stamp := d.stamp(); stamp != e.Stamp {
		e.Stamp, e.At, e.Boot, e.Halted = stamp, now, d.boot, d.state != "running"
		e.Lost = slices.DeleteFunc(slices.Clone(e.Rules), func(id string) bool { return slices.Contains(rules, id) })
	}
	e.Ended, e.Warm = d.ended(), d.warm()
	former := slices.DeleteFunc(slices.Concat(e.Former, e.Rules), func(id string) bool { return slices.Contains(rules, id) })
	slices.Sort(former)
	e.Rules, e.Former, e.Ready, e.Missing = rules, slices.Compact(former), d.readiness(), time.Time{}
}

// noteTermination records that the group is ending the instance, or giving it a new root volume.
// The two begin in the same way.
func (e *entry) noteTermination(d desire, now time.Time) {
	if d.terminating() && e.Terminating.IsZero() || strings.Contains(d.lifecycle, "RootVolume") {
		e.Reimaged = now
	}
	if d.terminating() {
		e.Terminating = plan.Earliest(e.Terminating, now)
	} else {
		e.Terminating = time.Time{}
	}
}

// noteTerminateHooks records which rules answer the instance's terminate hook, and under which names.
func (e *entry) noteTerminateHooks(d desire) {
	e.Parted, e.Hooks = nil, map[string][]string{}
	for _, rule := range d.rules {
		if rule.TerminateHook != "" {
			names := append(slices.Clone(d.earlierHooks[rule.ID]), rule.TerminateHook)
			e.Hooks[rule.ID] = slices.Compact(slices.Sorted(slices.Values(names)))
		}
	}
	for _, rule := range d.parted {
		e.Parted = append(e.Parted, rule.ID)
		e.Hooks[rule.ID] = d.earlierHooks[rule.ID]
	}
}

func (e *entry) mentions(rule string) bool {
	return slices.Contains(e.Rules, rule) || slices.Contains(e.Former, rule)
}

// scan compares EC2 with the roster. It returns the instances that need a look,
// and the roster. Given a rule's id, it looks only at that rule's instances.
func (f Fleet) scan(ctx context.Context, rules []*Rule, only string) (ids []string, entries map[string]*entry, err error) {
	docs, err := ledger.Query[entry](ctx, f.Ledger, roster)
	if err != nil {
		return nil, nil, err
	}
	instances, err := f.matching(ctx, slices.DeleteFunc(active(rules), func(r *Rule) bool { return only != "" && r.ID != only }))
	if err == nil && only == "" {
		err = f.readLifecycles(ctx, instances, nil)
	}
	var resting map[string]bool
	if err == nil && only == "" {
		resting, err = f.resting(ctx, docs, rules)
	}
	if err != nil {
		return nil, nil, err
	}
	entries = make(map[string]*entry, len(docs))
	outdated := map[string]bool{}
	for _, doc := range docs {
		entries[doc.Sort], outdated[doc.Sort] = &doc.Value, doc.Outdated()
		if instances[doc.Sort] == nil && !resting[doc.Sort] && (only == "" || doc.Value.mentions(only)) {
			ids = append(ids, doc.Sort)
		}
	}
	for id, i := range instances {
		if e := entries[id]; only != "" || e == nil || outdated[id] || e.differs(e.desire(id, i, rules)) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, entries, nil
}

// resting returns the instances that are in the roster only for a terminate hook,
// and that their group has not begun to terminate. They need no look of their own.
func (f Fleet) resting(ctx context.Context, docs []*ledger.Doc[entry], rules []*Rule) (map[string]bool, error) {
	hooked := map[string]bool{}
	for _, rule := range rules {
		hooked[rule.ID] = rule.TerminateHook != ""
	}
	var ids []string
	for _, doc := range docs {
		e := doc.Value
		if len(e.Rules)+len(e.Former) == 0 && slices.ContainsFunc(e.Parted, func(id string) bool { return hooked[id] }) {
			ids = append(ids, doc.Sort)
		}
	}
	members, err := f.Clients.GroupMembers(ctx, f.Region, ids)
	resting := make(map[string]bool, len(members))
	for _, member := range members {
		i := instance{lifecycle: aws.ToString(member.LifecycleState)}
		resting[aws.ToString(member.InstanceId)] = !i.waits() && !i.terminating()
	}
	return resting, err
}

func (e *entry) differs(d desire) bool {
	unnoted := func(r *Rule) bool { return r.TerminateHook != "" && !slices.Contains(e.Hooks[r.ID], r.TerminateHook) }
	return slices.ContainsFunc(d.rules, unnoted) || e.Stamp != d.stamp() || e.Ready != d.readiness() || !slices.Equal(e.Rules, d.ruleIDs()) ||
		len(e.Former) > 0 || !e.Missing.IsZero() || e.Starting.IsZero() == d.joining() || len(d.hookNames()) > 0
}

// Sweep makes up for lost events, and tries failed launches again. It only leaves hints: each instance is read
// again by its id before anything is taken from it.
func (f Fleet) Sweep(ctx context.Context) error {
	docs, err := ledger.Query[Rule](ctx, f.Ledger, rulesPartition)
	if err != nil {
		return err
	}
	var rules []*Rule
	for _, doc := range docs {
		rules = append(rules, &doc.Value)
	}
	ids, entries, err := f.scan(ctx, rules, "")
	if err == nil {
		err = f.hintAt(ctx, ids, entries)
	}
	retries, retirements := f.retry(ctx), f.retire(ctx, rules)
	for _, doc := range docs {
		mentioned := func(e *entry) bool { return e.mentions(doc.Sort) }
		if err == nil && doc.Value.Kept && time.Since(doc.Value.Stored) > 5*time.Minute && !slices.ContainsFunc(slices.Collect(maps.Values(entries)), mentioned) {
			err = doc.Delete(ctx, f.Ledger)
		}
	}
	letters, unread := f.letters(ctx)
	if len(letters) > 0 {
		unread = f.drain(ctx)
	}
	return errors.Join(err, retries, retirements, unread)
}

// hintAt leaves hints, but not for instances that are only draining.
func (f Fleet) hintAt(ctx context.Context, ids []string, entries map[string]*entry) error {
	if len(ids) == 0 {
		return nil
	}
	open, err := f.Ledger.Shelf(ctx, ledger.ShelfOpen)
	return errors.Join(err, cloud.Each(ids, func(id string) error {
		_, busy := slices.BinarySearch(open, link.InstanceOwner(id))
		if e := entries[id]; busy && e != nil && e.Ended {
			return nil
		}
		return f.post(ctx, hint{Instance: id})
	}))
}
