package customresource

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
	"github.com/belay-aws/belay/internal/spec"
)

// This file keeps a request from failing on a read that is too old to show what it names.

// Patient builds again while a problem may come from the usual lag of a read.
func Patient(build Builder) Builder {
	return func(ctx context.Context, job *Job, resource spec.Resource) (order Order, err error) {
		err = cloud.Retry(ctx, plan.Settle, func() (err error) {
			job.read = time.Now()
			order, err = build(ctx, job, resource)
			return err
		})
		return order, err
	}
}

// settleDoubt decides whether something that a build did not find is really missing.
// If the stack has only just made it, the request is tried again.
func (job *Job) settleDoubt(ctx context.Context, failure error) error {
	problem := cloud.Explain(failure)
	if problem.Outlook != link.Doubtful && problem.Outlook != link.Missing {
		return failure
	}
	if time.Until(job.limit) < 2*lastAttempt { // There is no time for another attempt.
		return link.Gone("%s", problem.Reason)
	}
	made, err := job.Engine.JustMade(ctx, job.Owner.ID, job.issued, job.read)
	named := slices.ContainsFunc(made, func(id string) bool { return id != "" && strings.Contains(problem.Reason, id) })
	// An id may be any attribute of a resource. A name that is not found must be the resource's own.
	if named || err != nil || problem.Outlook == link.Doubtful && len(made) > 0 {
		return link.Doubt("%s", problem.Reason)
	}
	return link.Gone("%s", problem.Reason)
}
