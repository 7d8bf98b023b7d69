package scenario

import (
	"fmt"
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

const everywhere = "0.0.0.0/0"

func natEntry(table string, more ...sim.Props) sim.Props {
	return with(sim.Props{"RouteTable": table, "Destination": everywhere, "DisableSourceDestCheck": true, "OnConflict": "replace"}, more...)
}

// privateTable adds a table whose default route leads to a NAT gateway.
func privateTable(w *sim.World, name string) (table, gateway string) {
	table, gateway = w.Home.AddRouteTable(w.VPC.ID, name), w.Home.AddNATGateway(w.VPC.Subnets[0], name)
	w.Home.AddRoute(table, everywhere, gateway)
	return table, gateway
}

func natTarget(w *sim.World, table, want string) {
	w.T.Helper()
	equal(w, "the default route", w.Home.Value(account.KindRoute, table, everywhere), want)
}

// natTargets returns each target that the default route has had, and fails if
// Belay ever gave it to an interface that would drop its traffic.
func natTargets(w *sim.World, table string) (targets []string) {
	w.T.Helper()
	checks := map[string]string{}
	for _, c := range w.Account.Journal() {
		switch {
		case c.Kind == account.KindSourceCheck:
			checks[c.Parent] = c.New
		case c.Kind == account.KindRoute && c.Parent == table && c.Member == everywhere:
			if targets = append(targets, c.New); instanceOf(w, c.New) != "" {
				equal(w, "the check of "+c.New+" when it got the route", checks[c.New], "off")
			}
		}
	}
	return targets
}

func launchReady(w *sim.World, group string) string {
	w.T.Helper()
	id := w.Home.ScaleOut(group, 1)[0]
	w.Sleep(30 * time.Second)
	equal(w, "tag", w.Home.Tag(id, "ready", "ok"), nil)
	w.Sleep(5 * time.Minute)
	hookAnswered(w, "join", id, "CONTINUE")
	return id
}

func natLifetime(w *sim.World) {
	table, gateway := privateTable(w, "private")
	restored, group := asItWas(w), statefulGroup(w, 1)
	succeeds(w, w.Stack("nat").Create(hookedRule(w, sim.Props{"ReadyTag": "ready"}, natEntry("private"))))
	first, second := launchReady(w, group), launchReady(w, group)
	older, newer := primaryOf(w, first), primaryOf(w, second)
	natTarget(w, table, newer)
	w.Home.ScaleIn(group, second)
	w.Sleep(5 * time.Minute)
	hookAnswered(w, "leave", second, "CONTINUE")
	natTarget(w, table, older)
	succeeds(w, w.Stack("nat").Delete())
	restored()
	equal(w, "the route's targets", fmt.Sprint(natTargets(w, table)), fmt.Sprint([]string{gateway, older, newer, older, gateway}))
}

func TestADyingNATInstancePassesItsRouteToASiblingAndTheDisplacedRouteReturns(t *testing.T) {
	lagOrNot(t, natLifetime)
}

func TestANATRouteSurvivesACrashAroundAnyWrite(t *testing.T) {
	sim.CrashAtEachWrite(t, mighty(0), natLifetime)
}

func TestANATInstanceGetsTheRouteOnlyWhenReady(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		table, gateway := privateTable(w, "private")
		group := statefulGroup(w, 1)
		succeeds(w, w.Stack("nat").Create(hookedRule(w, sim.Props{"ReadyTag": "ready", "Timeout": "1h"}, natEntry(table))))
		ready, starting := launchReady(w, group), w.Home.ScaleOut(group, 1)[0]
		w.Sleep(5 * time.Minute)
		natTarget(w, table, primaryOf(w, ready))
		w.Home.ScaleIn(group, ready)
		w.Sleep(2 * time.Minute)
		natTarget(w, table, gateway)
		equal(w, "tag", w.Home.Tag(starting, "ready", "iptables failed"), nil)
		w.Sleep(2 * time.Minute)
		hookAnswered(w, "join", starting, "ABANDON")
		equal(w, "changes of the route", len(natTargets(w, table)), 3)
	})
}

func TestALateTerminationLeavesTheSuccessorsRoute(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		table, _ := privateTable(w, "private")
		group := statefulGroup(w, 1)
		succeeds(w, w.Stack("nat").Create(hookedRule(w, sim.Props{"ReadyTag": "ready"}, natEntry(table))))
		old, successor := launchReady(w, group), launchReady(w, group)
		w.Home.Terminate(old)
		w.Sleep(10 * time.Minute)
		natTarget(w, table, primaryOf(w, successor))
		equal(w, "changes of the route", len(natTargets(w, table)), 3)
	})
}

func TestANATInstanceThatEndsWithoutWarningLosesTheRouteToItsSibling(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		table, gateway := privateTable(w, "private")
		group := statefulGroup(w, 1)
		succeeds(w, w.Stack("nat").Create(hookedRule(w, sim.Props{"ReadyTag": "ready"}, natEntry(table))))
		sibling, holder := launchReady(w, group), launchReady(w, group)
		w.Home.Terminate(holder)
		w.Sleep(45 * time.Second)
		natTarget(w, table, primaryOf(w, sibling))
		w.Home.Terminate(sibling)
		w.Sleep(45 * time.Second)
		natTarget(w, table, gateway)
	})
}

func TestAnInstanceWhoseCheckIsOnNeverGetsTheRoute(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		table, _ := privateTable(w, "private")
		group := statefulGroup(w, 1)
		succeeds(w, w.Stack("nat").Create(hookedRule(w, sim.Props{"Timeout": "2m"}, natEntry(table, sim.Props{"DisableSourceDestCheck": false}))))
		id := w.Home.ScaleOut(group, 1)[0]
		w.Sleep(5 * time.Minute)
		hookAnswered(w, "join", id, "ABANDON")
		says(w, w.Published("Belay Request Failed")[0].Detail, "source/destination check", "DisableSourceDestCheck")
		equal(w, "changes of the route", len(natTargets(w, table)), 1)
	})
}

func TestARouteCanFollowAnInterfaceThatIsHandedOver(t *testing.T) {
	onGear(t, []string{"NetworkInterface"}, func(w *sim.World, g gear) {
		table, gateway := privateTable(w, "private")
		other, _ := privateTable(w, "other")
		group, second := statefulGroup(w, 1), sim.Props{"DeviceIndex": 1}
		succeeds(w, w.Stack("nat").Create(hookedRule(w, nil, natEntry(table, second), natEntry(other, second), sim.Props{"NetworkInterface": g.id})))
		old := launchReady(w, group)
		w.Home.ScaleIn(group, old)
		g.heldBy(launchReady(w, group))
		natTarget(w, table, g.id)
		natTarget(w, other, g.id)
		equal(w, "the check", w.Home.Value(account.KindSourceCheck, g.id, ""), "off")
		succeeds(w, w.Stack("nat").Delete())
		natTarget(w, table, gateway)
		equal(w, "the check", w.Home.Value(account.KindSourceCheck, g.id, ""), "")
	})
}

// natStack has a rule and a group for each zone, whose instances say that they are ready.
func natStack(w *sim.World, version string, tables []string) (template []sim.Resource) {
	for zone, table := range tables {
		rule, group := fmt.Sprint("Rule", zone), fmt.Sprint("Group", zone)
		template = append(template, sim.Custom(rule, "BelayLaunchRule", sim.Props{
			"Match": sim.Props{"Stack": sim.StackName, "LogicalId": group}, "Attach": []any{natEntry(table)},
			"ReadyTag": "ready", "LaunchHook": "join", "TerminateHook": "leave", "Signal": true,
		}), sim.Group(group, sim.GroupSpec{
			GroupSpec: account.GroupSpec{
				Instance: account.InstanceSpec{Subnets: w.VPC.Subnets[zone : zone+1]},
				Hooks:    []account.Hook{{Name: "join"}, {Name: "leave", Terminate: true}},
			},
			Size: 1, Version: version, Creation: &sim.CreationPolicy{}, Rolling: &sim.RollingUpdate{MinInService: 1, WaitOnSignals: true},
			Boot: func(id string) {
				w.Sleep(20 * time.Second)
				_ = w.Home.Tag(id, "ready", map[bool]string{true: "no iptables", false: "ok"}[version == "broken"]) // it may have ended
			},
		}).After(rule))
	}
	return template
}

func TestANATInstancePerZoneKeepsItsRouteThroughReplacementAndRollback(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		a, gateway := privateTable(w, "a")
		b, _ := privateTable(w, "b")
		tables, restored, s := []string{a, b}, asItWas(w), w.Stack("nat")
		served := func() {
			w.T.Helper()
			w.Sleep(2 * time.Minute)
			for zone, table := range tables {
				members := w.Home.GroupMembers(s.Ref(fmt.Sprint("Group", zone)))
				equal(w, "members", len(members), 1)
				natTarget(w, table, primaryOf(w, members[0]))
			}
		}
		succeeds(w, s.Create(natStack(w, "1", tables)...))
		served()
		equal(w, "status", s.Update(natStack(w, "broken", tables)...).Status, "UPDATE_ROLLBACK_COMPLETE")
		served()
		succeeds(w, s.Update(natStack(w, "2", tables)...))
		served()
		for _, target := range natTargets(w, a)[1:] {
			equal(w, "the route was interrupted", target == "" || target == gateway, false)
		}
		succeeds(w, s.Delete())
		restored()
	})
}
