package launch

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
)

// interrupted is why an instance with a Spot warning takes no traffic.
const interrupted = "interrupted by Spot"

// desire is what the rules want of one instance now.
type desire struct {
	*instance
	// rules are the versions that match it, and all are the rules that there are.
	rules, all []*Rule
	// parted are the rules that it has left, and that still answer its terminate hook.
	parted []*Rule
	// earlierHooks are the terminate hooks that each rule has named while it matched it.
	earlierHooks map[string][]string
	// why is what keeps it from taking traffic, or "" if nothing does.
	why string
}

// newDesire judges an instance, which is nil if EC2 has forgotten it. doomed is
// the boot that a Spot interruption is ending.
func newDesire(id string, i *instance, rules []*Rule, doomed time.Time) desire {
	if i == nil {
		return desire{instance: &instance{id: id, state: "terminated"}, all: rules, why: "terminated"}
	}
	d := desire{instance: i, all: rules}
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
		d.why = interrupted
	case len(d.rules) == 0:
		d.why = "matched by no rule"
	}
	return d
}

// part notes the rules that had the instance and no longer match it, if its group
// may yet wait on their terminate hooks. They go by id, since EC2 no longer shows
// the VPC or profile of an instance that has ended.
func (d *desire) part(earlier []string) {
	for _, rule := range d.all {
		left := slices.Contains(earlier, rule.ID) && !slices.Contains(d.ruleIDs(), rule.ID)
		if left && d.lifecycle != "" && rule.TerminateHook != "" {
			d.parted = append(d.parted, rule)
		}
	}
}

func (d desire) serving() bool { return d.why == "" }

// joining reports whether the instance is to take traffic only once its group has
// put it InService. A rule's own launch hook would wait for that for ever.
func (d desire) joining() bool {
	hooked := slices.ContainsFunc(d.rules, func(r *Rule) bool { return r.LaunchHook != "" })
	return d.serving() && cloud.Joining(d.lifecycle) && !hooked
}

// leaving reports whether the instance is still running, but on its way out for good.
func (d desire) leaving() bool {
	return d.state == "running" && (d.why == interrupted || d.terminating())
}

// outgoing reports whether a version that matches the instance is about to be retired.
func (d desire) outgoing(version *Rule) bool { return !slices.Contains(d.all, version) }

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
	switch {
	case len(d.rules) == 0 || d.ended():
		return ""
	case d.stopped():
		return digest("stopped", d.ruleIDs())
	case !d.serving():
		return digest("out of service", d.ruleIDs())
	}
	parts := []any{d.boot.Unix()}
	for _, rule := range d.rules {
		parts = append(parts, rule.Version, rule.Signal && d.tags[logicalIDTag] != "")
		if rule.Refound > 0 || d.outgoing(rule) {
			parts = append(parts, rule.Refound, d.outgoing(rule))
		}
		if rule.Retaining {
			parts = append(parts, "retaining")
		}
	}
	if d.joining() {
		parts = append(parts, "joining")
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
