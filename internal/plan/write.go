package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/link"
)

func (s *slot) change(next Intent) Write {
	next.Done, next.Shown = false, false
	tracked := link.Tracked{Link: link.Link{Slot: s.name, Value: next.Value, Options: next.Options}, Ours: next.Ours, Memo: maps.Clone(s.Memo)}
	return Write{Change: link.Change{Tracked: tracked, Seen: s.seen, Prior: next.Prior}, Intent: next}
}

// write plans a write, unless the last one failed too recently or for good. An
// urgent write is one that somebody waits for, or that undoes Belay's own work.
func (s *slot) write(w Write, urgent bool) Status {
	status := Status{Reason: untried(w.Intent.Op), Excused: true}
	if p := s.Problem; p != nil {
		status.Reason, status.Excused = p.Reason, p.Excused
		switch {
		case p.Outlook.Final():
			status.Outlook = p.Outlook
		case p.Outlook == link.Doubtful && s.doubtedFor(s.patience()) && s.lastTry().Sub(s.Doubted) >= s.patience():
			status.Outlook = link.Missing
		}
	}
	switch {
	case status.Outlook == link.Missing && s.Paused && w.Intent.Op == Attach:
		s.Paused = false // There is nothing left to put back.
	case status.Outlook != "" && !urgent && s.at.Before(s.Retry.Add(time.Minute)):
		s.drift(status.Reason, false) // the sweep tries again
	case s.Problem != nil && s.at.Before(s.Retry):
		s.until(s.Retry, "")
	default:
		s.plan.Writes = append(s.plan.Writes, w)
	}
	return status
}

// lastTry returns when the write that has a Problem was last made.
func (r *Record) lastTry() time.Time {
	return r.Retry.Add(-backoff(r.Tries, Result{Problem: r.Problem}))
}

// patience is how long a problem that a stale read could explain is borne.
func (s *slot) patience() time.Duration {
	switch {
	case s.Paused: // Its instance may be on its way back up, and nobody else knows to put the member back.
		return 30 * Grace
	case len(s.Recent) > 0 && !s.outlasted() || s.followsChange():
		return Stale
	}
	return Grace
}

// followsChange reports whether a claim comes of something that has only just
// happened: a launch, an earlier stage, an update, or the making of a resource.
func (s *slot) followsChange() bool {
	return slices.ContainsFunc(s.stakes, func(c *Stake) bool {
		return c.Asked && (c.Group != "" || c.Returning || c.entry.FollowsChange || c.entry.Entered.After(c.entry.Began))
	})
}

// Doubting returns the owners whose step has met a problem that a stale read could explain.
func (b *Book) Doubting() (owners []string) {
	doubted := func(s *Stake) bool { return s.Asked && b.Records[s.Slot] != nil && !b.Records[s.Slot].Doubted.IsZero() }
	for owner, entry := range b.Entries {
		if entry.Making && !entry.FollowsChange && slices.ContainsFunc(entry.Stakes, doubted) {
			owners = append(owners, owner)
		}
	}
	slices.Sort(owners)
	return owners
}

func untried(op Op) string { return "it has not been " + string(op) + "ed yet" }

// Early returns the attaches that need no new read: members that have just
// started, and that the parent's last read did not show.
func (b *Book) Early() []Write {
	var writes []Write
	for _, s := range b.slots() {
		w := s.winner()
		if w == nil || !w.Asked || w.Retried || !w.Newborn || s.Op != "" || s.State != link.Absent || s.Problem != nil {
			continue
		}
		if _, seen := slices.BinarySearch(b.Others, s.name); !seen && len(s.stakes) == 1 {
			writes = append(writes, s.attachment(w))
		}
	}
	return writes
}

// GaveUp reports whether the owner that an attach was planned for has let go of the link since.
func (b *Book) GaveUp(w Write) bool {
	entry := b.Entries[w.Owner]
	isLink := func(s *Stake) bool { return s.Slot == w.Slot && s.Value == w.Value }
	return entry != nil && slices.ContainsFunc(entry.Leaving, isLink) && !slices.ContainsFunc(entry.Stakes, isLink)
}

// Intend records a write that is about to be made and can take effect no later
// than by. It returns what Conclude needs to take the intent back.
func (b *Book) Intend(w Write, by time.Time) Intent {
	r := b.record(w.Slot)
	before := r.Intent
	r.noteRecent(w.Seen.Value, before.Value)
	r.Intent, r.At = w.Intent, by
	return before
}

// Remember sets or erases a note in a slot's memo.
func (b *Book) Remember(slot, key, value string) {
	r := b.record(slot)
	if value == "" {
		delete(r.Memo, key)
		return
	}
	if r.Memo == nil {
		r.Memo = map[string]string{}
	}
	r.Memo[key] = value
}

// Result is how a write ended.
type Result struct {
	// Problem is nil if AWS accepted the write.
	Problem *link.Problem
	// NoEffect means that the write is known not to have happened.
	NoEffect bool
	// Stepping means that the problem is a kind's own wait, and no call has failed.
	Stepping bool
	At       time.Time
}

// Conclude records how a write ended. The intent of one that did not happen is
// taken back, or a link that someone else adds later would pass for Belay's.
func (b *Book) Conclude(slot string, before Intent, result Result) {
	r := b.record(slot)
	accepted := result.Problem == nil
	r.At, r.Done = result.At, accepted
	if result.NoEffect && len(r.Memo) == 0 {
		r.Intent = before
	}
	if r.Problem != nil && (accepted || result.Stepping && *r.Problem != *result.Problem) {
		r.Tries = 0 // it has got further, and the next step is not to pay for the last one's wait
	}
	if r.Problem != nil && r.Problem.Outlook == link.Doubtful && (accepted || result.Stepping) {
		r.Doubted = time.Time{} // The doubt came from a stale read.
	}
	r.Problem = result.Problem
	r.Tries++
	r.Retry = result.At.Add(backoff(r.Tries, result))
	if result.Problem != nil && result.Problem.Outlook == link.Left {
		r.Left, r.Why, r.Memo = r.Op == Detach || r.Left || before.Ours, result.Problem.Reason, nil
	}
}

// backoff grows slowly while a request may be waiting, and then to minutes.
func backoff(tries int, result Result) time.Duration {
	switch {
	case result.Stepping && tries <= 5000: // the longest Timeout
		return min(time.Duration(tries)*250*time.Millisecond, 10*time.Second)
	case result.Problem != nil && result.Problem.Outlook.Final():
		return min(time.Minute<<min(tries-1, 4), LongestBackoff)
	case tries <= 400:
		return min(time.Duration(tries)*time.Second, 10*time.Second)
	}
	return LongestBackoff
}

// Unread records that the parent could not be read.
func (b *Book) Unread(problem *link.Problem) {
	b.ReadError = problem.Reason
	status := Status{Reason: problem.Reason}
	if problem.Outlook.Final() {
		status.Outlook = problem.Outlook
	}
	for _, entry := range b.Entries {
		for _, s := range entry.Stakes {
			// A passing error must not hide the health reason from a timeout.
			if (s.Asked || s.Carried) && (status.Outlook != "" || s.Status.Reason == "") {
				s.Status = status
			}
		}
		for _, s := range entry.Leaving {
			if !s.Status.Passed {
				s.Status = status
			}
		}
	}
}

// Retract takes back the intent of a write that was not made after all.
func (b *Book) Retract(slot string, before Intent) { b.record(slot).Intent = before }
