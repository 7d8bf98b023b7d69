package engine

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
)

// extension is how long a launch is given at a time while its stack waits. Two sweeps fall in it.
const extension = 3 * SweepPeriod

// deploying are the statuses in which a stack may be waiting for signals.
var deploying = []types.StackStatus{
	types.StackStatusCreateInProgress, types.StackStatusUpdateInProgress, types.StackStatusUpdateRollbackInProgress,
}

// extend keeps a launch hook from being abandoned while a stack still waits for its instance.
func (w *ownerSweep) extend(ctx context.Context, owner *ledger.Owner) error {
	stack := owner.Request.WaitingStack()
	if stack == "" || time.Until(owner.Request.MakeBy) > extension || !w.isDeploying(ctx, stack) {
		return nil
	}
	return w.Submit(ctx, []string{owner.ID}, func(o *ledger.Owner) { o.Extend(time.Now().Add(extension)) })
}

// isDeploying reports whether a stack is being deployed, or may be for all that can be read.
func (w *ownerSweep) isDeploying(ctx context.Context, stack string) bool {
	w.stacksMu.Lock()
	defer w.stacksMu.Unlock()
	if _, known := w.deploying[stack]; !known {
		status, err := w.Clients.StackStatus(ctx, w.Region, stack)
		w.deploying[stack] = slices.Contains(deploying, status) || err != nil && !cloud.Refused(err)
	}
	return w.deploying[stack]
}
