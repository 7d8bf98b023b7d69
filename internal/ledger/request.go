package ledger

import (
	"encoding/json"
	"time"

	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// Request is a list of stages, each a set of claims on any parents. When the
// last has passed, its claims replace the owner's, and it is answered once the
// links that the owner no longer wants are gone.
type Request struct {
	ID string `json:"ID"`
	// Action is what people call it, such as Create or launch.
	Action  string         `json:"Action"`
	Stages  [][]link.Claim `json:"Stages,omitempty"`
	Waiters []link.Waiter  `json:"Waiters,omitempty"`

	// The stages must pass by MakeBy, and the answer is due by Deadline.
	Began    time.Time `json:"Began"`
	MakeBy   time.Time `json:"MakeBy"`
	Deadline time.Time `json:"Deadline"`
	// Slack is how far both may be put back, for time in which Belay was cut off.
	Slack time.Duration `json:"Slack,omitempty"`
	// StageSlack is how far MakeBy may be put back, if that is further.
	StageSlack time.Duration `json:"StageSlack,omitempty"`
	// Spare is the percentage of the members newly claimed that may be unhealthy.
	Spare int `json:"Spare,omitempty"`
	// Recheck verifies even the claims that the owner already holds.
	Recheck bool `json:"Recheck,omitempty"`
	// Keep lists the groups whose links stay when their claims go. The claims of
	// a stack's resource are in the group "".
	Keep []string `json:"Keep,omitempty"`
	// Departures are the terms on which the request gives links up.
	Departures []link.Departure `json:"Departures,omitempty"`
	// Revert asks for the earlier claims back if the old links cannot be removed.
	Revert bool `json:"Revert,omitempty"`
	// Forgive turns a failure to remove the old links into a warning.
	Forgive bool `json:"Forgive,omitempty"`
	// Follow, if set, is what the sweep needs to resolve the members again.
	Follow json.RawMessage `json:"Follow,omitempty"`
	// Basis is a digest of the properties that the claims were made from, if any.
	Basis string `json:"Basis,omitempty"`

	// The next seven are for launches.

	// Patient means that no rule which a hook or signal waits on has a Timeout of its own.
	Patient bool `json:"Patient,omitempty"`

	// HooksSince is when its hooks began to wait on an earlier request, if they did.
	HooksSince time.Time `json:"HooksSince,omitzero"`

	// Continue lists the rules whose failure still lets the waiters go on.
	Continue []string `json:"Continue,omitempty"`
	// Takeover, if positive, is the first of the stages that are left out once anything has failed.
	Takeover int `json:"Takeover,omitempty"`
	// Retain lists the rules whose held claims stay, whether or not the stages have them.
	Retain []string `json:"Retain,omitempty"`
	// Postponed lists the failing rules that are left to a later retry, and stay as they are.
	Postponed []string `json:"Postponed,omitempty"`
	// Obsolete are held claims that nothing replaces, so they go as the request begins.
	Obsolete []link.Claim `json:"Obsolete,omitempty"`

	// Stage is the stage in progress, or len(Stages) once all have passed.
	Stage int `json:"Stage,omitempty"`
	// Earlier are the claims to go back to, for Revert, and what the owner had with them.
	Earlier       []link.Claim    `json:"Earlier,omitempty"`
	EarlierFollow json.RawMessage `json:"EarlierFollow,omitempty"`
	EarlierBasis  string          `json:"EarlierBasis,omitempty"`
	// Lost is the time for which Belay has been cut off.
	Lost time.Duration `json:"Lost,omitempty"`
	// Tallies are the stage's members so far, by their parents' keys.
	Tallies map[string]plan.Tally `json:"Tallies,omitempty"`
	// Healthy are the parents that have passed on health, and Stale are those to
	// be read again because another has kept the request waiting since.
	Healthy []Pass        `json:"Healthy,omitempty"`
	Stale   []link.Parent `json:"Stale,omitempty"`
	// Rereading are the parents that the present step reads again.
	Rereading []link.Parent `json:"Rereading,omitempty"`
	// LookedAgain is whether the links that are only verified have had their last read.
	LookedAgain bool `json:"LookedAgain,omitempty"`
	// Failures are the reasons why groups have failed.
	Failures map[string]string `json:"Failures,omitempty"`
	Warnings []string          `json:"Warnings,omitempty"`
	Data     map[string]string `json:"Data,omitempty"`
}

// Retry is the Action of a request that tries a failed launch again.
const Retry = "retry"

// Pass is a parent that has passed, and when.
type Pass struct {
	Parent link.Parent `json:"Parent"`
	At     time.Time   `json:"At"`
}

// Making reports whether r is a request whose stages have yet to pass.
func (r *Request) Making() bool { return r != nil && r.Stage < len(r.Stages) }

// Limit returns when the request's present step must end, whatever has become of Belay.
func (r *Request) Limit() time.Time { return r.Due().Add(r.slack()) }

// slack returns how far the present step's time may be put back.
func (r *Request) slack() time.Duration {
	if r.Making() {
		return max(r.Slack, r.StageSlack)
	}
	return r.Slack
}

// Due returns when the request's present step runs out of time, if Belay is not cut off.
func (r *Request) Due() time.Time {
	if r.Making() {
		return r.MakeBy
	}
	return r.Deadline
}

// Hooks returns the lifecycle actions that wait on r, which may be nil.
func (r *Request) Hooks() (hooks []*link.Hook) {
	if r == nil {
		return nil
	}
	for _, w := range r.Waiters {
		if w.Hook != nil {
			hooks = append(hooks, w.Hook)
		}
	}
	return hooks
}
