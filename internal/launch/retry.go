package launch

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// failing returns the instances whose launch has failed, and that have no request.
func (f Fleet) failing(ctx context.Context) ([]*ledger.Owner, error) {
	ids, err := f.Ledger.Shelf(ctx, ledger.ShelfRetry)
	if err != nil {
		return nil, err
	}
	return cloud.Gather(ids, func(id string) (*ledger.Owner, error) { return f.Ledger.Owner(ctx, id) })
}

func instanceOf(o *ledger.Owner) string { return strings.TrimPrefix(o.ID, link.InstanceOwner("")) }

// retry has each failed launch looked at whose time has come.
func (f Fleet) retry(ctx context.Context) error {
	owners, err := f.failing(ctx)
	if err != nil {
		return err
	}
	return cloud.Each(owners, func(o *ledger.Owner) error {
		if !o.RetryDue(time.Now()) {
			return nil
		}
		return f.post(ctx, hint{Instance: instanceOf(o)})
	})
}

// frees reports whether an instance is about to give up something that only one can have.
func (d desire) frees(o *ledger.Owner) bool {
	if o.Notes[stampNote] == d.stamp() {
		return false
	}
	keepsAll := map[string]bool{}
	for _, rule := range d.rules {
		_, lost := d.compareLinks(o, rule)
		keepsAll[rule.ID] = d.serving() && !lost
	}
	return slices.ContainsFunc(o.Held, func(c link.Claim) bool { return c.Value != "" && !c.Verify && !keepsAll[c.Group] })
}

// passOn tells the failed launches that wait for a volume, interface, address or
// route that an instance has given one up, and reports whether there were any.
func (r *reader) passOn(ctx context.Context) (told bool, err error) {
	competing := slices.DeleteFunc(versions(r.rules), func(rule *Rule) bool { return !rule.competes() })
	if len(competing) == 0 {
		return false, nil
	}
	owners, err := r.failing(ctx)
	if err != nil {
		return false, err
	}
	waiting := slices.DeleteFunc(owners, func(o *ledger.Owner) bool {
		return !slices.ContainsFunc(competing, func(rule *Rule) bool { return o.Failing[rule.ID].Reason != "" })
	})
	return len(waiting) > 0, cloud.Each(waiting, func(o *ledger.Owner) error { return r.post(ctx, hint{Instance: instanceOf(o), Freed: true}) })
}

// FindAgain moves the rules from load balancers that are gone to those that have
// been made again under their names. Their instances follow, as after any change.
func (f Fleet) FindAgain(ctx context.Context, gone map[link.Parent]*plan.Book) error {
	docs, err := ledger.Query[Rule](ctx, f.Ledger, rulesPartition)
	if err != nil {
		return err
	}
	return cloud.Each(docs, func(doc *ledger.Doc[Rule]) error {
		moved := false
		for _, version := range versions([]*Rule{&doc.Value}) {
			for i, c := range version.Stages[Serve] {
				if gone[c.Parent] == nil || c.Named == nil {
					continue
				}
				successor, err := f.Successor(ctx, c.Parent, *c.Named)
				if err != nil {
					return err
				}
				if successor != c.Parent {
					version.Stages[Serve][i].Parent = successor
					version.Refound++
					moved = true
				}
			}
		}
		if !moved {
			return nil
		}
		if err := doc.Save(ctx, f.Ledger); err != nil {
			return err
		}
		if err := f.post(ctx, hint{Rule: doc.Sort}); err != nil {
			return err
		}
		return f.drain(ctx)
	})
}
