package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

const (
	// SweepPeriod is the schedule in template.yaml.
	SweepPeriod = time.Minute
	// slack is how long work that is under way is given before the sweep steps in.
	slack = 15 * time.Second
)

// Sweep answers overdue requests, sends unsent answers, restarts stalled
// parents and looks for drift. Each part runs whatever becomes of the others.
func (e *Engine) Sweep(ctx context.Context) error {
	owners := e.sweepOwners(ctx)
	asleep, unlisted := e.Ledger.Shelf(ctx, ledger.ShelfAsleep)
	busy, unknown := e.Ledger.Shelf(ctx, ledger.ShelfBusy)
	return errors.Join(owners, unlisted, unknown, e.sweepStalled(ctx, slices.Concat(busy, asleep)), e.sweepDrift(ctx, asleep, busy))
}

// ownerSweep reads each parent's book once, however many owners wait on it.
type ownerSweep struct {
	*Engine
	books sync.Map // by parent: *cachedBook
	// deploying has, for each stack that has been read, whether it is being deployed.
	deploying map[string]bool
	stacksMu  lock
}

func (e *Engine) sweepOwners(ctx context.Context) error {
	ids, err := e.Ledger.Shelf(ctx, ledger.ShelfOpen)
	if err != nil {
		return err
	}
	sweep := &ownerSweep{Engine: e, deploying: map[string]bool{}, stacksMu: newLock()}
	letters, err := cloud.Gather(ids, func(id string) (letters []letter, err error) {
		err = cloud.Retry(ctx, patience, func() error {
			letters, err = sweep.owner(ctx, id)
			return err
		})
		return letters, err
	})
	return errors.Join(err, e.post(ctx, slices.Concat(letters...)))
}

// owner deals with one owner, and returns the mail that its parents never got.
func (w *ownerSweep) owner(ctx context.Context, id string) ([]letter, error) {
	owner, err := w.Ledger.Owner(ctx, id)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	if r := owner.Request; r != nil && !now.Before(r.Limit()) {
		return nil, w.expire(ctx, owner)
	}
	if r := owner.Request; r != nil && now.Sub(r.Due()) > SweepPeriod && w.cutOff(ctx, owner) {
		w.Reply.Stalled(ctx, id)
	}
	if owner.RefuseParked(now) {
		return nil, w.Submit(ctx, []string{id}, func(o *ledger.Owner) { o.RefuseParked(now) })
	}
	if len(owner.Outbox) > 0 && now.Sub(owner.Outbox[0].At) > slack {
		w.deliver(ctx, owner)
	}
	var letters []letter
	for _, parent := range owner.Pending {
		if _, entry := w.entry(ctx, owner, parent); entry == nil {
			letters = append(letters, letter{parent, id})
		}
	}
	// A writer that has died sends no heartbeats, and its lease has yet to run out.
	if ticket := owner.Ticket(); ticket.BeatsIn(now.Add(-SweepPeriod), now) && ticket.Beat < 3*SweepPeriod {
		w.beat(ctx, owner.Request.Hooks())
	}
	return letters, w.extend(ctx, owner)
}

// cutOff reports whether an outage keeps Belay from a parent that an owner waits on.
func (w *ownerSweep) cutOff(ctx context.Context, owner *ledger.Owner) bool {
	return slices.ContainsFunc(owner.Pending, func(parent link.Parent) bool {
		book, entry := w.entry(ctx, owner, parent)
		kind, known := w.Kinds[parent.Kind]
		return entry == nil || book.ReadError != "" || known && kind.Traits().Balancer && book.WritesFail()
	})
}

// entry returns a parent's book, and what that has of the owner's present step, if anything can be read.
func (w *ownerSweep) entry(ctx context.Context, owner *ledger.Owner, parent link.Parent) (*plan.Book, *plan.Entry) {
	slot, _ := w.books.LoadOrStore(parent, &cachedBook{mu: newLock()})
	cached := slot.(*cachedBook)
	cached.mu.Lock()
	defer cached.mu.Unlock()
	if cached.book == nil {
		book, err := w.Ledger.Book(ctx, parent)
		if err != nil {
			return &plan.Book{}, nil
		}
		cached.book = &book.Value
	}
	if entry := cached.book.Entries[owner.ID]; entry != nil && entry.Step == owner.Step {
		return cached.book, entry
	}
	return cached.book, nil
}

type cachedBook struct {
	mu   lock
	book *plan.Book
}

// expire ends a step that has reached its limit. The books only supply the
// reasons: nothing passes on a read that the sweep did not see.
func (w *ownerSweep) expire(ctx context.Context, owner *ledger.Owner) error {
	now := time.Now()
	reports := make([]plan.Report, len(owner.Pending))
	for i, parent := range owner.Pending {
		book, entry := w.entry(ctx, owner, parent)
		if entry != nil {
			reports[i] = w.judge(parent, book, entry, now)
		}
		if len(reports[i].Failures) == 0 && !reports[i].Lingers {
			unread := &plan.Entry{Ticket: owner.Ticket(), Stakes: owner.Wish(parent).Stakes, Leaving: []*plan.Stake{{Claim: link.Claim{Link: link.Link{Slot: "the removal"}}}}}
			unread.Spare = 0
			warnings := reports[i].Warnings
			if reports[i] = w.judge(parent, book, unread, now); len(warnings) > 0 {
				reports[i].Warnings = warnings
			}
		}
	}
	return w.Submit(ctx, []string{owner.ID}, func(o *ledger.Owner) {
		for i, parent := range owner.Pending {
			if o.Step == owner.Step && o.Request != nil {
				o.Unsynced(parent)
				o.Report(parent, owner.Step, reports[i], now)
			}
		}
	})
}

// sweepStalled wakes the parents that have work and no writer.
func (e *Engine) sweepStalled(ctx context.Context, keys []string) error {
	return cloud.Each(keys, func(key string) error {
		doc, err := e.Ledger.Head(ctx, key)
		if err != nil {
			return err
		}
		head, now := doc.Value, time.Now()
		stalled := head.Holder != "" || !head.Due.IsZero() && now.Sub(head.Due) > slack
		if head.Held(now) || !stalled && doc.Counter == head.Seen {
			return nil
		}
		if stalled {
			e.Reply.Stalled(ctx, key)
		}
		return e.wake(ctx, key)
	})
}
