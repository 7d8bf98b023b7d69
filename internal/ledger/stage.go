package ledger

import (
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// A request goes through its stages one by one, and then commits.

// enter begins the first stage from the given one that has claims, or commits.
func (o *Owner) enter(stage int, now time.Time) {
	r := o.Request
	r.Tallies, r.Rereading = nil, nil
	for r.Stage = stage; r.Making(); r.Stage++ {
		if r.Takeover > 0 && r.Stage >= r.Takeover && len(r.Failures)+len(r.Postponed) > 0 {
			r.skipTakeover()
		}
		var unbound []link.Claim
		r.Stages[r.Stage], unbound = bind(r.Stages[r.Stage], r.Data)
		switch reason := "an earlier step did not work: " + link.Summarize(r.Warnings, "; "); {
		case len(unbound) == 0:
		case o.converges():
			o.giveUpOn(unbound, reason, now)
		default:
			o.fail(reason, now)
			return
		}
		if claims := r.Stages[r.Stage]; len(claims) > 0 {
			o.supersede(claims)
			r.forgetPasses()
			o.allowTime(now)
			o.step(parentsOf(claims), now)
			return
		}
	}
	o.commit(now)
}

// supersede drops the claims that a stage's take the place of: those of earlier
// stages on the same slot, and held ones that want the very opposite, since a
// member cannot be both paused and serving.
func (o *Owner) supersede(claims []link.Claim) {
	type place struct {
		parent      link.Parent
		slot, group string
	}
	next, serving := map[place]link.Claim{}, map[place]bool{}
	for _, c := range claims {
		if c.Until == 0 {
			next[place{c.Parent, c.Slot, c.Group}] = c
		}
		if c.Until == 0 && !c.Pause {
			serving[place{parent: c.Parent, slot: c.Slot}] = true
		}
	}
	r := o.Request
	for stage := range r.Stage {
		r.Stages[stage] = slices.DeleteFunc(r.Stages[stage], func(c link.Claim) bool {
			successor, found := next[place{c.Parent, c.Slot, c.Group}]
			return found && c.Until == 0 && c.Verify == successor.Verify
		})
	}
	o.Held = slices.DeleteFunc(slices.Clone(o.Held), func(c link.Claim) bool {
		successor, found := next[place{c.Parent, c.Slot, c.Group}]
		// An instance that is back in service has no use for another rule's pause either.
		if found && successor.Pause != c.Pause || c.Pause && serving[place{parent: c.Parent, slot: c.Slot}] {
			o.Loose = appendNew(o.Loose, c.Parent)
			return true
		}
		return false
	})
}

// bind fills the placeholders in a stage. It drops the claims that it cannot
// fill, and returns those of them that the request needed.
func bind(claims []link.Claim, outputs map[string]string) (bound, needed []link.Claim) {
	fill := func(field *string) bool {
		name, ok := strings.CutPrefix(*field, "${")
		if ok {
			*field = outputs[strings.TrimSuffix(name, "}")]
		}
		return !ok || *field != ""
	}
	for _, c := range claims {
		if c.OnlyIf != "" && outputs[string(c.OnlyIf)] == "" {
			continue
		}
		c.OnlyIf = "" // Once it is held, a later request may repeat it without the condition.
		if fill(&c.Parent.ID) && fill(&c.Value) {
			bound = append(bound, c)
		} else if !c.Optional && !c.Lenient {
			needed = append(needed, c)
		}
	}
	return bound, needed
}

func (o *Owner) step(pending []link.Parent, now time.Time) {
	o.Step++
	o.Pending, o.Lingering, o.Entered = slices.Clone(pending), nil, time.Time{}
	if o.Request != nil && len(pending) > 0 {
		o.Entered = now
	}
}

// commit is the one write after which old links may go: the request can no
// longer fail on its new ones.
func (o *Owner) commit(now time.Time) {
	r := o.Request
	var next []link.Claim
	for _, c := range slices.Concat(r.Stages...) {
		if c.Until == 0 {
			next = append(next, c)
		} else if !c.Verify {
			o.Loose = appendNew(o.Loose, c.Parent)
		}
	}
	next = append(next, o.retained(next)...)
	r.noteKept(o.giveUp(next))
	o.Departures = r.Departures
	o.Loose = appendNew(o.Loose, servedBalancers(slices.Concat(o.Held, next))...)
	if r.Revert {
		r.Earlier, r.EarlierFollow, r.EarlierBasis = o.Held, o.Follow, o.Basis
	}
	o.Held, o.Follow, o.Basis = next, r.Follow, r.Basis
	r.Stages, r.Stage, r.Healthy = nil, 0, nil
	o.settleFailing(now)
	o.step(o.Loose, now)
	switch {
	case len(o.Pending) == 0:
		o.released(now)
	case len(next) == 0 && slices.Contains(r.Keep, ""):
		o.finish(now) // nothing is removed, so there is nothing to wait for
	}
}

// giveUp loosens the held claims that next leaves out, and returns the slots of
// those whose links stay. One that turns into a verify claim stays too, or the
// answer would follow the removal of the link that it had verified.
func (o *Owner) giveUp(next []link.Claim) (kept []string) {
	stays := make(map[plan.Identity]bool, len(next))
	for _, c := range next {
		stays[plan.Identify(c)] = true
	}
	verified := map[plan.Identity]bool{} // temporary claims included
	for _, c := range slices.Concat(o.Request.Stages...) {
		verified[plan.Identify(c)] = c.Verify
	}
	o.Kept = slices.DeleteFunc(o.Kept, func(c link.Claim) bool { return stays[plan.Identify(c)] })
	o.Dropped = nil
	for _, c := range o.Held {
		id := plan.Identify(c)
		if stays[id] {
			continue
		}
		if !o.converges() && len(o.Request.Departures) > 0 && c.Cause != link.RolledBack {
			o.Dropped = append(o.Dropped, c.Slot)
		}
		o.Loose = appendNew(o.Loose, c.Parent)
		if id.Verify = true; !c.Verify && !c.Pause && (verified[id] || slices.Contains(o.Request.Keep, c.Group)) {
			o.Kept, kept = append(o.Kept, c), append(kept, c.Slot)
		}
	}
	return kept
}

func (r *Request) noteKept(slots []string) {
	if len(slots) > 0 {
		r.Warnings = append(r.Warnings, "left in place, and no longer Belay's: "+link.Summarize(slots, ", "))
	}
}
