// Package store is the narrow table under the ledger: DynamoDB, and an
// in-memory twin that passes the same contract test.
package store

import (
	"context"
	"errors"
	"time"
)

// ErrConflict means that a conditional write found the item changed.
var ErrConflict = errors.New("the ledger item has changed")

// Key names an item. Neither part is empty.
type Key struct{ Partition, Sort string }

// Item is one row. The zero Item, apart from its Key, stands for an absent one.
type Item struct {
	Key
	Format  int       // the version of Data's layout
	Version string    // a token that is new with each Put
	Counter int64     // raised by Bump; Put leaves it alone
	Shelf   string    // if set, List finds the item under this name
	Expires time.Time // if set, the item may vanish at any time after it
	Data    []byte
}

// Expect is a write's condition. The zero Expect asks that the item has never
// been Put.
type Expect struct {
	Any     bool   // write whatever is there
	Version string // the stored Version
	Counter *int64 // if set, the stored Counter
}

// Store is a table. Every read but List is strongly consistent.
type Store interface {
	// Get reads one item. (dynamodb:GetItem)
	Get(ctx context.Context, key Key) (Item, error)
	// Query reads a partition in Sort order. (dynamodb:Query)
	Query(ctx context.Context, partition string) ([]Item, error)
	// List returns the keys on a shelf, sorted. It may lag. (dynamodb:Query on the index)
	List(ctx context.Context, shelf string) ([]Key, error)
	// Put writes an item or returns ErrConflict. Repeating a Put that took
	// effect succeeds, so a lost reply is harmless. (dynamodb:UpdateItem)
	Put(ctx context.Context, item Item, expect Expect) error
	// Bump raises an item's Counter, creating the item if need be, puts it on
	// a shelf, clears Expires and returns the result. (dynamodb:UpdateItem)
	Bump(ctx context.Context, key Key, shelf string) (Item, error)
	// Delete removes an item if it still has that Version, and otherwise does
	// nothing. (dynamodb:DeleteItem)
	Delete(ctx context.Context, key Key, version string) error
}
