package sim

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/belay-aws/belay/internal/store"
)

const maxItemBytes = 400 << 10

// Table is the ledger's table: store.Memory with DynamoDB's latency, limits,
// lagging index, expiry and bill. Calls from outside a function are free, and
// take no time.
type Table struct {
	w      *World
	mu     sync.Mutex
	memory store.Memory
	sizes  map[store.Key]int // kept only while metering
	// moves are the changes that the index has yet to show, oldest first.
	moves   []move
	shelves map[string]map[store.Key]bool
}

type move struct {
	at       time.Time
	key      store.Key
	from, to string
}

func newTable(w *World) *Table {
	return &Table{w: w, sizes: map[store.Key]int{}, shelves: map[string]map[store.Key]bool{}}
}

// Items returns every item, in key order.
func (t *Table) Items() []store.Item {
	return t.memory.Items(func(i store.Item) bool { return !t.expired(i) })
}

// Load stores items as they are, such as those that Items gave in another world.
func (t *Table) Load(items []store.Item) {
	ctx := context.Background()
	for _, item := range items {
		for range item.Counter {
			_, _ = t.Bump(ctx, item.Key, item.Shelf) // it cannot fail outside a function
		}
		if err := t.Put(ctx, item, store.Expect{Any: true}); err != nil {
			t.w.complain("loading %v: %v", item.Key, err)
		}
	}
}

func (t *Table) call(ctx context.Context, c Call, do func() error) error {
	c.Service, c.Region = DynamoDB, t.w.Region
	return t.w.call(ctx, c, t.w.latency.DynamoDB, func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		return do()
	})
}

func (t *Table) expired(item store.Item) bool {
	return !item.Expires.IsZero() && time.Since(item.Expires) > t.w.options.ExpiryLag
}

// read returns an item, having deleted it if its time to live is over.
func (t *Table) read(key store.Key) store.Item {
	ctx := context.Background()
	item, _ := t.memory.Get(ctx, key) // Memory fails only on a conflict
	if !t.expired(item) {
		return item
	}
	_ = t.memory.Delete(ctx, key, item.Version)
	delete(t.sizes, key)
	t.shelve(key, item.Shelf, "")
	return store.Item{Key: key}
}

func (t *Table) shelve(key store.Key, from, to string) {
	if from != to {
		t.moves = append(t.moves, move{time.Now(), key, from, to})
	}
}

// Get implements store.Store.
func (t *Table) Get(ctx context.Context, key store.Key) (item store.Item, err error) {
	err = t.call(ctx, Call{Action: "GetItem", Input: key}, func() error {
		item = t.read(key)
		t.billRead(ctx, t.sizes[key], 1)
		return validate(key)
	})
	return unless(err, item)
}

// Query implements store.Store.
func (t *Table) Query(ctx context.Context, partition string) (items []store.Item, err error) {
	err = t.call(ctx, Call{Action: "Query", Input: partition}, func() (err error) {
		items, err = t.memory.Query(ctx, partition)
		items = slices.DeleteFunc(items, t.expired)
		size := 0
		for _, item := range items {
			size += t.sizes[item.Key]
		}
		t.billRead(ctx, size, 1)
		return err
	})
	return unless(err, items)
}

// List implements store.Store. It lags by Options.IndexLag.
func (t *Table) List(ctx context.Context, shelf string) (keys []store.Key, err error) {
	err = t.call(ctx, Call{Action: "Query", Index: true, Input: shelf}, func() error {
		for key := range t.shelves[shelf] {
			t.read(key)
		}
		t.catchUp()
		keys = slices.SortedFunc(maps.Keys(t.shelves[shelf]), func(a, b store.Key) int {
			return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Sort, b.Sort))
		})
		size := 0
		for _, key := range keys {
			size += itemSize(store.Item{Key: key, Shelf: shelf})
		}
		t.billRead(ctx, size, 0.5)
		return nil
	})
	return unless(err, keys)
}

func (t *Table) catchUp() {
	for len(t.moves) > 0 && time.Since(t.moves[0].at) >= t.w.options.IndexLag {
		m := t.moves[0]
		t.moves = t.moves[1:]
		delete(t.shelves[m.from], m.key)
		if m.to == "" {
			continue
		}
		if t.shelves[m.to] == nil {
			t.shelves[m.to] = map[store.Key]bool{}
		}
		t.shelves[m.to][m.key] = true
	}
}

// Put implements store.Store.
func (t *Table) Put(ctx context.Context, item store.Item, expect store.Expect) error {
	item.Data = slices.Clone(item.Data)
	item.Expires = item.Expires.Truncate(time.Second)
	return t.write(ctx, Call{Action: "UpdateItem", Input: item}, item.Key, func() error {
		// Packing is slow, and cannot double a size.
		if len(item.Data) > maxItemBytes/2 && itemSize(item) > maxItemBytes {
			return APIError(http.StatusBadRequest, "ValidationException", "Item size to update has exceeded the maximum allowed size")
		}
		return t.memory.Put(ctx, item, expect)
	})
}

// Bump implements store.Store.
func (t *Table) Bump(ctx context.Context, key store.Key, shelf string) (item store.Item, err error) {
	err = t.write(ctx, Call{Action: "UpdateItem", Input: key}, key, func() (err error) {
		item, err = t.memory.Bump(ctx, key, shelf)
		return err
	})
	return unless(err, item)
}

// Delete implements store.Store.
func (t *Table) Delete(ctx context.Context, key store.Key, version string) error {
	return t.write(ctx, Call{Action: "DeleteItem", Input: key}, key, func() error {
		return t.memory.Delete(ctx, key, version)
	})
}

func (t *Table) write(ctx context.Context, c Call, key store.Key, do func() error) error {
	c.Write = true
	return t.call(ctx, c, func() error {
		if err := validate(key); err != nil {
			return err
		}
		before := t.read(key)
		err := do()
		if err == nil || errors.Is(err, store.ErrConflict) { // a failed condition is billed too
			after, _ := t.memory.Get(ctx, key)
			t.shelve(key, before.Shelf, after.Shelf)
			t.billWrite(ctx, before, after)
		}
		return err
	})
}

func validate(key store.Key) error {
	const maxPartition, maxSort = 2048, 1024
	if key.Partition == "" || key.Sort == "" || len(key.Partition) > maxPartition || len(key.Sort) > maxSort {
		return APIError(http.StatusBadRequest, "ValidationException", "A key attribute is empty or too long")
	}
	return nil
}

func (t *Table) billRead(ctx context.Context, size int, rate float64) {
	if t.w.options.Meter && Caller(ctx) != "" {
		t.w.spend(func(u *Usage) { u.ReadUnits += rate * units(size, 4<<10) })
	}
}

// billWrite charges for the larger of the item's two sizes, and once for each
// index entry that comes or goes.
func (t *Table) billWrite(ctx context.Context, before, after store.Item) {
	if !t.w.options.Meter {
		return
	}
	size := t.sizes[before.Key]
	switch {
	case after.Version == "" && after.Counter == 0:
		delete(t.sizes, after.Key)
	case after.Version != before.Version || size == 0:
		t.sizes[after.Key] = itemSize(after)
	}
	cost := units(max(size, t.sizes[after.Key]), 1<<10)
	for _, shelf := range []string{before.Shelf, after.Shelf} {
		if shelf != "" && before.Shelf != after.Shelf {
			cost++
		}
	}
	if Caller(ctx) != "" {
		t.w.spend(func(u *Usage) { u.WriteUnits += cost })
	}
}

func units(size, per int) float64 { return max(1, math.Ceil(float64(size)/float64(per))) }

// itemSize counts attribute names and values, as DynamoDB does.
func itemSize(item store.Item) int {
	const numberBytes = 6
	size := len("pk") + len(item.Partition) + len("sk") + len(item.Sort) + len("shelf") + len(item.Shelf)
	if item.Version != "" {
		size += len("version") + len(item.Version) + len("data") + len(store.Pack(item.Data)) +
			len("format") + len("counter") + len("expires") + 3*numberBytes
	}
	return size
}

// unless hides a result whose call failed, even if the call took effect.
func unless[T any](err error, result T) (T, error) {
	if err != nil {
		return *new(T), err
	}
	return result, nil
}
