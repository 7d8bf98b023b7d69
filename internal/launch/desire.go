package launch

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// longestDrain is added to a launch's time for the links that it gives up.
const longestDrain = time.Hour + time.Minute

// The notes on an instance's owner.
const (
	stampNote  = "stamp"
	readyNote  = "ready"
	signalNote = "signalled"
)

// desire is what the rules want of one instance now.
type desire struct {
	*instance
	// rules are those that match it.
	rules []*Rule
	// why is what keeps it from taking traffic, or "" if nothing does.
	why string
}

// newDesire judges an instance, which is nil if EC2 has forgotten it. doomed is
// the boot that a Spot interruption is ending.
func newDesire(id string, i *instance, rules []*Rule, doomed time.Time) desire {
	if i == nil {
		return desire{instance: &instance{id: id, state: "terminated"}, why: "terminated"}
	}
	d := desire{instance: i}
	for _, rule := range rules {
		if version := rule.on(i); version != nil {
			d.rules = append(d.rules, version)
		}
	}
	switch {
	case i.state != "running":
		d.why = i.state
	case i.benched():
		d.why = i.lifecycle
	case !doomed.IsZero() && doomed.Equal(i.boot):
		d.why = "interrupted by Spot"
	case len(d.rules) == 0:
		d.why = "matched by no rule"
	}
	return d
}

// outlive keeps the rules that matched an instance which has ended, as on a Spot
// interruption, while its group may yet wait on their terminate hooks. They go
// by id, since EC2 no longer shows the instance's VPC or profile.
func (d *desire) outlive(rules []*Rule, matched []string) {
	for _, rule := range rules {
		if d.ended() && d.lifecycle != "" && rule.TerminateHook != "" && slices.Contains(matched, rule.ID) {
			d.rules = append(d.rules, rule)
		}
	}
}

func (d desire) serving() bool { return d.why == "" }

// stopped instances keep their volumes and interfaces, to find them again on start.
func (d desire) stopped() bool { return strings.HasPrefix(d.state, "stop") && !d.benched() }

func (d desire) ruleIDs() (ids []string) {
	for _, rule := range d.rules {
		ids = append(ids, rule.ID)
	}
	return ids
}

// stamp changes exactly when the instance needs a new request.
func (d desire) stamp() string {
	if d.stopped() && len(d.rules) > 0 {
		return digest("stopped", d.ruleIDs())
	} else if !d.serving() {
		return ""
	}
	parts := []any{d.boot.Unix()}
	for _, rule := range d.rules {
		parts = append(parts, rule.Version, rule.Signal && d.tags[logicalIDTag] != "")
	}
	return digest(parts...)
}

// readiness changes when the instance gives a new word, which earns a launch
// that has failed another try.
func (d desire) readiness() string {
	var words []any
	for _, rule := range d.rules {
		if rule.ReadyTag != "" && d.serving() {
			words = append(words, d.tags[rule.ReadyTag])
		}
	}
	if words == nil {
		return ""
	}
	return digest(words...)
}

func digest(parts ...any) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendln(nil, parts...)))
}

// hookNames returns the hooks that rules name and Auto Scaling may be waiting on.
// Entering a warm pool reads the same whether the instance is new or returning.
func (d desire) hookNames() (names []string) {
	if !d.waits() {
		return nil
	}
	for _, rule := range d.rules {
		if d.lifecycle == "Warmed:Pending:Wait" || d.lifecycle == "Pending:Wait" && d.serving() {
			names = append(names, rule.LaunchHook)
		}
		if d.lifecycle != "Pending:Wait" {
			names = append(names, rule.TerminateHook)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// waiters returns who is owed an answer about the instance and has not had it.
// episode tells one pass through a hook from the next.
func (d desire) waiters(o *ledger.Owner, hooks map[string]hook, episode time.Time) (waiters []link.Waiter) {
	for _, name := range d.hookNames() {
		key := fmt.Sprintf("hook %s in %s since %d", name, d.lifecycle, episode.Unix())
		answered := slices.ContainsFunc(o.History, func(past ledger.Outcome) bool { return slices.Contains(past.Answered, key) })
		if h, ok := hooks[name]; ok && !answered {
			waiters = append(waiters, link.Waiter{Key: key, Hook: &link.Hook{
				Group: d.group, Name: name, Instance: d.id, State: d.lifecycle, Heartbeat: h.timeout / 3,
			}})
		}
	}
	signals := d.serving() && d.tags[logicalIDTag] != "" && slices.ContainsFunc(d.rules, func(r *Rule) bool { return r.Signal })
	if signals && (o.Notes[signalNote] == "" || awaits(o, "signal")) {
		waiters = append(waiters, link.Waiter{Key: "signal", Signal: &link.Signal{Stack: d.tags[stackIDTag], LogicalID: d.tags[logicalIDTag], Instance: d.id}})
	}
	return waiters
}

func awaits(o *ledger.Owner, key string) bool {
	return o.Request != nil && slices.ContainsFunc(o.Request.Waiters, func(w link.Waiter) bool { return w.Key == key })
}

// apply brings an instance's owner into line, and reports whether that changed it.
// kept are the rules that were deleted with OnDelete: keep.
func (d desire) apply(o *ledger.Owner, hooks map[string]hook, episode time.Time, kept []string) bool {
	now, waiters := time.Now(), d.waiters(o, hooks, episode)
	joining := slices.DeleteFunc(slices.Clone(waiters), func(w link.Waiter) bool { return awaits(o, w.Key) })
	failed := o.Request == nil && len(o.History) > 0 && !o.History[len(o.History)-1].OK
	switch {
	case o.Notes[stampNote] != d.stamp():
	case len(joining) > 0 && o.Request != nil && o.Request.Recheck:
		o.Request.Waiters = append(o.Request.Waiters, joining...)
		d.note(o, waiters)
		return true
	case len(joining) > 0, failed && o.Notes[readyNote] != d.readiness():
	default:
		return false
	}
	request := d.request(o, waiters, now)
	request.Keep = kept
	if old := o.Request; old != nil && len(joining) < len(waiters) {
		request.MakeBy = plan.Earliest(request.MakeBy, old.MakeBy) // whoever waits is not waiting any longer for that
	}
	superseded := "its rules changed"
	if !d.serving() {
		superseded = "it was " + d.why + " before it was ready"
	}
	o.Begin(request, superseded, now)
	d.note(o, waiters)
	return true
}

func (d desire) note(o *ledger.Owner, waiters []link.Waiter) {
	if o.Notes == nil {
		o.Notes = map[string]string{}
	}
	o.Notes[stampNote], o.Notes[readyNote] = d.stamp(), d.readiness()
	if slices.ContainsFunc(waiters, func(w link.Waiter) bool { return w.Signal != nil }) {
		o.Notes[signalNote] = "yes"
	}
}

// request joins the stages of every matching rule.
func (d desire) request(o *ledger.Owner, waiters []link.Waiter, now time.Time) ledger.Request {
	r := ledger.Request{
		ID: rand.Text()[:12], Action: "launch", Waiters: waiters, MakeBy: now.Add(d.timeout()),
		// An answer needs a fresh read of every link. So may one that joins later,
		// which is free while the instance holds nothing.
		Recheck: d.serving() && len(waiters) > 0 || len(o.Held) == 0 || !d.serving() && !d.stopped(),
		Forgive: len(d.rules) > 0 && !slices.ContainsFunc(d.rules, func(r *Rule) bool { return !r.Continue }),
	}
	r.Deadline = r.MakeBy.Add(longestDrain)
	if !d.serving() {
		r.Action = "release (" + d.why + ")"
		stays := func(c link.Claim) bool {
			return d.stopped() && strings.HasPrefix(c.Revision, plugged) && slices.Contains(d.ruleIDs(), c.Group)
		}
		r.Stages = [][]link.Claim{slices.DeleteFunc(slices.Clone(o.Held), func(c link.Claim) bool { return !stays(c) })}
		return r
	}
	r.Stages = make([][]link.Claim, len(Stages{}))
	for stage := range r.Stages {
		for _, rule := range d.rules {
			r.Stages[stage] = append(r.Stages[stage], rule.claims(stage, d.instance, now)...)
		}
	}
	r.Stages[Serve] = append(r.Stages[Serve], nowVerified(o.Held, slices.Concat(r.Stages...))...)
	return r
}

// timeout is the shortest among the rules that somebody waits on, or else the longest of all.
func (d desire) timeout() time.Duration {
	var longest, shortest time.Duration
	for _, rule := range d.rules {
		longest = max(longest, rule.Timeout)
		if (rule.Signal || rule.LaunchHook != "") && (shortest == 0 || rule.Timeout < shortest) {
			shortest = rule.Timeout
		}
	}
	if shortest > 0 {
		return shortest
	}
	return longest
}
