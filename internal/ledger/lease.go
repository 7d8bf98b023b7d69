package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/belay-aws/belay/internal/store"
)

// leaseMargin covers the difference between two machines' clocks.
const leaseMargin = 5 * time.Second

// Head is the lease on a parent, or on anything else with one writer at a time.
// Its item's Counter is raised whenever there is new work.
type Head struct {
	Holder string    `json:"Holder,omitempty"`
	Until  time.Time `json:"Until,omitzero"`
	// Seen is the Counter as far as the last holder had dealt with it.
	Seen int64 `json:"Seen,omitempty"`
	// Due is when the parent next needs a writer, if ever.
	Due time.Time `json:"Due,omitzero"`
	// Alarm is when an execution that sleeps on the parent's behalf wakes.
	Alarm time.Time `json:"Alarm,omitzero"`
	Pace  Pace      `json:"Pace,omitzero"`
}

// Pace is a parent's recent use of the account's rate limits.
type Pace struct {
	// Polls are the reads of the last minute, oldest first, in Unix milliseconds.
	Polls []int64 `json:"Polls,omitempty"`
	// Wrote is the last write, and Debt is how many the rate limit had then yet to make up for.
	Wrote time.Time `json:"Wrote,omitzero"`
	Debt  float64   `json:"Debt,omitempty"`
	// Beaten is when hooks were last given the heartbeats that were due.
	Beaten time.Time `json:"Beaten,omitzero"`
	// Asked is when a request last arrived.
	Asked time.Time `json:"Asked,omitzero"`
	// Crowd is the most parents that were busy at once lately, and Crowded is when.
	Crowd   int       `json:"Crowd,omitempty"`
	Crowded time.Time `json:"Crowded,omitzero"`
	// Errors counts the reads that have failed in a row.
	Errors int `json:"Errors,omitempty"`
}

// Held reports whether a writer may still be at work.
func (h Head) Held(now time.Time) bool { return h.Holder != "" && now.Before(h.Until) }

func headKey(name string) store.Key { return store.Key{Partition: "head/" + name, Sort: name} }

// Head reads a head.
func (l *Ledger) Head(ctx context.Context, name string) (*Doc[Head], error) {
	return Get[Head](ctx, l, headKey(name))
}

// Bump says that there is new work. It is a plain update, so that any number
// of callers can do it at once.
func (l *Ledger) Bump(ctx context.Context, name, shelf string) (*Doc[Head], error) {
	item, err := l.Store.Bump(ctx, headKey(name), shelf)
	if err != nil {
		return nil, err
	}
	return decode[Head](item)
}

// Lease is a head that the caller holds. Its Counter is the work that the
// caller has taken on.
type Lease struct {
	*Doc[Head]
	// HandedOn is whether it came straight from the holder before, by its token.
	HandedOn bool
	ledger   *Ledger
}

// HeldError means that someone else has the lease.
type HeldError struct{ Head }

func (e *HeldError) Error() string { return "the lease is held by " + e.Holder }

// Acquire takes a lease that is free, has run out, or is handed on by its
// Version in token. AWS writes cannot be fenced, so the lease lasts until after
// the given time, by which the caller must be dead, and is never taken early.
func (l *Ledger) Acquire(ctx context.Context, name, shelf, holder, token string, until time.Time) (*Lease, error) {
	for {
		head, err := l.Head(ctx, name)
		if err != nil {
			return nil, err
		}
		if head.Value.Held(time.Now()) && head.Version != token {
			return nil, &HeldError{head.Value}
		}
		handedOn := token != "" && head.Version == token
		head.Value.Holder, head.Value.Until = holder, until.Add(leaseMargin)
		head.Shelf, head.Expires = shelf, time.Time{}
		if err := head.put(ctx, l, store.Expect{Version: head.Version}); !errors.Is(err, store.ErrConflict) {
			return &Lease{Doc: head, HandedOn: handedOn, ledger: l}, err
		}
	}
}

// Changed reports whether there is new work, and takes it on.
func (s *Lease) Changed(ctx context.Context) (bool, error) {
	item, err := s.ledger.Store.Get(ctx, s.Key)
	if err != nil {
		return false, err
	}
	if item.Version != s.Version {
		return false, errors.New("the lease has been lost")
	}
	changed := item.Counter != s.Counter
	s.Counter = item.Counter
	return changed, nil
}

// Release gives the lease up, unless there is new work: whoever brought that
// saw the lease held, and started nobody else.
func (s *Lease) Release(ctx context.Context, shelf string) (released bool, err error) {
	err = s.release(ctx, shelf, &s.Counter)
	if errors.Is(err, store.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}

// Yield gives the lease up with work outstanding, which the caller or the
// sweep must come back to.
func (s *Lease) Yield(ctx context.Context, shelf string) error {
	s.Value.Due = time.Now()
	return s.release(ctx, shelf, nil)
}

func (s *Lease) release(ctx context.Context, shelf string, counter *int64) error {
	head := *s.Doc
	head.Value.Holder, head.Value.Until, head.Value.Seen = "", time.Time{}, s.Counter
	head.Shelf, head.Expires = shelf, expiry(shelf == "", 24*time.Hour)
	return head.put(ctx, s.ledger, store.Expect{Version: s.Version, Counter: counter})
}
