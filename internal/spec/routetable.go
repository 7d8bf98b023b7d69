package spec

import (
	"cmp"
	"slices"

	"github.com/belay-aws/belay/internal/link"
)

const needDestination = "give a CIDR block or a prefix list"

// RouteTable is Custom::BelayRouteTable.
type RouteTable struct {
	Common
	RouteTable      string   `is:"table"` // an id, an ARN, a name or MainTable
	Vpc             string   `json:",omitempty" is:"vpc"`
	CreateIfMissing bool     `json:",omitempty"`
	Routes          []Route  `json:",omitzero" limit:"500"`
	Subnets         []string `json:",omitzero" limit:"200" is:"subnet"`
	OnConflict      string   `oneof:"fail warn replace" default:"fail"`
}

// Route is one route in a table.
type Route struct {
	Destination string `is:"destination"`      // a CIDR block, or a prefix list's id, ARN or name
	Target      string `is:"hop"`              // an id, an ARN, a name or LocalTarget
	Mode        string `oneof:"attach verify"` // the resource's, unless given
}

// Needs returns the routes capability, unless the resource only verifies.
func (t *RouteTable) Needs() []link.Capability {
	if slices.ContainsFunc(t.Routes, func(r Route) bool { return r.Mode == ModeAttach }) {
		return needs(ModeAttach, link.Routes)
	}
	return needs(t.Mode, link.Routes)
}

func (t *RouteTable) finish(p *parser) {
	p.require(at("RouteTable"), "give an id, a name or main; "+useRef)
	switch {
	case t.RouteTable == MainTable:
		p.require(at("Vpc"), "every VPC has a main table, so say which")
	case t.CreateIfMissing && ec2ID.MatchString(bareID(t.RouteTable)):
		p.report(at("CreateIfMissing"), "a table cannot be created with a chosen id: give RouteTable a name, or remove CreateIfMissing")
	case t.CreateIfMissing:
		p.require(at("Vpc"), "CreateIfMissing has to know where to create the table")
	}
	p.checkCreation(t.CreateIfMissing, t.Mode)
	for i := range t.Routes {
		path := at("Routes").index(i)
		t.Routes[i].Mode = cmp.Or(t.Routes[i].Mode, t.Mode)
		p.require(path.key("Destination"), needDestination)
		p.require(path.key("Target"), "give a gateway, an instance, an interface or local; "+useRef)
	}
	unique(p, at("Routes"), t.Routes, func(r Route) string { return bareID(r.Destination) })
	unique(p, at("Subnets"), t.Subnets, bareID)
}

func (p *parser) checkCreation(create bool, mode string) {
	if create && mode == ModeVerify {
		p.report(at("CreateIfMissing"), "Mode verify never writes, so it cannot create: remove one of the two")
	}
}
