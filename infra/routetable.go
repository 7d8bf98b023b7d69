package infra

import (
	"cmp"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	ec2 "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawsec2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/belay-aws/belay/internal/spec"
)

// RouteTableProps are the properties of Custom::BelayRouteTable.
type RouteTableProps struct {
	Options
	// RouteTable is a subnet's table, or Existing with an id, a name or "main".
	RouteTable      awsec2.IRouteTable
	Vpc             ec2.IVPCRef
	CreateIfMissing bool
	Routes          []Route
	Subnets         []ec2.ISubnetRef
	OnConflict      OnConflict
}

// Route is one route in a table.
type Route struct {
	// Destination is a CIDR block or a prefix list.
	Destination string
	// Target is a gateway, a peering connection, an endpoint, an instance or an
	// interface, or Existing with an id, a name or "local".
	Target constructs.IConstruct
	Mode   Mode
}

// RouteTable is a route table that Belay adopts or creates.
type RouteTable struct {
	Resource
}

// NewRouteTable adopts or creates a route table, with routes and subnets. It
// waits for the stack's gateways to be attached.
func NewRouteTable(scope constructs.Construct, id string, props *RouteTableProps) *RouteTable {
	props = cmp.Or(props, &RouteTableProps{})
	t := &RouteTable{}
	t.define(scope, id, spec.TypeRouteTable, props.Options, properties{
		"RouteTable": idOf(props.RouteTable), "Vpc": idOf(props.Vpc), "CreateIfMissing": props.CreateIfMissing,
		"Subnets": idsOf(props.Subnets), "OnConflict": props.OnConflict,
		"Routes": each(props.Routes, func(r Route) any {
			return set(properties{"Destination": r.Destination, "Target": idOf(r.Target), "Mode": r.Mode})
		}),
	})
	for i, route := range props.Routes {
		switch route.Target.(type) {
		case nil, ec2.IInstanceRef, ec2.INetworkInterfaceRef, ec2.IVPCEndpointRef:
		default:
			if gatewayID(route.Target) == nil {
				refuse(t, "Routes[%d].Target: a route cannot point at %s: pass a gateway, or its id in Existing", i, *route.Target.Node().Path())
			}
		}
	}
	t.afterGateways()
	return t
}

// RouteTableId lets the table be used wherever an awsec2.IRouteTable can.
//
//nolint:revive // CDK's interface spells it so.
func (t *RouteTable) RouteTableId() *string { return t.ResourceID() }
