package scenario

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

// balancer is a Classic load balancer or a target group, for what must hold of both.
type balancer struct {
	w *sim.World
	// property names it in a template, and id is its name or ARN.
	property, id         string
	register, deregister string
	poll                 string
}

func newClassic(w *sim.World, name string, drain time.Duration) balancer {
	return balancer{w, "LoadBalancer", w.Classic(name, drain), "RegisterInstancesWithLoadBalancer", "DeregisterInstancesFromLoadBalancer", "DescribeInstanceHealth"}
}

func newGroup(w *sim.World, name string, drain time.Duration) balancer {
	return asGroup(w, w.TargetGroup(name, drain))
}

func asGroup(w *sim.World, arn string) balancer {
	return balancer{w, "TargetGroup", arn, "RegisterTargets", "DeregisterTargets", "DescribeTargetHealth"}
}

var balancerKinds = map[string]func(*sim.World, string, time.Duration) balancer{"classic": newClassic, "group": newGroup}

// onBoth runs a scenario once with each kind of balancer.
func onBoth(t *testing.T, options sim.Options, drain time.Duration, scenario func(*sim.World, balancer)) {
	t.Helper()
	for name, build := range balancerKinds {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, options, func(w *sim.World) { scenario(w, build(w, "web", drain)) })
		})
	}
}

func with(props sim.Props, more ...sim.Props) sim.Props {
	for _, extra := range more {
		maps.Copy(props, extra)
	}
	return props
}

// targets is a Custom::BelayTargets named Targets.
func (b balancer) targets(members any, more ...sim.Props) sim.Resource {
	return sim.Custom("Targets", "BelayTargets", with(sim.Props{b.property: b.id, "Targets": members}, more...))
}

// entry is the balancer as a launch rule's Attach lists it.
func (b balancer) entry(more ...sim.Props) sim.Props {
	return with(sim.Props{b.property: b.id}, more...)
}

func (b balancer) is(want account.Condition, ids ...string) {
	b.w.T.Helper()
	for _, id := range ids {
		if got := b.w.Home.Member(b.id, id).Condition; got != want {
			b.w.T.Fatalf("%s is %s on %s, want %s", id, got, b.id, want)
		}
	}
}

// wasAt checks a member's condition at a moment in the past, such as that of an answer.
func (b balancer) wasAt(at time.Time, want account.Condition, ids ...string) {
	b.w.T.Helper()
	for _, id := range ids {
		if got := b.w.Home.MemberAt(b.id, id, at).Condition; got != want {
			b.w.T.Fatalf("%s was %s on %s at %s, want %s", id, got, b.id, at.Format(time.TimeOnly), want)
		}
	}
}

func succeeds(w *sim.World, r sim.Result) sim.Result {
	w.T.Helper()
	if !r.OK() {
		w.T.Fatalf("want success, got %s", r)
	}
	return r
}

func failsWith(w *sim.World, r sim.Result, texts ...string) sim.Result {
	w.T.Helper()
	if r.OK() {
		w.T.Fatalf("want a failure with %q, got %s", texts, r)
	}
	says(w, r.Reason, texts...)
	return r
}

func says(w *sim.World, got string, texts ...string) {
	w.T.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			w.T.Fatalf("want %q in %q", text, got)
		}
	}
}

func equal[T comparable](w *sim.World, what string, got, want T) {
	w.T.Helper()
	if got != want {
		w.T.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func atMost[T ~int | ~int64](w *sim.World, what string, got, most T) {
	w.T.Helper()
	if got > most {
		w.T.Fatalf("%s: got %v, want at most %v", what, got, most)
	}
}

// asItWas returns a check that the account's links are those that it has now.
func asItWas(w *sim.World) func() {
	before := w.Account.Snapshot()
	return func() {
		w.T.Helper()
		if after := w.Account.Snapshot(); !maps.Equal(before, after) {
			w.T.Fatalf("the account has changed:\nwas %v\nis  %v", before, after)
		}
	}
}
