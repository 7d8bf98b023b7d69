package scenario

import (
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

func serverNamedWeb(w *sim.World) string {
	return w.Home.AddInstances(1, account.InstanceSpec{Subnets: w.VPC.Subnets, Tags: map[string]string{"Name": "web"}})[0]
}

func TestAFailedUpdateRollsBackToItsMembersWhateverTheirNamesNowMean(t *testing.T) {
	for name, meddle := range map[string]func(w *sim.World, id string){
		"two have the name": func(w *sim.World, _ string) { serverNamedWeb(w) },
		"none has the name": func(w *sim.World, id string) { strangerDid(w, w.Home.Tag(id, "Name", "shop")) },
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
				id := serverNamedWeb(w)
				succeeds(w, w.Stack("web").Create(b.targets("web", sim.Props{"Revision": 1})))
				meddle(w, id)
				untouched := writesNothing(w)
				r := failsWith(w, w.Stack("web").Update(b.targets("web", sim.Props{"Revision": 2})), `"web"`)
				equal(w, "status", r.Status, "UPDATE_ROLLBACK_COMPLETE")
				w.Settle()
				untouched()
				succeeds(w, w.Stack("web").Delete())
				b.is(account.Absent, id)
			})
		})
	}
}

func TestARollbackThatCannotUndoAnUpdateDoesNotSayThatItHas(t *testing.T) {
	onBoth(t, sim.Options{}, 0, func(w *sim.World, b balancer) {
		serverNamedWeb(w)
		succeeds(w, w.Stack("web").Create(b.targets("web")))
		r := w.Stack("web").Update(b.targets(serverNamedWeb(w)), sim.Failing("Other", time.Second).After("Targets"))
		equal(w, "status", r.Status, "UPDATE_ROLLBACK_FAILED")
		equal(w, "status", w.Stack("web").ContinueRollback().Status, "UPDATE_ROLLBACK_FAILED")
	})
}

func TestAnEndpointIsStillFollowedAfterARollbackThatChangedNothing(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		b, endpoint := addressGroup(w), w.Home.AddEndpoint("api", w.VPC.Subnets[0])
		members := []any{sim.Props{"VpcEndpoint": "api"}}
		succeeds(w, w.Stack("api").Create(b.targets(members)))
		before, twin := w.Home.Members(b.id)[0], w.Home.AddEndpoint("api", w.VPC.Subnets[0])
		equal(w, "status", w.Stack("api").Update(b.targets(members, sim.Props{"Revision": 2})).Status, "UPDATE_ROLLBACK_COMPLETE")
		w.Home.Remove(twin)
		w.Home.MoveEndpoint(endpoint, w.VPC.Subnets[1])
		w.Sleep(15 * time.Minute)
		b.is(account.Absent, before)
	})
}
