package customresource

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/engine"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/resolve"
	"github.com/belay-aws/belay/internal/spec"
)

// Job is what a Builder may know and use. It must only read.
type Job struct {
	resolve.Resolver
	Engine  *engine.Engine
	StackID string
	// Owner is the resource as the ledger has it: its Held are the earlier claims.
	Owner *ledger.Owner
	// Rollback is whether the stack is going back to properties that once worked.
	Rollback bool

	// issued and limit are those of the stack's request, if there is one.
	issued, limit time.Time
	// read is when the last build began.
	read time.Time

	extra time.Duration // the Order's
	// unchanged is whether the claims that are held were made from these very properties.
	unchanged bool
}

// Order is what a resource's properties ask for.
type Order struct {
	// Stages hold the claims. Their Repair, Lenient and any empty Scope are filled in
	// afterwards, and the resource's Revision is added to theirs.
	Stages [][]link.Claim
	// ResourceID is the attribute ResourceId, unless a link's outputs give it.
	ResourceID string
	Warnings   []string
	// Spare is the percentage of new members that may be unhealthy.
	Spare int
	// Departures are the terms on which members that the claims leave out go.
	Departures []link.Departure
	// Recheck waits even for the claims that are already held.
	Recheck bool
	// Extra is added to the default Timeout.
	Extra time.Duration
	// Follow has the sweep build the order again, and act on any difference.
	Follow bool
}

// Builder resolves one type's properties. A link.Problem is a refusal; any
// other error is judged by its AWS code.
type Builder func(ctx context.Context, job *Job, resource spec.Resource) (Order, error)

// Typed makes a Builder of a function that takes one type.
func Typed[R spec.Resource](build func(context.Context, *Job, R) (Order, error)) Builder {
	return func(ctx context.Context, job *Job, resource spec.Resource) (Order, error) {
		return build(ctx, job, resource.(R))
	}
}

// Parse validates properties, and that the provider has the powers they need.
func (h *Handler) Parse(resourceType string, properties map[string]any) (spec.Resource, error) {
	resource, err := spec.Parse(resourceType, properties)
	if err != nil {
		return nil, link.Fail("%s", err)
	}
	for _, capability := range resource.Needs() {
		if !slices.Contains(h.Capabilities, capability) {
			return nil, link.Fail("%s needs the provider's parameter %s, which is off: deploy Belay again with %[2]s=true", resourceType, capability)
		}
	}
	return resource, nil
}

// Request builds the request that gives a resource its properties, without its
// id, waiters and deadlines.
func (h *Handler) Request(ctx context.Context, job *Job, resourceType string, resource spec.Resource, properties map[string]any) (ledger.Request, error) {
	build, ok := h.Builders[resourceType]
	if !ok {
		return ledger.Request{}, link.Fail("this provider does not serve %s: upgrade it", resourceType)
	}
	return h.request(ctx, job, build, resourceType, resource, properties)
}

func (h *Handler) request(ctx context.Context, job *Job, build Builder, resourceType string, resource spec.Resource, properties map[string]any) (ledger.Request, error) {
	basis := digest(properties)
	job.unchanged = basis == job.Owner.Basis
	job.read = time.Now()
	order, err := build(ctx, job, resource)
	if err != nil {
		err = job.settleDoubt(ctx, err)
		// A failed rollback would strand the stack, for nothing if what the old
		// properties name is gone, or if the update never took effect.
		if problem := cloud.Explain(err); job.Rollback && (problem.Outlook == link.Missing || job.unchanged && problem.Outlook.Final()) {
			return standstill(job.Owner, problem.Reason), nil
		}
		return ledger.Request{}, err
	}
	common := resource.Base()
	job.extra = order.Extra
	for _, claims := range order.Stages {
		for i := range claims {
			c := &claims[i]
			c.Revision, c.Repair, c.Lenient = common.Revision+c.Revision, common.Drift == spec.DriftRepair, c.Lenient || job.Rollback
			c.Returning = job.Rollback
			if kind, ok := h.Engine.Kinds[c.Parent.Kind]; ok && kind.Traits().Exclusive {
				c.Scope = cmp.Or(c.Scope, Scope(job.StackID))
			}
		}
	}
	request := ledger.Request{
		Stages: order.Stages, Warnings: order.Warnings, Spare: order.Spare, Recheck: order.Recheck, Basis: basis,
		Departures: slices.Concat(order.Departures, exclusiveDepartures(job)),
		Data:       map[string]string{"ResourceId": order.ResourceID},
	}
	if order.Follow {
		request.Follow, err = json.Marshal(source{Type: resourceType, StackID: job.StackID, Properties: properties})
	}
	return request, err
}

// exclusiveDepartures has an update warn of each found route, subnet or device that it drops.
func exclusiveDepartures(job *Job) (departures []link.Departure) {
	if job.Rollback {
		return nil
	}
	listed := map[link.Parent]bool{}
	for _, c := range job.Owner.Held {
		if c.Scope != "" && !c.Passive && !listed[c.Parent] {
			listed[c.Parent] = true
			departures = append(departures, link.Departure{Parent: c.Parent, Cause: link.Replaced})
		}
	}
	return departures
}

// standstill is the request that leaves an owner as it is.
func standstill(o *ledger.Owner, why string) ledger.Request {
	return ledger.Request{
		Stages: [][]link.Claim{o.Held}, Follow: o.Follow, Basis: o.Basis, Data: o.Data(),
		Departures: o.Departures,
		Warnings:   []string{"nothing was changed back: " + why},
	}
}

// Scope is the link.Claim Scope of a stack's resources.
func Scope(stackID string) string { return strings.TrimSuffix(link.StackOwner(stackID, ""), "/") }
