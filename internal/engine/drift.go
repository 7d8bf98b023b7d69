package engine

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

const (
	// driftSweeps is the fewest sweeps in which every parent is checked once.
	driftSweeps = 5
	// One sweep reads about this many parents, to stay inside the rate limits.
	balancersPerSweep = 10
	othersPerSweep    = 40
)

// Turn returns the share of the items that this sweep deals with: about most at
// the most, and each item once in five sweeps if that allows it. An item's turn
// follows from its name, so that it misses none when others come and go.
func Turn[T any](items []T, most int) (share []T) {
	period := uint32(max(driftSweeps, (len(items)+most-1)/most))
	sweep := uint32(time.Now().Round(SweepPeriod/6).Unix() / int64(SweepPeriod.Seconds()))
	for _, item := range items {
		if crc32.ChecksumIEEE(fmt.Append(nil, item))%period == sweep%period {
			share = append(share, item)
		}
	}
	return share
}

// sweepDrift reads some of the parents that nobody is working on, and wakes
// those that are not in order.
func (e *Engine) sweepDrift(ctx context.Context, asleep, busy []string) error {
	idle, err := e.Ledger.Shelf(ctx, ledger.ShelfIdle)
	if err != nil {
		return err
	}
	keys := slices.Concat(idle, asleep, busy) // The busy ones count, so that the turns stay as they are.
	slices.Sort(keys)
	var balancers, others []link.Parent
	for _, key := range slices.Compact(keys) {
		parent, err := link.ParseParent(key)
		if err != nil {
			return err
		}
		if kind, ok := e.Kinds[parent.Kind]; ok && kind.Traits().Balancer {
			balancers = append(balancers, parent)
		} else {
			others = append(others, parent)
		}
	}
	return cloud.Each(append(Turn(balancers, balancersPerSweep), Turn(others, othersPerSweep)...), func(parent link.Parent) error {
		if slices.Contains(busy, parent.Key()) {
			return nil
		}
		book, next, err := e.Inspect(ctx, parent)
		if err != nil || !e.needsWriter(parent, book, next) {
			return err
		}
		return e.wake(ctx, parent.Key())
	})
}

// needsWriter reports whether an inspection has found something to write or to tell.
func (e *Engine) needsWriter(parent link.Parent, book *plan.Book, next plan.Plan) bool {
	if len(next.Writes)+len(next.Drift)+len(next.Losses) > 0 || next.Noted || book.Empty() {
		return true
	}
	for _, entry := range book.Entries {
		// A removal that was put off may have come about by someone else's hand.
		if entry.Step != 0 && entry.Due.IsZero() && e.judge(parent, book, entry, time.Now()).Finished {
			return true
		}
	}
	return false
}

// Inspect reads a parent and returns its book as a writer would leave it, with
// what that writer would do. It writes nothing.
func (e *Engine) Inspect(ctx context.Context, parent link.Parent) (*plan.Book, plan.Plan, error) {
	kind, err := e.Kind(parent)
	if err != nil {
		return nil, plan.Plan{}, err
	}
	book, err := e.Ledger.Book(ctx, parent)
	if err != nil {
		return nil, plan.Plan{}, err
	}
	read := plan.Read{At: time.Now()}
	if links := book.Value.Links(); len(links) > 0 {
		if read.View, err = kind.Observe(ctx, parent, links); err != nil {
			return &book.Value, plan.Plan{}, err
		}
		e.Surround(ctx, parent, &book.Value, &read)
	}
	return &book.Value, book.Value.Plan(kind.Traits(), read), nil
}

// DrainTime returns how long it would take to drain what an owner holds and
// a request leaves out, and on which parent. It writes nothing.
func (e *Engine) DrainTime(ctx context.Context, owner *ledger.Owner, request *ledger.Request) (time.Duration, link.Parent, error) {
	return e.longestRemoval(ctx, owner, request, func(ctx context.Context, kind link.Drainer, parent link.Parent, links []link.Link) (time.Duration, error) {
		return kind.Drain(ctx, parent, links)
	})
}

// TrailTime is DrainTime for the connections that a load balancer still sends after a removal.
func (e *Engine) TrailTime(ctx context.Context, owner *ledger.Owner, request *ledger.Request) (time.Duration, link.Parent, error) {
	return e.longestRemoval(ctx, owner, request, func(ctx context.Context, kind link.Drainer, parent link.Parent, links []link.Link) (time.Duration, error) {
		if trailer, ok := kind.(link.Trailer); ok {
			return trailer.Trail(ctx, parent, links)
		}
		return 0, nil
	})
}

// measure reads how long some links take to leave a parent.
type measure func(context.Context, link.Drainer, link.Parent, []link.Link) (time.Duration, error)

func (e *Engine) longestRemoval(ctx context.Context, owner *ledger.Owner, request *ledger.Request, read measure) (longest time.Duration, where link.Parent, err error) {
	next := slices.Concat(request.Stages...)
	causes := map[link.Parent]link.Cause{}
	stays := make(map[plan.Identity]bool, len(next))
	for _, c := range next {
		c.Verify = false
		stays[plan.Identify(c)] = true
	}
	dropped := map[link.Parent][]link.Link{}
	var parents []link.Parent
	for _, c := range owner.Held {
		if c.Verify || stays[plan.Identify(c)] {
			continue
		}
		if dropped[c.Parent] == nil {
			parents = append(parents, c.Parent)
		}
		dropped[c.Parent] = append(dropped[c.Parent], c.Link)
		for _, departure := range request.Departures {
			if departure.Covers(c.Parent, c) {
				causes[c.Parent] = departure.Cause
			}
		}
	}
	for _, parent := range parents {
		drainer, ok := e.Kinds[parent.Kind].(link.Drainer)
		if !ok {
			continue
		}
		book, err := e.Ledger.Book(ctx, parent)
		if err != nil {
			return 0, parent, err
		}
		if !book.Value.RemovesFor(causes[parent], owner.ID, dropped[parent]) {
			continue
		}
		drain, err := read(ctx, drainer, parent, dropped[parent])
		if err != nil {
			return 0, parent, err
		}
		if drain > longest {
			longest, where = drain, parent
		}
	}
	return longest, where, nil
}

// HealthyBefore returns how many members of a load balancer are healthy as a
// change begins, if a percentage needs that: its own KeepHealthy, or any claim's.
func (e *Engine) HealthyBefore(ctx context.Context, balancer link.Parent, keep link.KeepHealthy) (int, error) {
	if !keep.IsPercentage() {
		book, err := e.Ledger.Book(ctx, balancer)
		if err != nil || !book.Value.KeepsPercentage() {
			return 0, err
		}
	}
	view, err := e.Kinds[balancer.Kind].Observe(ctx, balancer, nil)
	return view.Healthy(), err
}
