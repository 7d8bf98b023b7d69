package sim_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/sim"
)

func start(w *sim.World, name, input string) string {
	_, err := w.Clients.StepFunctions(w.Region).StartExecution(w.T.Context(), &sfn.StartExecutionInput{
		StateMachineArn: aws.String("arn:aws:states:us-east-1:" + sim.AccountID + ":stateMachine:belay-parent"), Name: &name, Input: &input})
	return cloud.Code(err)
}

// countdown goes round the machine Loops times, with a Wait between.
func countdown(_ context.Context, _ sim.Env, payload json.RawMessage) (any, error) {
	var in struct {
		Step  string
		State struct {
			Loops, Seconds int
			Next           string
		}
	}
	err := json.Unmarshal(payload, &in)
	if in.Step == "Answer" {
		in.State.Next, in.State.Seconds = "wait", 30
		if in.State.Loops--; in.State.Loops == 0 {
			in.State.Next = "done"
		}
	}
	return in.State, err
}

func TestTheShippedMachineLoopsWaitsAndEnds(t *testing.T) {
	sim.Run(t, playing(sim.Reconcile, countdown), func(w *sim.World) {
		start(w, "a", `{"Loops":2}`)
		w.Settle()
		e := w.Executions()[0]
		equal(w.T, "states", strings.Join(e.States, ","), "Apply,Verify,Answer,More to do?,Wait,Apply,Verify,Answer,More to do?,Done")
		equal(w.T, "transitions", e.Transitions, 11)
		equal(w.T, "time", e.Ended.Sub(e.Started), 30*time.Second+10*sim.DefaultLatency.Transition)
	})
}

func TestStartingIsIdempotentOnlyWhileTheSameInputRuns(t *testing.T) {
	sim.Run(t, playing(sim.Reconcile, countdown), func(w *sim.World) {
		codes := []string{start(w, "a", `{}`), start(w, "a", `{}`), start(w, "a", `{"Loops":1}`), start(w, "a/b", `{}`)}
		equal(w.T, "aborted", w.AbortExecutions(), 1)
		equal(w.T, "codes", append(codes, start(w, "a", `{}`)), []string{"", "", "ExecutionAlreadyExists", "InvalidName", "ExecutionAlreadyExists"})
		w.Settle()
		equal(w.T, "status", w.Executions()[0].Status, "ABORTED")
	})
}

func TestATaskThatKeepsFailingEndsItsExecution(t *testing.T) {
	broken := func(context.Context, sim.Env, json.RawMessage) (any, error) { return nil, errors.New("no") }
	sim.Run(t, playing(sim.Reconcile, broken), func(w *sim.World) {
		start(w, "a", `{}`)
		w.Settle()
		e := w.Executions()[0]
		equal(w.T, "status", e.Status, "FAILED")
		equal(w.T, "retries", e.Transitions > 2 && len(e.States) == 1, true)
	})
}

func TestAnExecutionThatNeverHandsOverHitsTheHistoryLimit(t *testing.T) {
	var complaints string
	options := playing(sim.Reconcile, countdown)
	options.Complain = func(text string) { complaints += text }
	sim.Run(t, options, func(w *sim.World) {
		start(w, "a", `{}`)
		w.Sleep(24 * time.Hour)
	})
	equal(t, complaints, strings.Contains(complaints, "history events"), true)
}
