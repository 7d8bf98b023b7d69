package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

const (
	// cleanUp is the time that a step keeps back to give its lease up.
	cleanUp = 4 * time.Second
	// lastRound keeps an execution far from Step Functions' 25,000 events.
	lastRound = 400
	// worthSleeping is the shortest wait that goes to the state machine.
	worthSleeping = 20 * time.Second
)

// What the state machine does after Answer.
const (
	nextApply = "apply"
	nextWait  = "wait"
	nextDone  = "done"
)

// State passes from one state of the machine to the next. It holds no secret.
type State struct {
	// Parent is the parent's key.
	Parent string `json:"Parent"`
	// Run names the execution.
	Run   string `json:"Run"`
	Round int    `json:"Round,omitempty"`

	// Lease hands the lease from Apply to Verify, with the pace and what is due.
	Lease string      `json:"Lease,omitempty"`
	Pace  ledger.Pace `json:"Pace,omitzero"`
	Poll  bool        `json:"Poll,omitempty"`
	Due   time.Time   `json:"Due,omitzero"`

	// Answers are the owners whose verdicts Answer is to send.
	Answers []string `json:"Answers,omitempty"`
	Next    string   `json:"Next,omitempty"`
	Seconds int      `json:"Seconds,omitempty"`
}

// Step runs one state of the machine.
func (e *Engine) Step(ctx context.Context, step string, state State) (State, error) {
	switch step {
	case "Apply":
		return e.write(ctx, State{Parent: state.Parent, Run: state.Run, Round: state.Round + 1}, (*session).apply)
	case "Verify":
		if state.Lease == "" {
			return state, nil
		}
		return e.write(ctx, state, (*session).verify)
	case "Answer":
		return e.answer(ctx, state)
	}
	return state, fmt.Errorf("%q is not a step: Apply, Verify and Answer are", step)
}

// write runs work as the parent's one writer.
func (e *Engine) write(ctx context.Context, state State, work func(*session, context.Context) error) (State, error) {
	parent, err := link.ParseParent(state.Parent)
	if err != nil {
		return state, err
	}
	kind, err := e.Kind(parent)
	if err != nil {
		return state, err
	}
	token := state.Lease
	state.Lease, state.Next = "", nextDone
	lease, err := e.Ledger.Acquire(ctx, state.Parent, ledger.ShelfBusy, state.Run, token, cloud.End(ctx))
	if held, ok := errors.AsType[*ledger.HeldError](err); ok {
		// Another execution will finish the work. If the holder is this one, an
		// earlier attempt has died or is still running, and must be outlasted.
		if held.Holder == state.Run {
			state.sleepUntil(held.Until)
		}
		return state, nil
	} else if err != nil {
		return state, err
	}
	if token != "" {
		lease.Value.Pace = state.Pace
	}
	if !lease.HandedOn { // An earlier attempt may have taken on work that the state knows nothing of.
		state.Poll = true
	}
	s := &session{
		Engine: e, state: state, parent: parent, kind: kind, traits: kind.Traits(), lease: lease,
		awaiting: map[string]*plan.Entry{}, told: map[string]interim{}, stackAsked: map[string]int{},
		permitted: map[link.Parent]bool{},
	}
	s.pace = pacer{&lease.Value.Pace, s.traits}
	workCtx, cancel := cloud.Reserve(ctx, cleanUp)
	defer cancel()
	if err = s.load(workCtx); err == nil {
		err = work(s, workCtx)
	}
	s.background.Wait()
	if err != nil {
		return state, errors.Join(err, lease.Yield(ctx, ledger.ShelfBusy))
	}
	return s.state, nil
}

func (s *State) sleepUntil(due time.Time) {
	s.Next, s.Seconds = nextWait, max(1, int(math.Ceil(time.Until(due).Seconds())))
}

// answer sends verdicts. It holds no lease, so a slow reply delays no writer.
func (e *Engine) answer(ctx context.Context, state State) (State, error) {
	err := cloud.Each(state.Answers, func(id string) error {
		owner, err := e.Ledger.Owner(ctx, id)
		if err == nil {
			e.deliver(ctx, owner)
		}
		return err
	})
	if err == nil && state.Next != nextDone && state.Round >= lastRound {
		state.Next, err = nextDone, e.wake(ctx, state.Parent)
	}
	return State{Parent: state.Parent, Run: state.Run, Round: state.Round, Next: state.Next, Seconds: state.Seconds}, err
}
