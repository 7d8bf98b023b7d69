package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/creation"
	"github.com/belay-aws/belay/internal/device"
	"github.com/belay-aws/belay/internal/launch"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// screenful is how many of one parent's links are listed without --all.
const screenful = 20

// survey is one look at the ledger's parents, each read at most once.
type survey struct {
	*session
	// stored goes by what the provider last saw, and makes no call but to the ledger.
	stored bool
	books  memo[link.Parent, reading]
}

// reading is a parent's book, and why AWS could not bring it up to date.
type reading struct {
	*plan.Book
	unread string
}

func (s *survey) book(ctx context.Context, parent link.Parent) (reading, error) {
	return s.books.get(parent, func() (r reading, err error) {
		if !s.stored {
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
		r.Book = &doc.Value
		return r, nil
	})
}

// parentView and the views below are built field by field, so that no secret in
// the ledger, such as a response URL, can reach the output.
type parentView struct {
	Name, Kind, Region, ID string
	// Unread is why the states are the ones last stored.
	Unread string     `json:",omitempty"`
	Links  []linkView `json:",omitempty"`
	// Others are members that no claim names.
	Others []string `json:",omitempty"`

	parent link.Parent
}

type linkView struct {
	Member string
	Value  string `json:",omitempty"`
	State  string
	// Origin is added if Belay made the link, and found if it was there before.
	Origin    string      `json:",omitempty"`
	Reason    string      `json:",omitempty"`
	Drift     string      `json:",omitempty"`
	LastError string      `json:",omitempty"`
	Claims    []claimView `json:",omitempty"`
}

type claimView struct {
	Owner   string
	Rule    string `json:",omitempty"`
	Verify  bool   `json:",omitempty"`
	Leaving bool   `json:",omitempty"`
}

// holder is the resource that a claim comes from.
func (c claimView) holder() string { return cmp.Or(c.Rule, c.Owner) }

// parents reads parents. If keep is set, it chooses the links.
func (s *survey) parents(ctx context.Context, parents []link.Parent, keep func(link.Parent, linkView) bool) ([]parentView, error) {
	views, err := cloud.Gather(parents, func(parent link.Parent) (parentView, error) {
		book, err := s.book(ctx, parent)
		if err != nil {
			return parentView{}, err
		}
		view := parentView{
			Name: s.parentName(parent), Kind: parent.Kind, Region: parent.Region, ID: s.Engine.ResourceID(parent),
			Unread: book.unread, Links: links(book.Book), Others: book.Others, parent: parent,
		}
		if keep != nil {
			view.Links, view.Others = slices.DeleteFunc(view.Links, func(l linkView) bool { return !keep(parent, l) }), nil
		}
		return view, nil
	})
	return slices.DeleteFunc(views, func(v parentView) bool { return len(v.Links) == 0 }), err
}

// everything reads every parent in the ledger.
func (s *survey) everything(ctx context.Context) ([]parentView, error) {
	parents, err := s.ledger.Parents(ctx)
	if err != nil {
		return nil, err
	}
	return s.parents(ctx, parents, nil)
}

// links turns a book, which is by owner, into a list by member.
func links(book *plan.Book) []linkView {
	bySlot := make(map[string]*linkView, len(book.Records))
	get := func(slot string) *linkView {
		if bySlot[slot] == nil {
			bySlot[slot] = newLink(slot, cmp.Or(book.Records[slot], &plan.Record{}))
		}
		return bySlot[slot]
	}
	for _, owner := range book.Owners() {
		entry := book.Entries[owner]
		for i, stake := range slices.Concat(entry.Stakes, entry.Leaving) {
			l := get(stake.Slot)
			l.Value = cmp.Or(l.Value, stake.Value)
			l.Claims = append(l.Claims, claimView{Owner: owner, Rule: stake.Group, Verify: stake.Verify, Leaving: i >= len(entry.Stakes)})
		}
	}
	for slot, record := range book.Records {
		if record.Owes() || record.Left {
			get(slot)
		}
	}
	views := make([]linkView, 0, len(bySlot))
	for _, slot := range slices.Sorted(maps.Keys(bySlot)) {
		views = append(views, *bySlot[slot])
	}
	return views
}

func newLink(slot string, r *plan.Record) *linkView {
	l := &linkView{Member: slot, Value: r.Value, State: stateName(r.State), Reason: r.Reason, Drift: r.Drifted}
	switch {
	case r.Left:
		l.Origin, l.Reason = "left", sentence(r.Reason, r.Why)
	case r.Ours:
		l.Origin = "added"
	case r.State.Present():
		l.Origin = "found"
	}
	if r.Problem != nil {
		l.LastError = r.Problem.Reason
	}
	return l
}

func stateName(state link.State) string { return cmp.Or(string(state), "absent") }

// condition is the link's state, unless it has drifted.
func (l linkView) condition() string {
	if l.Drift != "" {
		return "drifted"
	}
	return l.State
}

func (l linkView) fine() bool { return l.condition() == string(link.Working) }

// memberName words a link's two halves.
func memberName(parent link.Parent, slot, value string) string {
	switch {
	case launch.IsRule(parent):
		return "the rule"
	case slot == creation.Slot:
		return "its existence"
	case slot == device.Slot && value != "":
		return value
	}
	return shortID(slot) + prefixed(" -> ", value)
}

func (l linkView) holders() string {
	var names []string
	for _, c := range l.Claims {
		name := ownerName(c.holder())
		switch {
		case c.Leaving:
			name += " (letting go)"
		case c.Verify:
			name += " (verifies)"
		}
		names = append(names, name)
	}
	return link.Summarize(names, ", ")
}

// tally words how many items there are of each sort, in order of appearance.
func tally[T any](items []T, sort func(T) string) string {
	counts := map[string]int{}
	var order []string
	for _, item := range items {
		word := sort(item)
		if counts[word]++; counts[word] == 1 {
			order = append(order, word)
		}
	}
	for i, word := range order {
		order[i] = fmt.Sprintf("%d %s", counts[word], word)
	}
	return strings.Join(order, ", ")
}

// listed returns the links to show: all, or a screenful with the troubled ones first.
func (v parentView) listed(all bool) []linkView {
	if all || len(v.Links) <= screenful {
		return v.Links
	}
	troubled := slices.DeleteFunc(slices.Clone(v.Links), linkView.fine)
	return troubled[:min(len(troubled), screenful)]
}

func (v parentView) print(p *printer, all bool) {
	if launch.IsRule(v.parent) && v.Links[0].fine() && v.Unread == "" {
		p.heading("%s: in force", v.Name)
		return
	}
	p.heading("%s: %s", v.Name, tally(v.Links, linkView.condition))
	if v.Unread != "" {
		p.styled(yellow, "  As last seen, since it could not be read: %s", v.Unread)
	}
	var rows [][]string
	for _, l := range v.listed(all) {
		note := sentence(cmp.Or(l.Drift, l.Reason), prefixed("last error: ", l.LastError))
		rows = append(rows, []string{memberName(v.parent, l.Member, l.Value), l.condition(), l.Origin, l.holders(), note})
	}
	p.table("  ", []string{"MEMBER", "STATE", "ORIGIN", "HELD BY", "NOTE"}, rows)
	if hidden := len(v.Links) - len(rows); hidden > 0 {
		p.line("  %s of %s not listed; --all lists them", count(hidden, "link"), link.Summarize(v.holders(), ", "))
	}
	if len(v.Others) > 0 {
		p.line("  Not Belay's: %s", link.Summarize(v.Others, ", "))
	}
}

// holders returns the names of the resources that have claims on the parent.
func (v parentView) holders() (names []string) {
	ids := map[string]bool{}
	for _, l := range v.Links {
		for _, c := range l.Claims {
			ids[c.holder()] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		names = append(names, ownerName(id))
	}
	return names
}
