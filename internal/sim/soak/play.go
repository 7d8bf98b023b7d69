package soak

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/store"
)

// Violation is a broken guarantee.
type Violation struct {
	Guarantee int
	At        time.Time
	Text      string
}

func (v Violation) String() string {
	return fmt.Sprintf("guarantee %d at %s: %s", v.Guarantee, v.At.UTC().Format("15:04:05.000"), v.Text)
}

// Outcome is how a history went.
type Outcome struct {
	Violations []Violation
	// Tally counts what happened, to show that the histories are not empty.
	Tally map[string]int
	// Transcript is kept only by Trace.
	Transcript []string
}

// Play runs a history and judges it.
func Play(t *testing.T, h History) Outcome { return play(t, h, true) }

// Trace is Play, with a transcript.
func Trace(t *testing.T, h History) Outcome { return play(t, h, false) }

// driftTime is how long the sweep may take to come to a parent or a rule.
const driftTime = 7 * time.Minute

// concurrency is the Lambda limit of a new account.
const concurrency = 10

// guardType is the resource by which the provider's own stack asks before it changes its capabilities.
const guardType = "Custom::BelayCapabilities"

type player struct {
	*stage
	saboteur *saboteur
	// last is closed when the operations queued on each stack have ended.
	last    [stacks]chan struct{}
	running [stacks]*sim.Operation
}

func play(t *testing.T, h History, quiet bool) (outcome Outcome) {
	t.Helper()
	latency := sim.DefaultLatency
	latency.Jitter = 3 * time.Millisecond
	var mu sync.Mutex
	var complaints []Violation
	sim.Run(t, sim.Options{
		Config:  sim.Config{Capabilities: sim.AllCapabilities},
		Account: h.accountOptions(),
		Latency: &latency, Concurrency: concurrency, IndexLag: seconds(h.IndexLag), Quiet: quiet,
		Complain: func(text string) { // an invalid reply, two verdicts or a panic
			mu.Lock()
			defer mu.Unlock()
			complaints = append(complaints, Violation{2, time.Now(), text})
		},
	}, func(w *sim.World) {
		p := &player{stage: newStage(w, h.Setting), saboteur: newSaboteur(w, h.Setting)}
		for _, step := range h.Foreign {
			p.furnish(step)
		}
		w.Sleep(h.lagBound())
		for _, step := range h.Steps {
			w.Sleep(seconds(step.After) + 7*time.Millisecond)
			p.saboteur.arm(step.Faults)
			p.take(step)
		}
		p.rest()
		rested := time.Now()
		for stack := range stacks {
			p.take(Step{Op: Delete, Stack: stack})
		}
		p.rest()
		if p.lists("open") && h.hasRule() {
			p.wakeAll()
		}
		if p.lists(parentShelves...) {
			w.Sleep(driftTime)
		}
		if p.lists(parentShelves...) && h.hasRule() {
			p.wakeAll()
			w.Sleep(driftTime)
		}
		record := p.record(rested)
		outcome = judge(record)
		complaints = slices.DeleteFunc(complaints, record.couldNotKnow)
		h.tally(outcome.Tally)
		if !quiet {
			outcome.Transcript = w.Transcript()
		}
	})
	outcome.Violations = append(complaints, outcome.Violations...)
	return outcome
}

// rest waits until the stacks and the provider have nothing more to do.
func (p *player) rest() {
	for _, done := range p.last {
		if done != nil {
			<-done
		}
	}
	p.delayed.Wait()
	for calm := false; !calm; {
		p.w.Settle()
		due := p.lastUpset().Add(driftTime)
		if p.hookWaits() {
			due = latest(due, time.Now().Add(time.Minute))
		}
		if calm = !time.Now().Before(due); !calm {
			p.w.Sleep(time.Until(due))
		}
	}
}

// wakeAll brings back the instances that are stopped or warm. A deleted rule owes
// a found member that it has drained its place, and can give it only then.
func (p *player) wakeAll() {
	p.meddle(Step{Op: Start})
	p.meddle(Step{Op: Resume})
	for _, id := range p.w.Home.GroupMembers(groupName) {
		if isWarm(p.w.Home.Lifecycle(id)) {
			p.meddle(Step{Op: ScaleOut})
		}
	}
	p.rest()
}

// hookWaits reports whether any of the group's instances is still in a lifecycle hook.
func (p *player) hookWaits() bool {
	return slices.ContainsFunc(p.w.Home.GroupMembers(groupName), func(id string) bool {
		return strings.HasSuffix(p.w.Home.Lifecycle(id), ":Wait")
	})
}

// parentShelves are where the ledger lists a parent that still has links or work.
var parentShelves = []string{"idle", "busy", "asleep"}

// lists reports whether the ledger has anything on some shelves.
func (p *player) lists(shelves ...string) bool {
	return slices.ContainsFunc(p.w.Ledger.Items(), func(i store.Item) bool { return slices.Contains(shelves, i.Shelf) })
}

// lastUpset returns when something last happened that only a sweep may notice.
func (p *player) lastUpset() (at time.Time) {
	for _, s := range p.saboteur.noted() {
		at = latest(at, s.at.Add(max(0, s.cost-recovery)))
	}
	for _, next := range p.successors {
		at = latest(at, next.since)
	}
	for _, c := range slices.Backward(p.w.Account.Journal()) {
		if c.Actor != sim.Actor && c.At.After(at) && c.At.After(p.built) {
			return c.At
		}
	}
	return at
}

func (p *player) take(step Step) {
	stack := p.w.Stack(fmt.Sprint("stack", step.Stack))
	switch step.Op {
	case Deploy:
		p.queue(step.Stack, func() { p.deploy(step, stack) })
	case Delete:
		p.queue(step.Stack, func() { stack.Delete() })
	case Cancel:
		p.mu.Lock()
		defer p.mu.Unlock()
		if operation := p.running[step.Stack]; operation != nil {
			operation.Cancel()
		}
	case Abort:
		if p.w.AbortExecutions() > 0 {
			p.saboteur.note(recovery)
		}
	case Crowd: // all of it, or all but one or two
		p.w.Crowd(concurrency-step.Server, 40*time.Second)
		p.saboteur.note(recovery)
	case Outage:
		p.saboteur.cutOff(step.Service, seconds(step.For))
	case Redeploy:
		p.w.Redeploy(sim.Config{Capabilities: sim.AllCapabilities})
	case Disable: // only asked, so that the history goes on with them on
		p.w.Send(cfn.Event{
			RequestType: cfn.RequestUpdate, ResourceType: guardType, PhysicalResourceID: "guard",
			OldResourceProperties: sim.Props{"Capabilities": "EnableRoutes,EnableHandover"}, ResourceProperties: sim.Props{"Capabilities": ""},
		})
	default:
		p.meddle(step)
	}
}

// queue runs an operation once the stack's earlier ones have ended.
func (p *player) queue(stack int, run func()) {
	before, done := p.last[stack], make(chan struct{})
	p.last[stack] = done
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		run()
	}()
}

// deploy does what a user would to get the template deployed.
func (p *player) deploy(step Step, stack *sim.Stack) {
	stack.NoRollback = p.setting.NoRollback
	switch status := stack.Status(); {
	case status == "UPDATE_ROLLBACK_FAILED":
		stack.ContinueRollback()
	case strings.HasPrefix(status, "ROLLBACK") || status == "DELETE_FAILED":
		stack.Delete()
	}
	begin := stack.GoUpdate
	if status := stack.Status(); status == "" || status == "DELETE_COMPLETE" {
		begin = stack.GoCreate
	}
	operation := begin(p.template(step)...)
	p.mu.Lock()
	p.running[step.Stack] = operation
	p.mu.Unlock()
	operation.Wait()
}
