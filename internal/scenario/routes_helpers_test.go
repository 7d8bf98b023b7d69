package scenario

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

const anywhere = "0.0.0.0/0"

// enabled is a well-behaved account whose provider has every capability.
var enabled = sim.Options{Config: sim.Config{Capabilities: sim.AllCapabilities}}

// contrary is an account whose reads lag as far as they can, and that takes the
// other side wherever AWS's behaviour is not documented.
func contrary(seed uint64) sim.Options {
	options := enabled
	options.Account = account.Options{Seed: seed, Lag: account.MaxLag, EmptyPages: seed%2 == 0}
	for _, quirk := range reflect.ValueOf(&options.Account.Quirks).Elem().Fields() {
		quirk.SetBool(true)
	}
	return options
}

// inAnyAccount runs a scenario in a well-behaved account, and in some contrary ones.
func inAnyAccount(t *testing.T, scenario func(*sim.World)) {
	t.Helper()
	t.Run("plain", func(t *testing.T) { sim.Run(t, enabled, scenario) })
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("contrary ", seed), func(t *testing.T) { sim.Run(t, contrary(seed), scenario) })
	}
}

// routeList makes the Routes property of destinations and targets in turn.
func routeList(ends ...string) sim.Props {
	routes := []any{}
	for pair := range slices.Chunk(ends, 2) {
		routes = append(routes, sim.Props{"Destination": pair[0], "Target": pair[1]})
	}
	return sim.Props{"Routes": routes}
}

// routeTable is a Custom::BelayRouteTable named Table, in the VPC named main.
func routeTable(table string, more ...sim.Props) sim.Resource {
	return sim.Custom("Table", "BelayRouteTable", with(sim.Props{"RouteTable": table, "Vpc": "main"}, more...))
}

var (
	creating  = sim.Props{"CreateIfMissing": true}
	replacing = sim.Props{"OnConflict": "replace"}
)

func routeIs(w *sim.World, table, destination, want string) {
	w.T.Helper()
	equal(w, "the target of "+destination, w.Home.Value(account.KindRoute, table, destination), want)
}

func subnetUses(w *sim.World, subnet, want string) {
	w.T.Helper()
	equal(w, "the table of "+subnet, w.Home.Value(account.KindSubnet, subnet, ""), want)
}

func tableExists(w *sim.World, table string) bool {
	return w.Home.Value(account.KindRouteTable, table, "") != ""
}

// tablesEverMade counts the route tables that the provider has created.
func tablesEverMade(w *sim.World) (n int) {
	for _, change := range w.Account.Journal() {
		if change.Actor == sim.Actor && change.Kind == account.KindRouteTable && change.New != "" {
			n++
		}
	}
	return n
}

// natInstance builds a named instance, and returns it with its interface.
func natInstance(w *sim.World, name string, sourceCheck bool) (id, eni string) {
	id = w.Home.AddInstances(1, account.InstanceSpec{Subnets: w.VPC.Subnets, Tags: map[string]string{"Name": name}})[0]
	instance, _ := w.Home.Instance(id)
	eni = aws.ToString(instance.NetworkInterfaces[0].NetworkInterfaceId)
	_, err := w.Home.Direct().EC2.ModifyNetworkInterfaceAttribute(w.T.Context(),
		&ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: &eni, SourceDestCheck: &types.AttributeBooleanValue{Value: &sourceCheck}})
	strangerDid(w, err)
	w.Sleep(account.MaxLag)
	return id, eni
}

func strangerDid(w *sim.World, err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// writesNothing returns a check that the provider has made no AWS write since.
func writesNothing(w *sim.World) func() {
	before := len(w.Writes())
	return func() {
		w.T.Helper()
		if writes := w.Writes()[before:]; len(writes) > 0 {
			w.T.Fatalf("want no write, got %v", writes)
		}
	}
}

func warningsOf(r sim.Result) string { return r.Reply().Attr("Warnings") }
