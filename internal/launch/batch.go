package launch

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// reader is the holder of the inbox's lease.
type reader struct {
	Fleet
	rules  []*Rule
	groups map[string]map[string]hook
	// posted is whether the last batch has left hints of its own in the inbox.
	posted bool
}

// job is one instance's part of a batch.
type job struct {
	id      string
	letters []letter
	seen    *instance

	desire desire
	circumstances
	submit bool
	// frees means that the instance is giving up a route, an address or a device.
	frees bool
	// again means that the read was too early to go by.
	again bool
}

// batch acts on hints, and returns those that are done with.
func (r *reader) batch(ctx context.Context, letters []letter) (done []letter, err error) {
	jobs, err := r.describe(ctx, letters)
	if err != nil {
		return nil, err
	}
	// One instance whose record cannot be read must not hold the others up.
	failures, _ := cloud.Gather(jobs, func(j *job) (error, error) { return r.prepare(ctx, j), nil })
	byOwner := map[string]*job{}
	for i, j := range jobs {
		if j.submit && failures[i] == nil {
			byOwner[link.InstanceOwner(j.id)] = j
		}
	}
	err = r.Submit(ctx, slices.Sorted(maps.Keys(byOwner)), func(o *ledger.Owner) {
		j := byOwner[o.ID]
		j.desire.apply(o, j.circumstances)
	})
	if err != nil {
		return nil, err
	}
	for i, j := range jobs {
		for _, l := range j.letters {
			if failures[i] == nil && !j.again && (l.Value.shown(j.seen) || time.Since(l.Value.At) > plan.Stale) {
				done = append(done, l)
			}
		}
	}
	halted := slices.ContainsFunc(done, func(l letter) bool { return l.Value.State == "stopped" || l.Value.State == "terminated" })
	if halted || slices.ContainsFunc(jobs, func(j *job) bool { return j.frees }) {
		if r.posted, err = r.passOn(ctx); err != nil {
			return nil, err
		}
	}
	return done, errors.Join(failures...)
}

// describe reads the hints' instances, and the hooks of the groups that wait on them.
func (r *reader) describe(ctx context.Context, letters []letter) ([]*job, error) {
	byID, hooked := map[string]*job{}, map[string]bool{}
	for _, l := range letters {
		id := l.Value.Instance
		if byID[id] == nil {
			byID[id] = &job{id: id}
		}
		byID[id].letters, hooked[id] = append(byID[id].letters, l), hooked[id] || l.Value.Hook
	}
	news := make(map[string]time.Time, len(byID))
	for id, j := range byID {
		news[id] = j.news()
	}
	// The newest come first, since in an outage of a zone the hints that have waited are from that zone.
	ids := slices.SortedFunc(maps.Keys(byID), func(a, b string) int { return cmp.Or(news[b].Compare(news[a]), cmp.Compare(a, b)) })
	found, unread, err := r.Clients.ReachableInstances(ctx, r.Region, ids)
	if err != nil {
		return nil, err
	}
	if len(ids) > 0 && len(unread) == len(ids) {
		return nil, unread[ids[0]]
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return unread[id] != nil }) // Their hints stay.
	instances := make(map[string]*instance, len(found))
	for id, from := range found {
		instances[id] = newInstance(from)
	}
	if err := r.readLifecycles(ctx, instances, hooked); err != nil {
		return nil, err
	}
	jobs := make([]*job, len(ids))
	for n, id := range ids {
		jobs[n] = byID[id]
		i := instances[id]
		if jobs[n].seen = i; i == nil || !r.mayAnswer(i) {
			continue
		}
		if _, known := r.groups[i.group]; !known {
			hooks, err := r.hooks(ctx, i.group)
			if err != nil {
				return nil, err
			}
			r.groups[i.group] = hooks
		}
	}
	return jobs, nil
}

// mayAnswer reports whether an instance is waiting on a hook that some rule may name for it.
func (r *reader) mayAnswer(i *instance) bool {
	if !i.waits() {
		return false
	}
	// A rule that no longer matches it may still answer its terminate hook.
	anyTerminateHook := slices.ContainsFunc(r.rules, func(rule *Rule) bool { return rule.TerminateHook != "" })
	return i.lifecycle != launching && anyTerminateHook || len(newDesire(i.id, i, r.rules, time.Time{}).hookNames()) > 0
}

// prepare decides whether an instance needs a request, and enters it in the
// roster first, so that whatever follows can be found again.
func (r *reader) prepare(ctx context.Context, j *job) error {
	doc, err := ledger.Get[entry](ctx, r.Ledger, rosterKey(j.id))
	if err != nil {
		return err
	}
	e, now := &doc.Value, time.Now()
	for _, l := range j.letters {
		if j.seen != nil && !l.Value.Spot.IsZero() && !l.Value.Spot.Before(j.seen.boot.Truncate(time.Second)) {
			e.Doomed = j.seen.boot
		}
	}
	j.desire = e.desire(j.id, j.seen, r.rules)
	if doc.Version == "" && len(j.desire.rules) == 0 {
		return nil
	}
	switch j.again = j.tooEarly(e, now); {
	case j.again:
		return nil
	case j.seen != nil && j.seen.state == "pending":
		e.await(j.desire)
		return doc.Save(ctx, r.Ledger)
	case j.seen == nil && !e.lost(now):
		j.again = now.Sub(e.Missing) <= plan.Stale // The read may be from before its launch.
		return doc.Save(ctx, r.Ledger)
	}
	owner, err := r.Ledger.Owner(ctx, link.InstanceOwner(j.id))
	if err != nil {
		return err
	}
	lost, err := r.lost(ctx, owner, j.desire)
	if err != nil {
		return err
	}
	e.update(j.desire, now)
	j.circumstances = circumstances{hooks: r.groups[j.desire.group], episode: e.Episode, hookBegan: j.hookBegan(), news: j.news(), lost: lost}
	if r.waitsAgain(ctx, j, e, owner) {
		j.circumstances.hookBegan = now
	}
	j.frees = j.desire.frees(owner)
	r.beatIfLate(ctx, j, owner)
	j.submit = j.desire.apply(owner, j.circumstances)
	if !j.submit && !owner.Open() {
		// Without its entry, a detached instance would match its stack's rules again.
		needed := len(newDesire(j.id, j.seen, r.rules, e.Doomed).rules) > 0
		if e.Former = nil; len(e.Rules)+len(e.Parted) == 0 && !needed && now.Sub(e.At) > plan.Stale {
			return doc.Delete(ctx, r.Ledger)
		}
	}
	return doc.Save(ctx, r.Ledger)
}

// lost returns for how long Belay has been cut off from a launch whose waiters
// another request is about to take over. Only the launch's parents know.
func (r *reader) lost(ctx context.Context, o *ledger.Owner, d desire) (lost time.Duration, err error) {
	if !o.Request.Making() || len(o.Request.Waiters) == 0 || o.Notes[stampNote] == d.stamp() || !d.serving() {
		return 0, nil
	}
	for _, parent := range o.Pending {
		book, err := r.Ledger.Book(ctx, parent)
		if err != nil {
			return 0, err
		}
		lost = max(lost, book.Value.LostSoFar(o.ID, o.Ticket(), time.Now()))
	}
	return lost, nil
}

// news returns when something last happened that may have cured a failed launch.
func (j *job) news() (latest time.Time) {
	for _, l := range j.letters {
		if l.Value.isNews() && l.Value.At.After(latest) {
			latest = l.Value.At
		}
	}
	return latest
}

func (j *job) hookBegan() time.Time {
	for _, l := range j.letters {
		if l.Value.Hook { // An instance has one such hint at most.
			return l.Value.HookBegan
		}
	}
	return time.Time{}
}

// tooEarly reports whether the read may be older than what is already known. A
// lagging one would undo the last change, or take a warm instance for a live one.
func (j *job) tooEarly(e *entry, now time.Time) bool {
	d := j.desire
	forRule := slices.ContainsFunc(j.letters, func(l letter) bool { return l.Value.Rule != "" })
	young := slices.ContainsFunc(j.letters, func(l letter) bool { return now.Sub(l.Value.At) <= plan.Settle })
	young = young || now.Sub(d.boot) <= plan.Stale
	switch {
	case j.seen == nil:
		return false
	case now.Sub(e.Terminating) < plan.Stale && !d.terminating() && !d.ended():
		return true
	case j.seen.state == "pending": // a rule's change must reach an instance that already has links
		return forRule && !e.Serving.IsZero()
	case d.tags[groupTag] != "" && d.lifecycle == "" && d.serving() && young && now.Sub(d.boot) < time.Hour:
		return true
	}
	if d.stamp() != e.Stamp && now.Sub(e.At) < plan.Stale && j.mayGoBack(e, now) {
		return true
	}
	oneWay := d.ended() || !e.Doomed.IsZero() && !d.serving() || d.lifecycle == "Terminating:Wait"
	enteredService := e.Starting.Equal(d.boot) && d.serving() && d.lifecycle == "InService"
	oneWay = oneWay || enteredService
	return d.stamp() != e.Stamp && now.Sub(e.At) < plan.Settle && !oneWay && (!forRule || j.losesMatch(e, now))
}

// mayGoBack reports whether the read shows what EC2 had before the last change that was acted on.
func (j *job) mayGoBack(e *entry, now time.Time) bool {
	d := j.desire
	if d.ended() {
		return false
	}
	olderState := d.boot.Before(e.Boot) || d.boot.Equal(e.Boot) && e.Halted && d.state == "running"
	regained := slices.ContainsFunc(e.Lost, func(id string) bool { return slices.Contains(d.ruleIDs(), id) && !j.ruleChanged(id) })
	announced := slices.ContainsFunc(j.letters, func(l letter) bool {
		return !l.Value.Tagged.Before(e.At.Truncate(time.Second)) && l.Value.shown(j.seen)
	})
	// Auto Scaling may show an instance leaving its warm pool before EC2 shows the stop that put it there.
	earlierBoot := d.state != "running" || e.Warm && d.boot.Equal(e.Boot)
	olderState = olderState || cloud.Joining(d.lifecycle) && earlierBoot
	return olderState || !announced && (regained || j.losesMatch(e, now))
}

func (j *job) ruleChanged(id string) bool {
	return slices.ContainsFunc(j.letters, func(l letter) bool { return l.Value.Rule == id })
}

// losesMatch reports whether the read takes the instance out of a rule in a way
// that the rules' own changes may not explain: the rule is not one that changed,
// or the instance is so new that its tags may not show yet.
func (j *job) losesMatch(e *entry, now time.Time) bool {
	return slices.ContainsFunc(e.Rules, func(id string) bool {
		deleted := !slices.ContainsFunc(j.desire.all, func(r *Rule) bool { return r.ID == id && !r.Kept })
		explained := deleted || j.ruleChanged(id) && now.Sub(j.seen.boot) >= time.Minute
		return !slices.Contains(j.desire.ruleIDs(), id) && !explained
	})
}
