package launch

import (
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// The notes on an instance's owner.
const (
	stampNote      = "stamp"
	readyNote      = "ready"
	signalNote     = "signalled"
	signalBootNote = "signalled in"
	// hookNote is the last warning about a misnamed hook.
	hookNote = "hook"
	// These begin a note for each rule: the digest of the Match by which it last had
	// the instance, those of the links that it last asked for, and its Revision then.
	revisionNote = "revision "
	matchNote    = "match "
	linksNote    = "links "
)

// circumstances are what a look at an instance knows, beyond its desire.
type circumstances struct {
	// hooks are those of its group, if it is waiting on any.
	hooks map[string]hook
	// episode tells one pass through a hook from the next.
	episode time.Time
	// hookBegan is when Auto Scaling last announced a lifecycle action, if it has just done so.
	hookBegan time.Time
	// news is when something last happened that may have cured a failed launch.
	news time.Time
	// lost is for how long Belay has been cut off from a launch that somebody waits on.
	lost time.Duration
}

// apply brings an instance's owner into line, and reports whether that changed it.
func (d desire) apply(o *ledger.Owner, c circumstances) bool {
	now, waiters := time.Now(), d.waiters(o, c)
	joining := slices.DeleteFunc(slices.Clone(waiters), func(w link.Waiter) bool { return awaits(o, w.Key) })
	warning := d.misnamedHook(c.hooks)
	warns := warning != "" && warning != o.Notes[hookNote]
	newWord := len(o.Failing) > 0 && o.Notes[readyNote] != d.readiness()
	if newWord {
		c.news = now
	}
	o.Hasten(c.news)
	needsRequest := o.Notes[stampNote] != d.stamp() || newWord || o.RetryDue(now) || d.changesTerms(o)
	if !needsRequest && len(joining) == 0 && !warns {
		return d.noteRules(o)
	}
	r := o.Request
	mayJoin := r != nil && r.Action != ledger.Retry && (r.Recheck || len(joining) == 0)
	if !needsRequest && mayJoin {
		r.Waiters = append(r.Waiters, joining...)
		if warns {
			r.Warnings = append(r.Warnings, warning)
		}
		d.note(o, waiters, warning)
		return true
	}
	d.begin(o, waiters, warning, c.lost, now)
	return true
}

// begin gives the owner a new request, in place of any that it has.
func (d desire) begin(o *ledger.Owner, waiters []link.Waiter, warning string, lost time.Duration, now time.Time) {
	request := d.request(o, waiters, now)
	if warning != "" {
		request.Warnings = []string{warning}
	}
	// Whoever has been waiting is not to wait any longer for this.
	if slices.ContainsFunc(waiters, func(w link.Waiter) bool { return awaits(o, w.Key) }) && d.serving() {
		request.MakeBy = plan.Earliest(request.MakeBy, o.Request.MakeBy.Add(max(lost, o.Request.Lost)))
	}
	for _, rule := range d.rules {
		if gained, _ := d.compareLinks(o, rule); gained {
			delete(o.Failing, rule.ID) // If it fails again, that is news.
		}
	}
	superseded := "its rules changed"
	switch {
	case !d.serving():
		superseded = "it was " + d.why + " before it was ready"
		o.FailDeferred(superseded, now)
		if o.RetractSignal() { // It is no longer true. The instance signals again if it returns.
			delete(o.Notes, signalNote)
		}
	case o.Request != nil && o.Request.Action == joinAction:
		superseded = "it went InService meanwhile"
	}
	if !slices.ContainsFunc(d.rules, func(rule *Rule) bool { return rule.Signal }) {
		o.FailDeferred("it left the rule that signals for it before it was ready", now)
	}
	o.Begin(request, superseded, now)
	d.note(o, waiters, warning)
}

func (d desire) note(o *ledger.Owner, waiters []link.Waiter, warning string) {
	d.noteRules(o)
	o.Notes[stampNote], o.Notes[readyNote] = d.stamp(), d.readiness()
	if warning != "" {
		o.Notes[hookNote] = warning
	}
	if slices.ContainsFunc(waiters, func(w link.Waiter) bool { return w.Signal != nil }) {
		o.Notes[signalNote], o.Notes[signalBootNote] = "yes", d.bootText()
	}
	if d.warm() { // A rolling update counts it again when it leaves the pool.
		delete(o.Notes, signalNote)
	}
}

// noteRules notes what each rule wants of the instance, and reports whether that is new.
func (d desire) noteRules(o *ledger.Owner) (changed bool) {
	if o.Notes == nil {
		o.Notes = map[string]string{}
	}
	set := func(key, value string) {
		changed = changed || o.Notes[key] != value
		o.Notes[key] = value
	}
	for key := range o.Notes { // If a rule comes back to the instance, all its links are new.
		if rule, ok := strings.CutPrefix(key, linksNote); ok && !slices.Contains(d.ruleIDs(), rule) {
			delete(o.Notes, key)
			changed = true
		}
	}
	for _, rule := range d.rules {
		set(matchNote+rule.ID, rule.Match.digest())
		if d.serving() {
			set(linksNote+rule.ID, strings.Join(d.links(rule), " "))
			set(revisionNote+rule.ID, digest(rule.Revision))
		}
	}
	return changed
}

// links returns a digest for each thing that a rule asks of this boot of the instance.
func (d desire) links(rule *Rule) []string {
	links := []string{d.bootText()}
	for _, c := range slices.Concat(rule.Stages[:]...) {
		links = append(links, digest(c.Parent, c.Link, c.Verify, c.Registered))
	}
	return links
}

// compareLinks reports whether a rule asks for more than it last did, and whether for less.
func (d desire) compareLinks(o *ledger.Owner, rule *Rule) (gained, lost bool) {
	noted, known := o.Notes[linksNote+rule.ID]
	if !known { // The rule is new to the instance, or format 1 has kept no such note.
		return o.Notes[stampNote] != d.stamp(), false
	}
	before, now := strings.Fields(noted), d.links(rule)
	lacks := func(have, want []string) bool {
		return slices.ContainsFunc(want, func(link string) bool { return !slices.Contains(have, link) })
	}
	return lacks(before, now), lacks(now, before)
}
