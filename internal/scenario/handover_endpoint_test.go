package scenario

import (
	"fmt"
	"slices"
	"testing"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

func TestABalancerServesItsEndpointThroughReplacementAndRollback(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		b, s := addressGroup(w), w.Stack("api")
		old, next := w.Home.AddEndpoint("old", w.VPC.Subnets...), w.Home.AddEndpoint("next", w.VPC.Subnets...)
		behind := func(endpoint string) sim.Resource { return b.targets([]any{sim.Props{"VpcEndpoint": endpoint}}) }
		restored := asItWas(w)
		succeeds(w, s.Create(behind(old)))
		first := w.Home.Members(b.id)
		equal(w, "status", s.Update(behind(next), sim.Failing("Boom", 0).After("Targets")).Status, "UPDATE_ROLLBACK_COMPLETE")
		equal(w, "members after the rollback", fmt.Sprint(w.Home.Members(b.id)), fmt.Sprint(first))
		b.is(account.Healthy, first...)
		w.ResetUsage()
		succeeds(w, s.Update(behind(next)))
		second := w.Home.Members(b.id)
		equal(w, "members replaced", len(second) == len(first) && !slices.Contains(second, first[0]), true)
		b.wasAt(w.Calls(b.deregister)[0].At, account.Healthy, second...)
		succeeds(w, s.Delete())
		restored()
	})
}
