package launch

import (
	"context"
	"time"

	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
)

// This file has the heartbeats that are sent as an instance is looked at.

// longestProbeGap is the most time between two probes of a hook that has been answered.
const longestProbeGap = 2 * time.Minute

// waitsAgain reports whether an instance is back at a launch hook that has been answered,
// as after a brief standby whose event was lost. It reads the same while another tool's hook waits.
func (r *reader) waitsAgain(ctx context.Context, j *job, e *entry, o *ledger.Owner) bool {
	d, now := j.desire, time.Now()
	if d.lifecycle != launching || o.Request != nil || len(o.Outbox) > 0 {
		return false
	}
	for _, name := range d.hookNames() {
		answered := answeredAt(o, d.hookKey(name, j.circumstances))
		gap := min(j.hooks[name].heartbeat(), longestProbeGap)
		if answered.IsZero() || now.Sub(answered) < gap || now.Sub(e.Probed) < gap {
			continue
		}
		waiting, err := r.Reply.IsWaiting(ctx, &link.Hook{Group: d.group, Name: name, Instance: d.id})
		if err == nil { // Otherwise the next sweep asks again.
			e.Probed = now
		}
		return waiting
	}
	return false
}

// beatIfLate extends the hooks that may have waited long before Belay heard of them.
// Their request's first heartbeat could come after their timeout.
func (r *reader) beatIfLate(ctx context.Context, j *job, o *ledger.Owner) {
	for _, w := range j.desire.waiters(o, j.circumstances) {
		if w.Hook == nil || awaits(o, w.Key) {
			continue
		}
		if min(time.Since(j.circumstances.hookBegan), time.Since(j.desire.boot)) > w.Hook.Heartbeat {
			_ = r.Reply.Heartbeat(ctx, w.Hook) // The hook is no worse off if this fails.
		}
	}
}
