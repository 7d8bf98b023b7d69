// Package plan decides what to do about one parent. It is pure: the caller
// brings the clock, the read from AWS and the stored Book.
package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/belay-aws/belay/internal/link"
)

const (
	// Settle is how long a read usually lags a write, at most.
	Settle = 12 * time.Second
	// LongestLag is the furthest that a read may be behind.
	LongestLag = time.Minute
	// Stale is that with a margin. It is waited out only where an older read would mislead.
	Stale = LongestLag + 2*time.Second
	// MaxStakes keeps a book inside one DynamoDB item. It is five times AWS's
	// default quota of members.
	MaxStakes = 5000
	// Grace is how long a problem that may be a passing one is borne.
	Grace = 30 * time.Second
	// LongestBackoff is the longest that anything which has failed waits for its next try.
	LongestBackoff = 5 * time.Minute
	// Memory is how long a verdict is kept, and that a drained member was found.
	Memory = 30 * 24 * time.Hour
)

// Book is all that the ledger knows about one parent. Only the holder of the
// parent's lease changes it.
type Book struct {
	Entries map[string]*Entry  `json:"Entries,omitempty"` // by owner
	Records map[string]*Record `json:"Records,omitempty"` // by slot
	// Others are the members that the last read showed and no claim names.
	Others []string `json:"Others,omitempty"`
	// Turns counts stakes, to order them.
	Turns int `json:"Turns,omitempty"`
	// Drain is the parent's drain time as of the last detach, and Trail is how long
	// after a detach it may go on sending connections, whatever reads say.
	Drain time.Duration `json:"Drain,omitempty"`
	Trail time.Duration `json:"Trail,omitempty"`
	// Gone is since when the parent has been known not to exist.
	Gone time.Time `json:"Gone,omitzero"`

	// While a request waits, ReadAt is when the last good read began, ReadDue is
	// when the next was due, and ReadError is why none has succeeded since.
	ReadAt    time.Time `json:"ReadAt,omitzero"`
	ReadDue   time.Time `json:"ReadDue,omitzero"`
	ReadError string    `json:"ReadError,omitempty"`
}

// Entry is a copy of what one owner wants of the parent.
type Entry struct {
	Stakes []*Stake `json:"Stakes,omitempty"`
	// Leaving are the links that the owner has given up and that may still be there.
	Leaving []*Stake `json:"Leaving,omitempty"`
	// Refused are the groups whose new claims did not fit in the book.
	Refused []string `json:"Refused,omitempty"`
	// Loose is the Wish's, while links are leaving.
	Loose bool `json:"Loose,omitempty"`
	// KeepHealthy is that of an owner whose claims serve the parent from elsewhere.
	KeepHealthy link.KeepHealthy `json:"KeepHealthy,omitempty"`
	Ticket

	// Request is when the last request that asked anything here began.
	Request time.Time `json:"Request,omitzero"`
	// FirstRead is when the step's first read began.
	FirstRead time.Time `json:"FirstRead,omitzero"`
	// FollowsChange means that the step's stack has just made something, which reads may not show yet.
	FollowsChange bool `json:"FollowsChange,omitempty"`
}

// Stake is a claim in a Book.
type Stake struct {
	link.Claim
	// Asked stakes are what a request waits for.
	Asked bool `json:"Asked,omitempty"`
	// Carried stakes are part of that request but already held, so they cause no write.
	Carried bool `json:"Carried,omitempty"`
	// Renewed stakes are asked for again, having passed for an earlier request.
	Renewed bool `json:"Renewed,omitempty"`
	// Before is how a carried member was when the request began.
	Before Health `json:"Before,omitempty"`
	// Vital is that of the Departure on which the stake is leaving.
	Vital bool `json:"Vital,omitempty"`
	// Noted marks a stake whose instance's departure has been looked into.
	Noted bool `json:"Noted,omitempty"`
	// Retried stakes have failed before, and are only looked at, not waited for.
	Retried bool `json:"Retried,omitempty"`
	// Repeated stakes are part of a retry, which does not wait for a device's holder to let go.
	Repeated bool `json:"Repeated,omitempty"`
	// First and Last are the turns at which the stake arrived and was last asked.
	First  int    `json:"First,omitempty"`
	Last   int    `json:"Last,omitempty"`
	Status Status `json:"Status,omitzero"`

	owner string
	entry *Entry
}

// HasPassed reports whether the stake has passed for an earlier request.
func (s *Stake) HasPassed() bool { return s.Renewed || !s.Asked && !s.Unmet }

// seniority puts a stake that has passed before one that has yet to, whichever arrived first.
func (s *Stake) seniority() int {
	if s.HasPassed() {
		return 0
	}
	return 1
}

// Health is how a carried member was when a request began.
type Health string

// A member that was Sick only warns. One that was healthy or starting must pass.
const (
	Sound Health = "sound"
	Sick  Health = "sick"
)

// Status is how a stake stands after the last read.
type Status struct {
	Passed bool `json:"Passed,omitempty"`
	// Outlook is set if the stake has failed. Otherwise it is waiting.
	Outlook  link.Outlook      `json:"Outlook,omitempty"`
	Reason   string            `json:"Reason,omitempty"`
	Warnings []string          `json:"Warnings,omitempty"`
	Outputs  map[string]string `json:"Outputs,omitempty"`
	// Excused marks a wait that is no fault of the member's.
	Excused bool `json:"Excused,omitempty"`
	// HeldBack marks a removal that KeepHealthy does not allow now.
	HeldBack bool `json:"HeldBack,omitempty"`
	// Lingers marks a removal that is put off until it is safe, and that no request waits for.
	Lingers bool `json:"Lingers,omitempty"`
}

// Op is a kind of write.
type Op string

// The writes.
const (
	Attach Op = "attach"
	Detach Op = "detach"
)

// Record is what Belay has done to one slot, and last saw there.
type Record struct {
	Intent
	Memo map[string]string `json:"Memo,omitempty"`

	State  link.State `json:"State,omitempty"`
	Reason string     `json:"Reason,omitempty"`
	// Recent are the values that an exclusive slot has had so lately that a stale read may show them.
	Recent []string `json:"Recent,omitempty"`
	// Drifted is why a held link is not as claimed, and DriftedAt is when that was first seen.
	Drifted   string    `json:"Drifted,omitempty"`
	DriftedAt time.Time `json:"DriftedAt,omitzero"`
	// Failing is since when a held link has been in place and not working, and
	// Announced is whether anyone has been told.
	Failing   time.Time `json:"Failing,omitzero"`
	Announced bool      `json:"Announced,omitempty"`

	// Problem is why the last write failed or is unfinished.
	Problem *link.Problem `json:"Problem,omitempty"`
	Tries   int           `json:"Tries,omitempty"`
	Retry   time.Time     `json:"Retry,omitzero"`
	// Doubted is when a problem that gets Grace was first seen.
	Doubted time.Time `json:"Doubted,omitzero"`
}

// Intent is the part of a Record that is stored before a write, and taken back
// if AWS refuses it.
type Intent struct {
	Op      Op                `json:"Op,omitempty"`
	Value   string            `json:"Value,omitempty"`
	Options map[string]string `json:"Options,omitempty"`
	// Ours is whether Belay made the link, and so may remove it.
	Ours bool `json:"Ours,omitempty"`
	// Was is Belay's earlier value, which stays if the write is lost.
	Was string `json:"Was,omitempty"`
	// Prior is someone else's value, displaced and to be put back.
	Prior string `json:"Prior,omitempty"`
	// Paused links were taken out for a while, and must be put back.
	Paused bool `json:"Paused,omitempty"`
	// FoundBy is the owner that drained a member which Belay had not added, and
	// Evicting is whether that drain has yet to end.
	FoundBy  string `json:"FoundBy,omitempty"`
	Evicting bool   `json:"Evicting,omitempty"`
	// Left links are Belay's, but too dangerous to remove, for the reason in Why.
	Left bool   `json:"Left,omitempty"`
	Why  string `json:"Why,omitempty"`

	// At is the latest that the write can have taken effect.
	At time.Time `json:"At,omitzero"`
	// Trust is when reads can no longer show the state before the previous write.
	Trust time.Time `json:"Trust,omitzero"`
	Done  bool      `json:"Done,omitempty"`  // AWS accepted the write
	Shown bool      `json:"Shown,omitempty"` // a read has shown its effect
}

// owns reports whether a value in the slot is one that Belay put there.
func (i Intent) owns(value string) bool {
	return i.Ours && (value == i.Value || i.Was != "" && value == i.Was)
}

// forget drops Belay's ownership, but keeps the time of the last write so that
// a lagging read is not mistaken for someone else's link.
func (i *Intent) forget() {
	*i = Intent{Op: Detach, At: i.At, Done: true, Shown: true, FoundBy: i.FoundBy}
}

// Owes reports whether Belay still has something to undo in the slot.
func (r *Record) Owes() bool { return !r.Left && (r.Ours || r.Paused || r.Evicting || len(r.Memo) > 0) }

func (r *Record) clearProblem() { r.Problem, r.Tries, r.Retry = nil, 0, time.Time{} }

// Empty reports whether nobody wants anything of the parent and Belay has
// nothing to do there or remember for long.
func (b *Book) Empty() bool {
	for _, r := range b.Records {
		if r.Owes() || r.Left {
			return false
		}
	}
	return len(b.Entries) == 0
}

// WritesFail reports whether some write is being held up through no fault of its member's.
func (b *Book) WritesFail() bool {
	for _, r := range b.Records {
		if r.Problem != nil && r.Problem.Excused {
			return true
		}
	}
	return false
}

// RemembersFound reports whether a member that was found and drained may yet come back.
func (b *Book) RemembersFound() bool {
	for _, r := range b.Records {
		if r.FoundBy != "" {
			return true
		}
	}
	return false
}

// AwaitsSuccessor reports whether the parent is gone, and some claim would follow
// one that is made again under its name.
func (b *Book) AwaitsSuccessor() bool {
	if b.Gone.IsZero() {
		return false
	}
	for _, entry := range b.Entries {
		if slices.ContainsFunc(entry.Stakes, func(s *Stake) bool { return s.Named != nil }) {
			return true
		}
	}
	return false
}

// Owners returns the owners with an entry, sorted.
func (b *Book) Owners() []string { return slices.Sorted(maps.Keys(b.Entries)) }

func (b *Book) record(slot string) *Record {
	if b.Records[slot] == nil {
		if b.Records == nil {
			b.Records = map[string]*Record{}
		}
		b.Records[slot] = &Record{}
	}
	return b.Records[slot]
}
