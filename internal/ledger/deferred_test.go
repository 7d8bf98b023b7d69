package ledger

import (
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/link"
)

func TestWhichLaunchesAreExtended(t *testing.T) {
	began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	hook, signal := link.Waiter{Hook: &link.Hook{}}, link.Waiter{Signal: &link.Signal{Stack: "web", Patient: true}}
	for name, tt := range map[string]struct {
		change   func(*Request)
		extended bool
	}{
		"a hook whose stack waits for a signal":  {func(*Request) {}, true},
		"not a signal alone, which is deferred":  {func(r *Request) { r.Waiters = []link.Waiter{signal} }, false},
		"not a hook that no stack waits for":     {func(r *Request) { r.Waiters = []link.Waiter{hook} }, false},
		"not under a Timeout that is written":    {func(r *Request) { r.Patient = false }, false},
		"not for longer than any stack can wait": {func(r *Request) { r.Began = began.Add(-time.Hour) }, false},
		"not once its stages have passed":        {func(r *Request) { r.Stage = 1 }, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := &Request{
				Stages: [][]link.Claim{{}}, Waiters: []link.Waiter{hook, signal}, Patient: true,
				Began: began, MakeBy: began.Add(10 * time.Minute),
			}
			tt.change(r)
			until := began.Add(12 * time.Minute)
			(&Owner{Request: r}).Extend(until)
			if got := r.MakeBy.Equal(until); got != tt.extended {
				t.Errorf("extended: got %t, want %t", got, tt.extended)
			}
		})
	}
}
