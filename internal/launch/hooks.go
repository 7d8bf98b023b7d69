package launch

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/engine"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
)

// This file has what Belay must ask AWS while an instance waits on a launch hook.

const (
	// longestProbeGap is the most time between two probes of a hook that has been answered.
	longestProbeGap = 2 * time.Minute
	// extension is how long a launch is given at a time while its stack waits. Two sweeps fall in it.
	extension = 3 * engine.SweepPeriod
)

// waitsAgain reports whether an instance is back at a launch hook that has been answered,
// as after a brief standby whose event was lost. It reads the same while another tool's hook waits.
func (r *reader) waitsAgain(ctx context.Context, j *job, e *entry, o *ledger.Owner) bool {
	d, now := j.desire, time.Now()
	if d.lifecycle != launching || o.Open() {
		return false
	}
	for _, name := range d.hookNames() {
		answered := answeredAt(o, d.hookKey(name, j.circumstances))
		gap := min(j.hooks[name].timeout/3, longestProbeGap)
		if answered.IsZero() || now.Sub(answered) < gap || now.Sub(e.Probed) < gap {
			continue
		}
		waiting, err := r.Reply.IsWaiting(ctx, &link.Hook{Group: d.group, Name: name, Instance: d.id})
		if err == nil { // Otherwise the next sweep asks again.
			e.Probed = now
		}
		return waiting
	}
	return false
}

// stackWaits reports whether a launch hook is about to be abandoned while a stack
// that is being deployed still waits for the instance's signal. With no Timeout
// written out, it is the stack that decides when to give up.
func (r *reader) stackWaits(ctx context.Context, o *ledger.Owner) bool {
	request := o.Request
	if !request.Making() || len(request.Hooks()) == 0 || time.Until(request.MakeBy) > extension {
		return false
	}
	i := slices.IndexFunc(request.Waiters, func(w link.Waiter) bool { return w.Signal != nil && w.Signal.Patient })
	if i < 0 {
		return false
	}
	stack := request.Waiters[i].Signal.Stack
	if known, read := r.deploying.Load(stack); read {
		return known.(bool)
	}
	deploying := r.isBeingDeployed(ctx, stack)
	r.deploying.Store(stack, deploying)
	return deploying
}

// isBeingDeployed reports whether a stack is being created or updated, or may be for all that can be read.
func (f Fleet) isBeingDeployed(ctx context.Context, stack string) bool {
	status, err := f.Clients.StackStatus(ctx, f.Region, stack)
	if err != nil {
		return !cloud.Refused(err)
	}
	return status == types.StackStatusCreateInProgress || status == types.StackStatusUpdateInProgress
}
