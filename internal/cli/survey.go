package cli

import (
	"context"
	"slices"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// freshParents is how many parents a look at all of them reads from AWS without
// --live. More would empty the rate limit that the provider needs.
const freshParents = 30

// survey is one look at the ledger's parents, each read at most once.
type survey struct {
	*session
	// stored goes by what the provider last saw, and makes no call but to the ledger.
	stored bool
	// live reads every parent from AWS, and spared are those that are otherwise not.
	live   bool
	spared map[link.Parent]bool
	books  memo[link.Parent, reading]
}

// reading is a parent's book, and why AWS could not bring it up to date.
type reading struct {
	*plan.Book
	unread string
	stored bool
}

func (s *survey) book(ctx context.Context, parent link.Parent) (reading, error) {
	return s.books.get(parent, func() (r reading, err error) {
		if !s.stored && !s.spared[parent] {
			r.Book, err = patiently(ctx, func() (*plan.Book, error) {
				book, _, err := s.Engine.Inspect(ctx, parent)
				return book, err
			})
			if err == nil {
				return r, nil
			}
			r.unread = cloud.Cause(err)
		}
		doc, err := s.ledger.Book(ctx, parent)
		if err != nil {
			return r, err
		}
		r.Book, r.stored = &doc.Value, true
		return r, nil
	})
}

// parents reads parents. If keep is set, it chooses the links.
func (s *survey) parents(ctx context.Context, parents []link.Parent, keep func(link.Parent, linkView) bool) ([]parentView, error) {
	views, err := cloud.Gather(parents, func(parent link.Parent) (parentView, error) {
		book, err := s.book(ctx, parent)
		if err != nil {
			return parentView{}, err
		}
		view := parentView{
			Name: s.parentName(parent), Kind: parent.Kind, Region: parent.Region, ID: s.Engine.ResourceID(parent),
			Stored: book.stored, Unread: book.unread, Links: links(book.Book), Others: book.Others, parent: parent,
		}
		if keep != nil {
			view.Links, view.Others = slices.DeleteFunc(view.Links, func(l linkView) bool { return !keep(parent, l) }), nil
		}
		return view, nil
	})
	return slices.DeleteFunc(views, func(v parentView) bool { return len(v.Links) == 0 }), err
}

// everything reads every parent in the ledger. The urgent ones are the first to be read afresh.
func (s *survey) everything(ctx context.Context, urgent ...link.Parent) ([]parentView, error) {
	parents, err := s.ledger.Parents(ctx)
	if err != nil {
		return nil, err
	}
	s.spared = map[link.Parent]bool{}
	fresh := map[link.Parent]bool{}
	for _, parent := range slices.Concat(urgent, parents) {
		if s.live || fresh[parent] || len(fresh) < freshParents {
			fresh[parent] = true
		} else {
			s.spared[parent] = true
		}
	}
	return s.parents(ctx, parents, nil)
}
