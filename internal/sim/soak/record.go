package soak

import (
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/cfn"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// record is what the model saw of a history. It is all that the checker knows.
type record struct {
	*stage
	// blind is how long a change can stay hidden from any reader: the lag that
	// AWS's reads may have, and the time from a read to the write it leads to.
	blind time.Duration
	// rested is when all had come to rest, before the stacks were deleted.
	rested, end time.Time
	owners      []owner
	asks        []*ask
	guards      []*sim.Request
	// superseded are the Deletes of failed Creates that have since been sent again.
	superseded []*sim.Request
	journal    []account.Change
	changes    map[account.Link][]account.Change
	setbacks   []setback
	cuts       []cut
}

// owner is the requests for one resource, in order.
type owner []*ask

// ask is a request, and what it wants.
type ask struct {
	*sim.Request
	Resource
	wants []want
	reply sim.Reply
	// answered is when the first reply came, and replaced when a later request succeeded.
	answered, replaced time.Time
	// over is until when this one's wishes may be in force. That is later than
	// replaced if the later request warned that it had put removals off.
	over           time.Time
	earlier, later []*ask
}

// want is a wish that a link hold a value.
type want struct {
	account.Link
	value  string
	server string // the instance that the link is for, if any
}

func (w want) String() string { return fmt.Sprintf("%s = %s", describe(w.Link), w.value) }

func describe(l account.Link) string {
	return fmt.Sprintf("%s %s %s in %s", l.Kind, l.Parent, l.Member, l.Region)
}

func (a *ask) String() string {
	return fmt.Sprintf("%s %s (sent %s)", a.RequestType, a.LogicalResourceID, a.Sent.UTC().Format(time.TimeOnly))
}

func (p *player) record(rested time.Time) *record {
	r := &record{stage: p.stage, blind: p.setting.lagBound() + 5*time.Second, rested: rested, end: time.Now(), changes: map[account.Link][]account.Change{}}
	r.setbacks, r.cuts, r.journal = p.saboteur.noted(), p.saboteur.cuts, p.restated(p.w.Account.Journal())
	for _, c := range r.journal {
		if c.Kind != account.KindAddress {
			r.changes[c.Link] = append(r.changes[c.Link], c)
		}
		if slot, differs := r.byHolder(c); differs && (isPlugged(c.Link) || c.Kind == account.KindAddress) {
			r.changes[slot.Link] = append(r.changes[slot.Link], slot)
		}
	}
	index := map[string]int{}
	for _, request := range p.w.Requests() {
		if request.ResourceType == guardType {
			r.guards = append(r.guards, request)
			continue
		}
		if request.Superseded { // It asks for nothing, so whatever it removes is flagged.
			r.superseded = append(r.superseded, request)
			continue
		}
		a := &ask{Request: request, Resource: p.scripts[fingerprint(request.ResourceProperties)], answered: never, replaced: never, over: never}
		if request.RequestType != cfn.RequestDelete {
			a.wants = p.wants(a.Resource)
		}
		if replies := request.Replies(); len(replies) > 0 {
			a.reply, a.answered = replies[0], replies[0].At
		}
		id := request.StackID + request.LogicalResourceID
		if _, known := index[id]; !known {
			index[id], r.owners = len(r.owners), append(r.owners, nil)
		}
		r.owners[index[id]], r.asks = append(r.owners[index[id]], a), append(r.asks, a)
	}
	for _, o := range r.owners {
		o.link()
	}
	return r
}

// restated returns the journal in the checker's terms: a target group that is
// made anew keeps its first ARN, and a group drains like any other member.
func (s *stage) restated(journal []account.Change) []account.Change {
	journal = slices.Clone(journal)
	first := s.balancers[homeTargetGroup].id
	for i := range journal {
		c := &journal[i]
		if slices.ContainsFunc(s.successors, func(next successor) bool { return next.arn == c.Parent }) {
			c.Parent = first
		}
		if c.Kind == account.KindGroup && c.Old == "removing" {
			c.Old = draining
		}
		if c.Kind == account.KindGroup && c.New == "removing" {
			c.New = draining
		}
	}
	for _, next := range s.successors {
		deleted := account.Link{Region: s.w.Region, Kind: account.KindBalancer, Parent: first}
		journal = append(journal, account.Change{At: next.since, Actor: account.Stranger, Link: deleted, Old: targetGroupName})
	}
	slices.SortStableFunc(journal, func(a, b account.Change) int { return a.At.Compare(b.At) })
	return journal
}

func (o owner) link() {
	for i, a := range o {
		a.earlier, a.later = o[:i], o[i+1:]
	}
	for _, a := range o {
		for _, next := range a.later {
			if next.reply.OK() && next.answered.Before(a.replaced) {
				a.replaced = next.answered
			}
			if next.reply.OK() && next.answered.Before(a.over) && !next.postpones() {
				a.over = next.answered
			}
		}
	}
}

// postpones reports whether a request may have succeeded with removals still to
// come: those that would cause an outage, and that of a group whose instances others claim.
func (a *ask) postpones() bool {
	hadGroup := slices.ContainsFunc(a.earlier, func(e *ask) bool { return e.Group })
	// What a rollback has put off may outlast the updates that follow it. With
	// rollback off, it is those updates that undo a failed one.
	undone := func(e *ask) bool { return e.rollback() && e.warned() || e.leftToUndo(a) }
	rolledBack := a.rollback() || !a.deletes() && slices.ContainsFunc(a.earlier, undone)
	return a.warned() && (hadGroup || rolledBack && (a.Kind == Targets || a.hasFleet()))
}

// leftToUndo reports whether an update failed, and neither a rollback nor a plain success came before a later request.
func (a *ask) leftToUndo(by *ask) bool {
	between := a.later[:slices.Index(a.later, by)]
	return a.forward() && !a.reply.OK() && !slices.ContainsFunc(between, func(e *ask) bool { return e.rollback() || e.reply.OK() && !e.warned() })
}

func (r *record) allDeleted() bool {
	return !slices.ContainsFunc(r.owners, func(o owner) bool { return !o[len(o)-1].reply.OK() })
}

// base returns the owner's last request to have succeeded by a time, if any.
func (o owner) base(at time.Time) *ask {
	for _, a := range slices.Backward(o) {
		if a.reply.OK() && !a.answered.After(at) {
			return a
		}
	}
	return nil
}

// inForce returns the owner's earlier requests whose wishes may have held when a was sent.
func (a *ask) inForce() []*ask {
	return slices.DeleteFunc(slices.Clone(a.earlier), func(e *ask) bool { return e.over.Before(a.Sent) })
}

func (a *ask) names(w want) bool { return slices.Contains(a.wants, w) }

func (a *ask) asksFor(link account.Link, value string) bool {
	return slices.ContainsFunc(a.wants, func(w want) bool { return w.Link == link && (w.value == value || value == anyValue) })
}

// leaves reports whether the request gives a link up without having it removed.
func (a *ask) leaves(w want) bool {
	return a.RequestType == cfn.RequestDelete && a.Keep || a.Verify && a.names(w)
}

func (a *ask) rollback() bool { return a.StackStatus == "UPDATE_ROLLBACK_IN_PROGRESS" }

// forward reports whether a request is an update that the user asked for. With
// rollback off, a Create that is sent again updates what the last one left.
func (a *ask) forward() bool {
	again := a.RequestType == cfn.RequestCreate && len(a.earlier) > 0 && !a.earlier[len(a.earlier)-1].deletes()
	return again || a.RequestType == cfn.RequestUpdate && !a.rollback()
}

func (a *ask) deletes() bool { return a.RequestType == cfn.RequestDelete }

// previous returns the request just before, if that one succeeded and so is all that a changes.
func (a *ask) previous() *ask {
	if n := len(a.earlier); n > 0 && a.earlier[n-1].reply.OK() && !a.earlier[n-1].superseded() {
		return a.earlier[n-1]
	}
	return nil
}

func (a *ask) warned() bool { return a.reply.Attr("Warnings") != "" }

// superseded reports whether the stack had moved on before the answer.
func (a *ask) superseded() bool { return len(a.later) > 0 && a.later[0].Sent.Before(a.answered) }

// lost returns the time that faults may have cost something that ran between two times.
func (r *record) lost(from, to time.Time) (total time.Duration) {
	for _, s := range r.setbacks {
		if !s.at.After(to) && !s.at.Add(s.cost).Before(from) {
			total += s.cost
		}
	}
	return total
}

// slack is how long before a write Belay may have decided on it.
func (r *record) slack(at time.Time) time.Duration { return r.blind + r.lost(at, at) }

// staleness is how old the account can be in a read made just before a write.
// Only a pause between the two adds to it: after any other fault Belay can read again.
func (r *record) staleness(write time.Time) time.Duration {
	total := r.blind
	for _, s := range slices.Backward(r.setbacks) {
		if !s.at.After(write) && !s.at.Add(s.pause).Before(write.Add(-total)) {
			total += s.pause
		}
	}
	return total
}

// decided returns the earliest that an answer sent at a time may have been decided.
func (r *record) decided(at time.Time) time.Time {
	const sending = 2 * time.Second
	return at.Add(-sending - r.lost(at, at))
}

// anyValue stands for whatever value a claim has.
const anyValue = "*"

// claimants returns the requests that may have claimed a link at some time in a span.
func (r *record) claimants(link account.Link, value string, from, to time.Time) (asks []*ask) {
	for _, a := range r.asks {
		if a.Verify || a.Sent.After(to) || a.over.Before(from) {
			continue
		}
		if a.asksFor(link, value) || isMember(link) && r.mayMatch(a, link, from, to) {
			asks = append(asks, a)
		}
	}
	return asks
}

// last returns a link's last change at or before a time.
func (r *record) last(link account.Link, at time.Time) (change account.Change) {
	for _, c := range r.changes[link] {
		if !c.At.After(at) {
			change = c
		}
	}
	return change
}

// changed reports whether a link had a change of some sort in a span.
func (r *record) changed(link account.Link, from, to time.Time, sort func(account.Change) bool) bool {
	return slices.ContainsFunc(r.changes[link], func(c account.Change) bool { return !c.At.Before(from) && !c.At.After(to) && sort(c) })
}

func byBelay(c account.Change) bool  { return c.Actor == sim.Actor }
func byOthers(c account.Change) bool { return c.Actor != sim.Actor }

// moments returns a time in each stretch of a span between changes, latest first.
func (r *record) moments(from, to time.Time) []time.Time {
	times := []time.Time{to}
	for _, c := range slices.Backward(r.journal) {
		if c.At.After(from) && !c.At.After(to) {
			times = append(times, c.At.Add(-time.Nanosecond))
		}
	}
	return times
}

// ever reports whether something that only a change can end held at some time in a span.
func (r *record) ever(from, to time.Time, holds func(time.Time) bool) bool {
	return slices.ContainsFunc(r.moments(from, to), holds)
}

// always reports whether something held throughout a span. Health comes with no
// change in the journal, so each stretch is tried at both ends.
func (r *record) always(from, to time.Time, holds func(time.Time) bool) bool {
	fails := func(at time.Time) bool { return !holds(at) || at.Before(to) && !holds(at.Add(time.Nanosecond)) }
	return holds(from) && !r.ever(from, to, fails)
}

func isMember(l account.Link) bool {
	return l.Kind == account.KindClassic || l.Kind == account.KindTarget
}

func isGroup(l account.Link) bool { return l.Kind == account.KindGroup }

// healthy reports whether a member truly took traffic at a time.
func (r *record) healthy(member account.Link, at time.Time) bool {
	return r.w.Account.Region(member.Region).MemberAt(r.idAt(member.Parent, at), member.Member, at).Working()
}

// works reports whether a link truly met a request's terms at a time.
func (r *record) works(a *ask, w want, at time.Time) bool {
	if isMember(w.Link) && !a.Registered {
		return r.healthy(w.Link, at)
	}
	if isGroup(w.Link) && !a.Registered && !r.groupServes(a, at) {
		return false
	}
	if isPlugged(w.Link) {
		return r.plugged(w, at)
	}
	return r.last(w.Link, at).New == w.value
}

// worked reports whether a read in a span could have shown a link working.
func (r *record) worked(a *ask, w want, from, to time.Time) bool {
	return r.ever(from.Add(-r.blind), to, func(at time.Time) bool { return r.works(a, w, at) })
}

func (r *record) state(w want, at time.Time) string {
	return r.last(account.Link{Region: w.Region, Kind: account.KindInstance, Parent: w.server}, at).New
}

// unfit reports whether a link's server was ever down, leaving or sick in a span.
func (r *record) unfit(w want, from, to time.Time) bool {
	return w.server != "" && r.ever(from, to, func(at time.Time) bool {
		return r.departed(w, at) || r.sick(w, at)
	})
}

func (r *record) sick(w want, at time.Time) bool {
	return r.last(account.Link{Region: w.Region, Kind: account.KindHealth, Parent: w.server}, at).New != ""
}

// recreated reports whether a link's load balancer was made anew in a span.
func (r *record) recreated(w want, from, to time.Time) bool {
	return r.changed(account.Link{Region: w.Region, Kind: account.KindBalancer, Parent: w.Parent}, from, to, func(c account.Change) bool { return c.New == "" })
}
