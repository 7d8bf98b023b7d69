package customresource

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
	"github.com/belay-aws/belay/internal/spec"
)

const (
	defaultTimeout = 10 * time.Minute
	// sweepMargin lets the sweep answer in time when a parent's writer has died.
	sweepMargin = 2 * time.Minute
	// confirmTime is what it takes to see that a removal has held.
	confirmTime = plan.Settle + 3*time.Second
)

// timing is a request's room in time.
type timing struct {
	issued time.Time
	// limit is the last moment at which an answer is sure to count.
	limit   time.Time
	timeout time.Duration
	// tight means that the properties set a time, and that a Delete would have to drain in it.
	tight bool
	// perLaunch means that the timeout is each launch's, and says nothing of draining.
	perLaunch bool
}

func newTiming(issued time.Time, common spec.Common) timing {
	service := cmp.Or(common.ServiceTimeout, time.Hour)
	return timing{
		issued: issued, limit: issued.Add(service - min(sweepMargin, service/4)), timeout: common.Timeout,
		tight: common.Timeout+common.ServiceTimeout > 0 && common.OnDelete != spec.DeleteKeep,
	}
}

// schedule sets a request's deadlines, and refuses one whose drain cannot fit.
// Time in which Belay is cut off may put them back for as long as CloudFormation waits.
func (t timing) schedule(ctx context.Context, job *Job, r *ledger.Request) error {
	err := t.setDeadlines(ctx, job, r)
	r.Slack = max(0, t.limit.Sub(r.Deadline))
	return err
}

func (t timing) setDeadlines(ctx context.Context, job *Job, r *ledger.Request) error {
	now := time.Now()
	if !now.Before(t.limit) {
		if len(r.Stages) == 0 { // what is to go should go, even if nobody waits for it any more
			r.MakeBy, r.Deadline = now, now.Add(time.Hour)
			return nil
		}
		return link.Fail("the request reached Belay too late, %s after it was made: check the account's Lambda concurrency", now.Sub(t.issued).Round(time.Second))
	}
	var drain time.Duration
	var draining link.Parent
	if len(r.Keep) == 0 {
		var err error
		if drain, draining, err = job.Engine.DrainTime(ctx, job.Owner, r); err != nil {
			return err
		}
	}
	span := cmp.Or(t.timeout, defaultTimeout+job.extra+drain)
	switch {
	case t.perLaunch:
		span = cmp.Or(t.timeout, defaultTimeout) + drain + 2*confirmTime
	case len(r.Stages) == 0:
		span = max(span, 2*confirmTime)
	}
	r.Deadline = plan.Earliest(now.Add(span), t.limit)
	r.MakeBy = r.Deadline.Add(-drain - min(confirmTime, r.Deadline.Sub(now)/10))
	if t.perLaunch && len(r.Stages) > 0 {
		// Each instance drains as it moves, if it moves at all, before the rule counts as working.
		r.MakeBy = r.Deadline.Add(-time.Second)
		return nil
	}
	// Undoing a request that failed is Belay's doing, so Timeout does not bind it.
	if job.Rollback || len(job.Owner.Loose) > 0 || job.Owner.Request != nil {
		lastChance := t.limit.Add(-drain - min(confirmTime, t.limit.Sub(now)/10))
		r.Deadline = t.limit
		r.MakeBy = plan.Earliest(now.Add(cmp.Or(t.timeout, defaultTimeout+job.extra)*9/10), lastChance)
		r.StageSlack = lastChance.Sub(r.MakeBy)
	}
	if room := r.Deadline.Sub(now); drain > 0 && drain+confirmTime > room {
		return link.Fail("%s drains for %s, which does not fit in the %s that this request has, so nothing was changed: "+
			"raise Timeout and ServiceTimeout, shorten the drain time, or set OnDelete: keep", job.Engine.Name(draining), drain, room.Round(time.Second))
	}
	t.forewarn(ctx, job, r)
	return t.fitTrail(ctx, job, r)
}

// fitTrail refuses an update that CloudFormation would give up on while a Network Load Balancer
// still sends connections. A Delete or a rollback goes on, since refusing it would strand its stack.
func (t timing) fitTrail(ctx context.Context, job *Job, r *ledger.Request) error {
	room := time.Until(t.limit)
	if len(r.Stages) == 0 || job.Rollback || room >= link.LongestTrail+confirmTime {
		return nil
	}
	trail, where, err := job.Engine.TrailTime(ctx, job.Owner, r)
	if err != nil || trail == 0 {
		return err
	}
	return link.Fail("%s sends connections for %s after a removal, which does not fit in the %s that this request has, so nothing was changed: raise ServiceTimeout",
		job.Engine.Name(where), trail, room.Round(time.Second))
}

// forewarn says now, while it is easy to mend, that a Delete would be refused.
func (t timing) forewarn(ctx context.Context, job *Job, r *ledger.Request) {
	claims := slices.Concat(r.Stages...)
	i := slices.IndexFunc(claims, func(c link.Claim) bool { return !c.Verify && c.Until == 0 })
	if i < 0 || !t.tight {
		return
	}
	if drainer, ok := job.Engine.Kinds[claims[i].Parent.Kind].(link.Drainer); ok {
		room := min(cmp.Or(t.timeout, time.Hour), t.limit.Sub(t.issued))
		if drain, _ := drainer.Drain(ctx, claims[i].Parent, []link.Link{claims[i].Link}); drain > 0 && drain+confirmTime > max(room, 2*confirmTime) {
			r.Warnings = append(r.Warnings, fmt.Sprintf("%s drains for %s, so removing a member will not fit in %s: raise Timeout and ServiceTimeout",
				job.Engine.Name(claims[i].Parent), drain, room))
		}
	}
}
