package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/link"
)

// Wish is what an owner's own record says that it wants of one parent.
type Wish struct {
	Stakes []*Stake
	// Kept are claims that the owner gives up without wanting the link removed.
	Kept []link.Claim
	// Loose means that a later step will ask what became of the links given up.
	Loose bool
	// Terms returns the terms on which a claim is given up. It may be nil.
	Terms func(link.Claim) link.Departure
	// KeepHealthy is set by an owner whose claims serve the parent from elsewhere.
	KeepHealthy link.KeepHealthy
	Ticket
}

func (w Wish) terms(c link.Claim) link.Departure {
	if w.Terms == nil {
		return link.Departure{}
	}
	return w.Terms(c)
}

// Identity is what makes two claims of one owner the same claim.
type Identity struct {
	Parent             link.Parent
	Slot, Value, Group string
	Verify, Pause      bool
}

// Identify returns a claim's Identity.
func Identify(c link.Claim) Identity {
	return Identity{c.Parent, c.Slot, c.Value, c.Group, c.Verify, c.Pause}
}

// Sync makes an owner's entry match its wish.
func (b *Book) Sync(owner string, wish Wish) {
	entry := b.Entries[owner]
	if entry == nil {
		entry = &Entry{}
	}
	newStep := wish.Step != 0 && wish.Step != entry.Step
	newRequest := newStep && !wish.Began.Equal(entry.Request)
	before := make(map[Identity]*Stake, len(entry.Stakes))
	for _, s := range entry.Stakes {
		before[Identify(s.Claim)] = s
	}
	wish.Stakes, entry.Refused = b.fit(wish.Stakes, before)
	wanted := make(map[Identity]bool, len(wish.Stakes))
	for _, s := range wish.Stakes {
		id := Identify(s.Claim)
		wanted[id] = true
		s.shed()
		b.admit(s, before[id], newStep)
		if old := before[id]; old != nil && !newRequest {
			s.Before = old.Before
		}
	}
	kept := make(map[Identity]bool, len(wish.Kept))
	for _, c := range wish.Kept {
		kept[Identify(c)] = true
	}
	var leaving []*Stake
	for _, s := range slices.Concat(entry.Leaving, entry.Stakes) {
		switch id := Identify(s.Claim); {
		case wanted[id] || s.Verify:
		case kept[id] || s.Status.Lingers && wish.terms(s.Claim).Cause == link.Kept:
			b.disown(s.Link)
		default:
			if before[id] == s || newStep {
				s.Asked, s.Carried, s.Status = false, false, Status{}
				b.tryAfresh(s.Slot)
			}
			s.leaveOn(wish.terms(s.Claim))
			leaving = append(leaving, s)
		}
	}
	entry.Stakes, entry.Leaving, entry.KeepHealthy = wish.Stakes, leaving, wish.KeepHealthy
	entry.take(wish.Ticket)
	entry.Loose = wish.Loose && len(leaving) > 0
	if b.Entries == nil {
		b.Entries = map[string]*Entry{}
	}
	b.Entries[owner] = entry
	b.tidy(owner)
}

// take gives the entry a ticket. What has been learnt about the same step is kept.
func (e *Entry) take(ticket Ticket) {
	if ticket.Step == e.Step {
		ticket.Lost = max(ticket.Lost, e.Lost)
	} else {
		e.FirstRead, e.FollowsChange = time.Time{}, false
	}
	if ticket.Making {
		e.Request = ticket.Began
	}
	if !slices.ContainsFunc(e.Stakes, func(s *Stake) bool { return s.Carried || s.Before != "" }) {
		e.Request = time.Time{}
	}
	e.Ticket = ticket
}

// shed drops what only the owner needs of a claim, which would fill the book.
func (s *Stake) shed() {
	s.Revision = ""
	if s.Named != nil {
		s.Named = &link.Name{}
	}
}

// leaveOn gives a stake that has been given up the owner's present terms.
func (s *Stake) leaveOn(departure link.Departure) {
	s.Cause, s.KeepHealthy, s.HealthyBefore = departure.Cause, departure.KeepHealthy, departure.HealthyBefore
	s.Vital = departure.Vital
}

// fit turns new stakes away if the book has no room for them all.
func (b *Book) fit(stakes []*Stake, before map[Identity]*Stake) (fitted []*Stake, refused []string) {
	isNew := func(s *Stake) bool { return s.Asked && before[Identify(s.Claim)] == nil }
	if !slices.ContainsFunc(stakes, isNew) {
		return stakes, nil
	}
	total := len(stakes) - len(before)
	for _, entry := range b.Entries {
		total += len(entry.Stakes)
	}
	for _, s := range stakes {
		if total <= MaxStakes || !isNew(s) {
			fitted = append(fitted, s)
		} else if !slices.Contains(refused, s.Group) {
			refused = append(refused, s.Group)
		}
	}
	return fitted, refused
}

// admit gives a stake its place in the order, and its status so far.
func (b *Book) admit(s, old *Stake, newStep bool) {
	if old != nil {
		s.First, s.Last = old.First, old.Last
		if !newStep && (s.Asked || s.Carried) {
			s.Status = old.Status
		}
	}
	if old != nil && (!s.Asked || !newStep) {
		return
	}
	b.tryAfresh(s.Slot)
	if s.Value != "" { // only an exclusive slot has turns to take
		b.Turns++
		s.First, s.Last = cmp.Or(s.First, b.Turns), b.Turns
	}
}

// tryAfresh keeps an earlier request's failure from deciding a new one.
func (b *Book) tryAfresh(slot string) {
	if r := b.Records[slot]; r != nil {
		r.clearProblem()
		r.Doubted = time.Time{}
	}
}

// disown makes a link someone else's, so that Belay leaves it for good.
func (b *Book) disown(l link.Link) {
	if r := b.Records[l.Slot]; r != nil && r.Op == Attach && r.Value == l.Value {
		r.Ours, r.Was, r.Prior = false, "", ""
	}
}

// tidy drops what an owner that is not waiting has no more use for.
func (b *Book) tidy(owner string) {
	entry := b.Entries[owner]
	if entry.Step != 0 {
		return
	}
	entry.Leaving = slices.DeleteFunc(entry.Leaving, func(s *Stake) bool {
		return s.Status.Passed && (!entry.Loose || len(s.Status.Warnings) == 0)
	})
	if len(entry.Stakes)+len(entry.Leaving) == 0 && entry.KeepHealthy == "" {
		delete(b.Entries, owner)
	}
}

// Removes reports whether releasing an owner's claims on these links would detach one.
func (b *Book) Removes(owner string, dropped []link.Link) bool {
	return b.RemovesFor(link.Released, owner, dropped)
}

// RemovesFor is Removes for claims that are given up for any cause.
func (b *Book) RemovesFor(cause link.Cause, owner string, dropped []link.Link) bool {
	shared := map[string]bool{}
	for other, entry := range b.Entries {
		for _, s := range entry.Stakes {
			if other != owner && !s.Verify {
				shared[s.Slot] = true
			}
		}
	}
	return slices.ContainsFunc(dropped, func(l link.Link) bool {
		r := b.Records[l.Slot]
		return r != nil && (r.Ours || cause.DrainsFound()) && !shared[l.Slot]
	})
}
