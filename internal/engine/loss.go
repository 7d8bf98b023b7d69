package engine

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// publishLosses publishes lost capacity. A fleet that goes because its rule's own
// stack is being deleted is no loss.
func (s *session) publishLosses(ctx context.Context, losses []plan.Drift) {
	deleting := map[string]bool{"": false}
	for _, loss := range losses {
		if _, known := deleting[loss.Rule]; !known {
			deleting[loss.Rule] = s.isBeingDeleted(ctx, loss.Rule)
		}
		if !deleting[loss.Rule] {
			s.Reply.Loss(ctx, s.Name(s.parent), loss.Slot, loss.Reason, loss.Owners)
		}
	}
}

// isBeingDeleted reports whether an owner's stack is known to be on its way out.
func (e *Engine) isBeingDeleted(ctx context.Context, owner string) bool {
	stack, _ := link.StackResource(owner)
	status, _ := e.Clients.StackStatus(ctx, e.Region, stack) // A loss is published if that cannot be read.
	return status == types.StackStatusDeleteInProgress || status == types.StackStatusRollbackInProgress
}
