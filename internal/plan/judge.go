package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/belay-aws/belay/internal/link"
)

// Report is a parent's word on one step of an owner's request.
type Report struct {
	// Finished means that nothing on the parent is awaited any more.
	Finished bool
	// Failures are reasons, by the claims' Group.
	Failures map[string][]string
	Warnings []string
	Outputs  map[string]string
}

// Terms are what a request asks of its stakes.
type Terms struct {
	// Parent is what messages call the parent.
	Parent string
	// Spare is the percentage of the asked stakes that may be unhealthy.
	Spare int
	// Late, if set, says that time is up, and is added to each reason.
	Late string
}

// Judge turns the statuses of a stage's stakes into a report.
func Judge(stakes []*Stake, terms Terms) Report {
	var report Report
	var asked int
	var waiting, failed []*Stake
	for _, s := range stakes {
		if !s.Asked && !s.Carried {
			continue
		}
		if s.Asked {
			asked++
		}
		switch over := s.Status.Outlook != "" || terms.Late != ""; {
		case s.Status.Passed:
			report.note(s, terms)
		case !over:
			waiting = append(waiting, s)
		case s.Optional || (s.Lenient || s.Carried) && s.Status.Outlook != link.Hopeless:
			report.Warnings = append(report.Warnings, terms.word(s))
		default:
			failed = append(failed, s)
		}
	}
	spare := asked * terms.Spare / 100
	switch {
	case len(failed) > spare:
		report.fail(failed, terms)
		report.Finished = len(waiting) == 0
	case len(failed)+len(waiting) <= spare && !slices.ContainsFunc(waiting, unread):
		for _, s := range slices.Concat(failed, waiting) {
			report.Warnings = append(report.Warnings, terms.word(s))
		}
		report.Finished = true
	}
	return report
}

// unread stakes cannot be spared: nothing is known of them yet.
func unread(s *Stake) bool { return s.Status.Reason == "" || s.Status.Reason == untried(Attach) }

// JudgeFull fails the groups whose claims a book had no room for.
func JudgeFull(groups []string, terms Terms) Report {
	report := Report{Failures: map[string][]string{}}
	for _, group := range groups {
		report.Failures[group] = []string{fmt.Sprintf("%s would have over %d claims, which is Belay's limit: spread the members over more parents", terms.Parent, MaxStakes)}
	}
	return report
}

// JudgeRelease reports on the links that an owner has given up.
func JudgeRelease(leaving []*Stake, terms Terms) Report {
	report := Report{Finished: true}
	var failed []*Stake
	for _, s := range leaving {
		if s.Status.Passed {
			report.note(s, terms)
			continue
		}
		report.Finished = false
		if s.Status.Outlook != "" || terms.Late != "" {
			failed = append(failed, s)
		}
	}
	report.fail(failed, terms)
	return report
}

func (r *Report) note(s *Stake, terms Terms) {
	for _, warning := range s.Status.Warnings {
		r.Warnings = append(r.Warnings, terms.name(s)+": "+warning)
	}
	if len(s.Status.Outputs) > 0 {
		if r.Outputs == nil {
			r.Outputs = map[string]string{}
		}
		maps.Copy(r.Outputs, s.Status.Outputs)
	}
}

func (r *Report) fail(failed []*Stake, terms Terms) {
	for _, s := range failed {
		if r.Failures == nil {
			r.Failures = map[string][]string{}
		}
		r.Failures[s.Group] = append(r.Failures[s.Group], terms.word(s))
	}
}

func (t Terms) name(s *Stake) string { return s.Slot + " on " + t.Parent }

func (t Terms) word(s *Stake) string {
	text := t.name(s) + ": " + cmp.Or(s.Status.Reason, "Belay could not finish checking it: run belay doctor")
	if s.Status.Outlook == "" && t.Late != "" {
		text += " (" + t.Late + ")"
	}
	return text
}
