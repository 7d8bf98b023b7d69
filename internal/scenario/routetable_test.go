package scenario

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

func publicTable(more ...sim.Props) sim.Resource {
	return routeTable("public", with(sim.Props{"Subnets": "main-a"}, creating, routeList(anywhere, "main-igw")), with(sim.Props{}, more...))
}

func TestATableIsCreatedOnceHoweverOftenTheRequestRepeats(t *testing.T) {
	inAnyAccount(t, func(w *sim.World) {
		unchanged, s := asItWas(w), w.Stack("net")
		r := succeeds(w, s.Create(publicTable()))
		table := r.Reply().Attr("ResourceId")
		routeIs(w, table, anywhere, w.VPC.Gateway)
		subnetUses(w, w.VPC.Subnets[0], table)
		quiet := writesNothing(w)
		r.Requests[0].Deliver()
		equal(w, "ResourceId", succeeds(w, s.Update(publicTable(sim.Props{"Revision": 2}))).Reply().Attr("ResourceId"), table)
		quiet()
		equal(w, "warnings", warningsOf(succeeds(w, s.Delete())), "")
		equal(w, "tables made", tablesEverMade(w), 1)
		unchanged()
	})
}

func TestEveryTryAtOneCreationHasTheSameClientToken(t *testing.T) {
	sim.Run(t, enabled, func(w *sim.World) {
		w.Inject(sim.On("CreateRouteTable", 2, sim.Fault{Effect: sim.FailBefore}))
		succeeds(w, w.Stack("net").Create(publicTable()))
		token := func(try int) string {
			return *w.Calls("CreateRouteTable")[try].Input.(*ec2.CreateRouteTableInput).ClientToken
		}
		equal(w, "the last try's token", token(2), token(0))
	})
}

func TestASubnetMovesOnlyOnceItsNewTableHasItsRoutes(t *testing.T) {
	sim.Run(t, enabled, func(w *sim.World) {
		w.Inject(sim.On("CreateRoute", 1, sim.Fault{Delay: 5 * time.Second}))
		succeeds(w, w.Stack("net").Create(publicTable()))
		if routed, moved := w.Calls("CreateRoute")[0].Done, w.Calls("AssociateRouteTable")[0].At; !routed.Before(moved) {
			w.T.Fatalf("the subnet moved at %s, and the route came at %s", moved, routed)
		}
	})
}

func TestAStackThatIsDeletedAndCreatedAgainAtOnceGetsANewTable(t *testing.T) {
	inAnyAccount(t, func(w *sim.World) {
		first := succeeds(w, w.Stack("net").Create(publicTable())).Reply().Attr("ResourceId")
		succeeds(w, w.Stack("net").Delete())
		second := succeeds(w, w.Stack("net").Create(publicTable())).Reply().Attr("ResourceId")
		equal(w, "the first exists", tableExists(w, first), false)
		routeIs(w, second, anywhere, w.VPC.Gateway)
	})
}

func TestAnUpdateMakesAgainATableThatSomeoneDeleted(t *testing.T) {
	sim.Run(t, enabled, func(w *sim.World) {
		unchanged, s := asItWas(w), w.Stack("net")
		first := succeeds(w, s.Create(publicTable())).Reply().Attr("ResourceId")
		w.Home.Associate(w.VPC.Subnets[0], "")
		_, err := w.Home.Direct().EC2.DeleteRouteTable(w.T.Context(), &ec2.DeleteRouteTableInput{RouteTableId: &first})
		strangerDid(w, err)
		second := succeeds(w, s.Update(publicTable(sim.Props{"Timeout": "9m"}))).Reply().Attr("ResourceId")
		routeIs(w, second, anywhere, w.VPC.Gateway)
		subnetUses(w, w.VPC.Subnets[0], second)
		succeeds(w, s.Delete())
		unchanged()
	})
}

func TestATableThatWasThereIsAdoptedAndStays(t *testing.T) {
	inAnyAccount(t, func(w *sim.World) {
		table := w.Home.AddRouteTable(w.VPC.ID, "Public")
		unchanged := asItWas(w)
		equal(w, "ResourceId", succeeds(w, w.Stack("net").Create(publicTable())).Reply().Attr("ResourceId"), table)
		succeeds(w, w.Stack("net").Delete())
		unchanged()
	})
}

func TestACreatedTableLastsUntilItsLastStackGoes(t *testing.T) {
	inAnyAccount(t, func(w *sim.World) {
		unchanged := asItWas(w)
		one, other := w.Stack("one").GoCreate(publicTable()), w.Stack("other").GoCreate(publicTable())
		table := succeeds(w, one.Wait()).Reply().Attr("ResourceId")
		equal(w, "the other stack's table", succeeds(w, other.Wait()).Reply().Attr("ResourceId"), table)
		succeeds(w, w.Stack("by-id").Create(routeTable(table, routeList("172.16.0.0/12", "main-igw"))))
		succeeds(w, w.Stack("one").Delete())
		succeeds(w, w.Stack("other").Delete())
		routeIs(w, table, "172.16.0.0/12", w.VPC.Gateway)
		succeeds(w, w.Stack("by-id").Delete())
		unchanged()
	})
}

func TestACreatedTableThatOthersUseIsLeftWithAWarning(t *testing.T) {
	for use, add := range map[string]func(w *sim.World, table string){
		"172.16.0.0/12": func(w *sim.World, table string) {
			strangerDid(w, w.Home.SetRoute(table, "172.16.0.0/12", w.VPC.Gateway))
		},
		"association": func(w *sim.World, table string) { w.Home.Associate(w.VPC.Subnets[1], table) },
	} {
		sim.Run(t, enabled, func(w *sim.World) {
			table := succeeds(w, w.Stack("net").Create(publicTable())).Reply().Attr("ResourceId")
			add(w, table)
			says(w, warningsOf(succeeds(w, w.Stack("net").Delete())), "left in place", use)
			w.Settle()
			equal(w, "the table exists", tableExists(w, table), true)
			routeIs(w, table, anywhere, "")
			subnetUses(w, w.VPC.Subnets[0], "")
		})
	}
}

func TestACreatedTableIsKnownWithoutItsTags(t *testing.T) {
	sim.Run(t, enabled, func(w *sim.World) {
		unchanged := asItWas(w)
		table := succeeds(w, w.Stack("net").Create(publicTable())).Reply().Attr("ResourceId")
		strangerDid(w, w.Home.Untag(table, "belay:creation"))
		strangerDid(w, w.Home.Tag(table, "Name", "renamed"))
		equal(w, "ResourceId", succeeds(w, w.Stack("net").Update(publicTable(sim.Props{"Revision": 2}))).Reply().Attr("ResourceId"), table)
		succeeds(w, w.Stack("net").Delete())
		unchanged()
	})
}

func TestAKeptTableStaysAndIsNoLongerBelays(t *testing.T) {
	sim.Run(t, enabled, func(w *sim.World) {
		succeeds(w, w.Stack("net").Create(publicTable(sim.Props{"OnDelete": "keep"})))
		quiet := writesNothing(w)
		succeeds(w, w.Stack("net").Delete())
		succeeds(w, w.Stack("again").Create(publicTable()))
		succeeds(w, w.Stack("again").Delete())
		w.Settle()
		quiet()
	})
}

func TestRenamingACreatedTableMovesItsSubnetsWithNoGap(t *testing.T) {
	inAnyAccount(t, func(w *sim.World) {
		unchanged, s := asItWas(w), w.Stack("net")
		old := succeeds(w, s.Create(publicTable())).Reply().Attr("ResourceId")
		next := succeeds(w, s.Update(publicTable(sim.Props{"RouteTable": "edge"}))).Reply().Attr("ResourceId")
		subnetUses(w, w.VPC.Subnets[0], next)
		equal(w, "the old table exists", tableExists(w, old), false)
		equal(w, "DisassociateRouteTable calls", len(w.Calls("DisassociateRouteTable")), 0)
		succeeds(w, s.Delete())
		unchanged()
	})
}

func TestASubnetMovesBetweenTwoTablesOfOneStackAndBackOnRollback(t *testing.T) {
	inAnyAccount(t, func(w *sim.World) {
		template := func(public, private string) []sim.Resource {
			other := routeTable("private", creating, sim.Props{"Subnets": private})
			other.LogicalID = "Private"
			return []sim.Resource{publicTable(sim.Props{"Subnets": public}), other.After("Table")}
		}
		unchanged, s := asItWas(w), w.Stack("net")
		succeeds(w, s.Create(template("main-a", "main-b")...))
		equal(w, "status", s.Update(append(template("main-b", "main-a"), sim.Failing("Boom", 0).After("Private"))...).Status, "UPDATE_ROLLBACK_COMPLETE")
		subnetUses(w, w.VPC.Subnets[0], s.Attr("Table", "ResourceId"))
		subnetUses(w, w.VPC.Subnets[1], s.Attr("Private", "ResourceId"))
		succeeds(w, s.Update(template("main-b", "main-a")...))
		subnetUses(w, w.VPC.Subnets[0], s.Attr("Private", "ResourceId"))
		subnetUses(w, w.VPC.Subnets[1], s.Attr("Table", "ResourceId"))
		succeeds(w, s.Delete())
		unchanged()
	})
}

func TestAFailedCreateLeavesNoTable(t *testing.T) {
	inAnyAccount(t, func(w *sim.World) {
		unchanged := asItWas(w)
		r := failsWith(w, w.Stack("net").Create(publicTable(routeList(anywhere, "main-igw", "172.16.0.0/12", "tgw-0123456789abcdef0"))), "tgw-0123456789abcdef0")
		equal(w, "status", r.Status, "ROLLBACK_COMPLETE")
		equal(w, "tables made", tablesEverMade(w), 1)
		unchanged()
	})
}

func TestDeletingSucceedsWhenTheTableHasGone(t *testing.T) {
	sim.Run(t, enabled, func(w *sim.World) {
		table := w.Home.AddRouteTable(w.VPC.ID, "theirs")
		succeeds(w, w.Stack("net").Create(routeTable(table, routeList(anywhere, "main-igw"))))
		_, err := w.Home.Direct().EC2.DeleteRouteTable(w.T.Context(), &ec2.DeleteRouteTableInput{RouteTableId: &table})
		strangerDid(w, err)
		quiet := writesNothing(w)
		succeeds(w, w.Stack("net").Delete())
		quiet()
	})
}

func TestARouteTableSurvivesACrashAtAnyWrite(t *testing.T) {
	sim.CrashAtEachWrite(t, contrary(1), func(w *sim.World) {
		nat := w.Home.AddNATGateway(w.VPC.Subnets[0], "nat")
		w.Home.AddRouteTable(w.VPC.ID, "theirs", w.VPC.Subnets[0])
		unchanged, s := asItWas(w), w.Stack("net")
		table := succeeds(w, s.Create(publicTable(replacing))).Reply().Attr("ResourceId")
		subnetUses(w, w.VPC.Subnets[0], table)
		succeeds(w, s.Update(publicTable(replacing, routeList(anywhere, "nat"))))
		routeIs(w, table, anywhere, nat)
		succeeds(w, s.Delete())
		equal(w, "tables made", tablesEverMade(w), 1)
		unchanged()
	})
}

func TestRequiredTagConfinesRoutesAndIsPutOnNewTables(t *testing.T) {
	inAnyAccount(t, func(w *sim.World) {
		w.Redeploy(sim.Config{Capabilities: sim.AllCapabilities, RequiredTag: "team=net"})
		failsWith(w, w.Stack("main").Create(routeTable("main", routeList(anywhere, "main-igw"))), w.VPC.MainTable, "RequiredTag")
		equal(w, "writes", len(w.Writes()), 0)
		unchanged := asItWas(w)
		failsWith(w, w.Stack("untagged").Create(publicTable()), w.VPC.Subnets[0], "RequiredTag")
		strangerDid(w, w.Home.Tag(w.VPC.Subnets[0], "team", "net"))
		w.Sleep(account.MaxLag)
		table := succeeds(w, w.Stack("net").Create(publicTable())).Reply().Attr("ResourceId")
		equal(w, "the subnet's table", w.Home.Value(account.KindSubnet, w.VPC.Subnets[0], ""), table)
		succeeds(w, w.Stack("net").Delete())
		unchanged()
	})
}
