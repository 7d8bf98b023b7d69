package plan

import (
	"slices"
	"time"
)

// Ticket is the step of an owner's request that awaits a parent's report. It is
// zero if there is none.
type Ticket struct {
	Step int `json:"Step,omitempty"`
	// Making is whether the step is a stage, and not the release of old links.
	Making bool `json:"Making,omitempty"`
	// Began and Due are zero for a release that nobody waits for.
	Began time.Time `json:"Began,omitzero"`
	Due   time.Time `json:"Due,omitzero"`
	// Entered is when the step began.
	Entered time.Time `json:"Entered,omitzero"`
	// Lost is the time for which Belay has been cut off. It puts Due back, by no more than Slack.
	Lost  time.Duration `json:"Lost,omitempty"`
	Slack time.Duration `json:"Slack,omitempty"`
	// Spare is the percentage of the asked stakes that may be unhealthy.
	Spare int `json:"Spare,omitempty"`
	// Shared means that Spare is for several parents together, so only the owner can judge.
	Shared bool `json:"Shared,omitempty"`
	// Beat is how often the request's hooks need a heartbeat, if it has any.
	Beat time.Duration `json:"Beat,omitempty"`
	// BeatFrom is when they began to wait, if that was before the request began.
	BeatFrom time.Time `json:"BeatFrom,omitzero"`
}

// Deadline returns when a read may first find the step late, if ever.
func (t Ticket) Deadline() time.Time { return t.after(min(t.Lost, t.Slack)) }

// Limit returns when the step must end, even with no read to go by, if ever.
func (t Ticket) Limit() time.Time { return t.after(t.Slack) }

func (t Ticket) after(delay time.Duration) time.Time {
	if t.Due.IsZero() {
		return time.Time{}
	}
	return t.Due.Add(delay)
}

// Expired reports whether the step has reached its limit.
func (t Ticket) Expired(now time.Time) bool { return !t.Due.IsZero() && !now.Before(t.Limit()) }

// Late reports whether an entry's step has run out of time. Before its limit,
// only a read from after its deadline can show that.
func (b *Book) Late(entry *Entry, now time.Time) bool {
	if entry.Expired(now) {
		return true
	}
	return !entry.Due.IsZero() && !entry.FirstRead.IsZero() && !b.ReadAt.Before(entry.Deadline())
}

// NextDeadline returns when a read could next find a step late, if ever. While
// reads are failing, their own back-off says when to try.
func (b *Book) NextDeadline() (next time.Time) {
	for _, entry := range b.Entries {
		if deadline := entry.Deadline(); deadline.After(b.ReadAt) && b.ReadError == "" {
			next = Earliest(next, deadline)
		}
	}
	return next
}

// ordinaryGap is the longest that a read is put off in the ordinary way.
const ordinaryGap = 15 * time.Second

// excused reports whether the step is waiting on Belay or AWS, and not on a member.
func (e *Entry) excused() bool {
	isExcused := func(s *Stake) bool { return s.Status.Excused }
	return slices.ContainsFunc(e.Stakes, isExcused) || slices.ContainsFunc(e.Leaving, isExcused)
}

// passed reports whether the step waits for nothing but its owner to be told.
func (e *Entry) passed() bool {
	if e.Making {
		return !slices.ContainsFunc(e.Stakes, func(s *Stake) bool { return (s.Asked || s.Carried) && !s.Status.Passed })
	}
	return !slices.ContainsFunc(e.Leaving, func(s *Stake) bool { return !s.Status.Passed })
}

// excusedEntries returns the waiting entries that are excused as things stand.
func (b *Book) excusedEntries() map[*Entry]bool {
	excused := map[*Entry]bool{}
	for _, entry := range b.Entries {
		if !entry.Due.IsZero() && entry.excused() {
			excused[entry] = true
		}
	}
	return excused
}

// keepTime stops each waiting step's clock for as long as Belay was cut off:
// while this read was overdue, or while a write or a report could not be made.
func (b *Book) keepTime(at time.Time, wasExcused map[*Entry]bool, plan *Plan) {
	awaited, unreported := false, false
	for _, entry := range b.Entries {
		if entry.Due.IsZero() {
			continue
		}
		awaited, unreported = true, unreported || entry.passed()
		switch {
		case entry.FirstRead.IsZero():
			entry.FirstRead = at
			entry.Lost += overdueBy(entry.Entered, at)
		case wasExcused[entry]:
			entry.Lost += at.Sub(b.ReadAt)
		default:
			entry.Lost += overdueBy(b.ReadDue, at)
		}
	}
	b.ReadAt, b.ReadDue, b.ReadError = time.Time{}, time.Time{}, ""
	if awaited {
		b.ReadAt = at
		b.ReadDue = Earliest(plan.Due, b.NextDeadline())
	}
	if awaited && plan.Poll || unreported {
		b.ReadDue = at
	}
}

// LostSoFar returns for how long Belay has been cut off from an owner's step,
// without waiting for the next read to tell.
func (b *Book) LostSoFar(owner string, ticket Ticket, now time.Time) time.Duration {
	entry := b.Entries[owner]
	switch {
	case entry == nil || entry.Step != ticket.Step || entry.FirstRead.IsZero():
		return ticket.Lost + overdueBy(ticket.Entered, now)
	case entry.excused():
		return entry.Lost + now.Sub(b.ReadAt)
	}
	return entry.Lost + overdueBy(b.ReadDue, now)
}

// overdueBy returns how much later than is ordinary a read came.
func overdueBy(due, at time.Time) time.Duration {
	if due.IsZero() {
		return 0
	}
	return max(0, at.Sub(due)-ordinaryGap)
}

// NextBeat returns the first heartbeat after a time, if any. They fall at fixed
// steps from the start of the hooks' wait, so none has to be recorded.
func (t Ticket) NextBeat(after time.Time) time.Time {
	if t.Beat <= 0 {
		return time.Time{}
	}
	from := Earliest(t.BeatFrom, t.Began)
	return from.Add(max(0, after.Sub(from)).Truncate(t.Beat) + t.Beat)
}

// BeatsIn reports whether a heartbeat falls after one time and by another.
func (t Ticket) BeatsIn(after, by time.Time) bool { return t.Beat > 0 && !t.NextBeat(after).After(by) }
