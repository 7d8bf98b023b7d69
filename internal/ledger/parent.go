package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
	"github.com/belay-aws/belay/internal/store"
)

// Book reads a parent's book.
func (l *Ledger) Book(ctx context.Context, parent link.Parent) (*Doc[plan.Book], error) {
	return Get[plan.Book](ctx, l, store.Key{Partition: "book/" + parent.Key(), Sort: "book"})
}

// SaveBook writes a parent's book if it has changed.
func (l *Ledger) SaveBook(ctx context.Context, book *Doc[plan.Book]) error {
	book.Expires = expiry(book.Value.Empty(), 24*time.Hour)
	return book.Save(ctx, l)
}

// Parents returns every parent that has claims or work, sorted. It may lag.
func (l *Ledger) Parents(ctx context.Context) ([]link.Parent, error) {
	var keys []string
	for _, shelf := range []string{ShelfBusy, ShelfAsleep, ShelfIdle} {
		names, err := l.Shelf(ctx, shelf)
		if err != nil {
			return nil, err
		}
		keys = append(keys, names...)
	}
	slices.Sort(keys)
	var parents []link.Parent
	for _, key := range slices.Compact(keys) {
		parent, err := link.ParseParent(key)
		if err != nil {
			return nil, err
		}
		parents = append(parents, parent)
	}
	return parents, nil
}

// Mail asks a parent's writer to read an owner again. Its Sort is the owner's id.
type Mail = Doc[struct{}]

// Post leaves mail for a parent. Bump the parent afterwards, or it may never look.
func (l *Ledger) Post(ctx context.Context, parent link.Parent, owner string) error {
	return Put(ctx, l, store.Key{Partition: "mail/" + parent.Key(), Sort: owner}, struct{}{})
}

// Mail returns a parent's mail.
func (l *Ledger) Mail(ctx context.Context, parent link.Parent) ([]*Mail, error) {
	return Query[struct{}](ctx, l, "mail/"+parent.Key())
}
