package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// Memory is a Store for tests. The zero Memory is empty and ready.
type Memory struct {
	mu    sync.Mutex
	items map[string]map[string]Item
}

func (m *Memory) get(key Key) Item {
	item := m.items[key.Partition][key.Sort]
	item.Key = key
	return item
}

func (m *Memory) set(item Item) {
	if m.items == nil {
		m.items = map[string]map[string]Item{}
	}
	if m.items[item.Partition] == nil {
		m.items[item.Partition] = map[string]Item{}
	}
	m.items[item.Partition][item.Sort] = item
}

// Get implements Store.
func (m *Memory) Get(_ context.Context, key Key) (Item, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.get(key), nil
}

// Query implements Store.
func (m *Memory) Query(_ context.Context, partition string) ([]Item, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.items[partition]), byKey), nil
}

// List implements Store.
func (m *Memory) List(_ context.Context, shelf string) ([]Key, error) {
	var keys []Key
	for _, item := range m.Items(func(i Item) bool { return i.Shelf == shelf }) {
		keys = append(keys, item.Key)
	}
	return keys, nil
}

// Put implements Store.
func (m *Memory) Put(_ context.Context, item Item, expect Expect) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.get(item.Key)
	met := old.Version == expect.Version && (expect.Counter == nil || *expect.Counter == old.Counter)
	switch {
	case !expect.Any && old.Version == item.Version:
		return nil
	case !expect.Any && !met:
		return ErrConflict
	}
	item.Counter = old.Counter
	m.set(item)
	return nil
}

// Bump implements Store.
func (m *Memory) Bump(_ context.Context, key Key, shelf string) (Item, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	item := m.get(key)
	item.Counter, item.Shelf, item.Expires = item.Counter+1, shelf, time.Time{}
	m.set(item)
	return item, nil
}

// Delete implements Store.
func (m *Memory) Delete(_ context.Context, key Key, version string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.get(key).Version == version {
		delete(m.items[key.Partition], key.Sort)
	}
	return nil
}

// Items returns the items that keep accepts, in key order.
func (m *Memory) Items(keep func(Item) bool) []Item {
	m.mu.Lock()
	defer m.mu.Unlock()
	var items []Item
	for _, partition := range m.items {
		for _, item := range partition {
			if keep(item) {
				items = append(items, item)
			}
		}
	}
	slices.SortFunc(items, byKey)
	return items
}

func byKey(a, b Item) int { return compareKeys(a.Key, b.Key) }

func compareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Sort, b.Sort))
}
