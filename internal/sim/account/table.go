package account

import (
	"reflect"
	"slices"
	"time"
)

// table keeps every version of its rows, so that a read can show the past.
// Stored values never change: an edit stores a copy.
type table[T any] struct {
	rows map[string][]version[T]
	ids  []string // sorted
}

type version[T any] struct {
	at    time.Time
	value *T // nil when absent
}

func (t *table[T]) set(id string, at time.Time, value *T) {
	versions, known := t.rows[id]
	if !known {
		if t.rows == nil {
			t.rows = map[string][]version[T]{}
		}
		i, _ := slices.BinarySearch(t.ids, id)
		t.ids = slices.Insert(t.ids, i, id)
	} else if last := versions[len(versions)-1]; !at.After(last.at) {
		at, versions = last.at, versions[:len(versions)-1]
	}
	t.rows[id] = append(versions, version[T]{at, value})
}

// put is set for imports, which mostly repeat what is there.
func (t *table[T]) put(id string, at time.Time, value *T) {
	if !reflect.DeepEqual(t.get(id), value) {
		t.set(id, at, value)
	}
}

// edit stores a changed copy of a row, if it exists. The copy is shallow.
func (t *table[T]) edit(id string, at time.Time, change func(*T)) {
	if old := t.get(id); old != nil {
		next := *old
		change(&next)
		t.set(id, at, &next)
	}
}

func (t *table[T]) get(id string) *T {
	if versions := t.rows[id]; len(versions) > 0 {
		return versions[len(versions)-1].value
	}
	return nil
}

func (t *table[T]) version(id string, when time.Time) version[T] {
	for _, v := range slices.Backward(t.rows[id]) {
		if !v.at.After(when) {
			return v
		}
	}
	return version[T]{}
}

func (t *table[T]) at(id string, when time.Time) *T { return t.version(id, when).value }

// all visits the present rows in order of id.
func (t *table[T]) all(yield func(string, *T) bool) {
	for _, id := range t.ids {
		if value := t.get(id); value != nil && !yield(id, value) {
			return
		}
	}
}

func mapped[T, U any](in []T, f func(T) U) []U {
	var out []U
	for _, v := range in {
		out = append(out, f(v))
	}
	return out
}

// without and with return a new slice, since the old one belongs to a version.
func without[T any](in []T, drop func(T) bool) []T { return slices.DeleteFunc(slices.Clone(in), drop) }

func with[T any](in []T, more ...T) []T { return slices.Concat(in, more) }
