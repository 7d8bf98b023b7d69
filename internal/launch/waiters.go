package launch

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
)

// hookNames returns the hooks that rules name and Auto Scaling may be waiting on.
// Entering a warm pool reads the same whether the instance is new or returning.
func (d desire) hookNames() (names []string) {
	if !d.waits() {
		return nil
	}
	for _, rule := range d.rules {
		if d.lifecycle == enteringPool || d.lifecycle == launching && d.serving() {
			names = append(names, rule.LaunchHook)
		}
		if d.lifecycle != launching {
			names = append(names, rule.TerminateHook)
		}
	}
	for _, rule := range d.parted {
		if d.lifecycle != launching {
			names = append(names, rule.TerminateHook)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// hooksToAnswer is hookNames for a group whose hooks are known. One that lacks a
// rule's terminate hook is being replaced, and still has the hook that the rule named before.
func (d desire) hooksToAnswer(hooks map[string]hook) []string {
	names := d.hookNames()
	for _, rule := range slices.Concat(d.rules, d.parted) {
		if _, exists := hooks[rule.TerminateHook]; !exists && slices.Contains(names, rule.TerminateHook) {
			names = append(names, d.earlierHooks[rule.ID]...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// The lifecycle states in which a launch hook waits.
const (
	launching    = "Pending:Wait"
	enteringPool = "Warmed:Pending:Wait"
)

// hookKey tells one pass of the instance through a hook from the next.
func (d desire) hookKey(name string, c circumstances) string {
	return fmt.Sprintf("hook %s in %s since %d", name, d.lifecycle, c.episode.Unix())
}

// answeredAt returns when a waiter last had its answer, if ever.
func answeredAt(o *ledger.Owner, key string) (at time.Time) {
	for _, past := range o.History {
		if slices.Contains(past.Answered, key) {
			at = past.Ended
		}
	}
	return at
}

// waiters returns who is owed an answer about the instance and has not had it.
func (d desire) waiters(o *ledger.Owner, c circumstances) (waiters []link.Waiter) {
	bootstrapping := len(d.bootstrap(o, time.Now())) > 0 // So it is new, and meets no terminate hook.
	for _, name := range d.hooksToAnswer(c.hooks) {
		key := d.hookKey(name, c)
		last := answeredAt(o, key)
		// It may have been on standby between two reads, and have come back to the hook.
		answered := !last.IsZero() && !c.hookBegan.After(last) && !awaits(o, key)
		if h, ok := c.hooks[name]; ok && !answered && (h.launching || !bootstrapping) {
			waiters = append(waiters, link.Waiter{Key: key, Hook: &link.Hook{
				Group: d.group, Name: name, Instance: d.id, State: d.lifecycle, Heartbeat: h.heartbeat(),
			}})
		}
	}
	waiters = append(waiters, d.drainingFor(o, waiters)...)
	signals := d.tags[logicalIDTag] != "" && slices.ContainsFunc(d.rules, func(r *Rule) bool { return r.Signal })
	if signals && d.serving() && !d.joining() && (!d.signalled(o) || awaits(o, "signal")) {
		hasTimeout := slices.ContainsFunc(d.rules, func(r *Rule) bool { return r.Signal && !r.Patient })
		waiters = append(waiters, link.Waiter{Key: "signal", Signal: &link.Signal{
			Stack: d.tags[stackIDTag], LogicalID: d.tags[logicalIDTag], Instance: d.id, Patient: !hasTimeout,
		}})
	}
	return waiters
}

// drainingFor returns the terminate hooks that are waiting for a drain which has
// begun, though no rule names them any more. They still wait for its end.
func (d desire) drainingFor(o *ledger.Owner, named []link.Waiter) (waiters []link.Waiter) {
	if o.Request == nil || d.lifecycle == launching {
		return nil
	}
	for _, w := range o.Request.Waiters {
		listed := slices.ContainsFunc(named, func(other link.Waiter) bool { return other.Key == w.Key })
		if w.Hook != nil && w.Hook.State == d.lifecycle && !listed {
			waiters = append(waiters, w)
		}
	}
	return waiters
}

// signalled reports whether the instance's stack has had its signal. A group's member
// that has been started again has come from a warm pool, and is counted anew.
func (d desire) signalled(o *ledger.Owner) bool {
	boot, known := o.Notes[signalBootNote]
	return o.Notes[signalNote] != "" && (d.group == "" || !known || boot == d.bootText())
}

func (d desire) bootText() string { return strconv.FormatInt(d.boot.Unix(), 10) }

func awaits(o *ledger.Owner, key string) bool {
	return o.Request != nil && slices.ContainsFunc(o.Request.Waiters, func(w link.Waiter) bool { return w.Key == key })
}

// misnamedHook returns a warning if the instance is waiting on hooks that no rule
// names, while a rule names one that its group lacks. That is most likely a typo.
func (d desire) misnamedHook(hooks map[string]hook) string {
	if d.lifecycle == enteringPool { // There is no telling which sort of hook is waiting.
		return ""
	}
	named := d.hooksToAnswer(hooks)
	missing := slices.DeleteFunc(slices.Clone(named), func(name string) bool { _, exists := hooks[name]; return exists })
	var unanswered []string
	for _, name := range slices.Sorted(maps.Keys(hooks)) {
		if hooks[name].launching == (d.lifecycle == launching) && !slices.Contains(named, name) {
			unanswered = append(unanswered, name)
		}
	}
	if len(missing) == 0 || len(unanswered) == 0 {
		return ""
	}
	return fmt.Sprintf("group %s has no hook named %s, so Belay did not answer its hook %s: check the hook's name in the rule",
		d.group, strings.Join(missing, " or "), strings.Join(unanswered, " or "))
}
