package customresource

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/creation"
	"github.com/belay-aws/belay/internal/kind/route"
	"github.com/belay-aws/belay/internal/kind/subnet"
	"github.com/belay-aws/belay/internal/kind/table"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/resolve"
	"github.com/belay-aws/belay/internal/spec"
)

// subnetStage is the last of a table's stages.
const subnetStage = 2

// routing is a Custom::BelayRouteTable with its names resolved.
type routing struct {
	resolve.Resolver
	*spec.RouteTable
	vpc string
	// found is the table, unless it has yet to be created.
	found *types.RouteTable
	// id is the table's id, or a placeholder for it.
	id string

	destinations, targets, blocks []string
	subnets                       []types.Subnet
}

// RouteTable builds Custom::BelayRouteTable: the table, then its routes, and only
// then its subnets, so that none moves to a table that cannot carry its traffic.
func RouteTable(ctx context.Context, job *Job, t *spec.RouteTable) (Order, error) {
	r := &routing{Resolver: job.For(t.Region, t.RouteTable, t.Vpc), RouteTable: t}
	if err := r.find(ctx); err != nil {
		return Order{}, err
	}
	var existence []link.Claim
	err := cloud.Each([]func() error{
		func() (err error) { existence, err = r.existence(ctx, job); return err },
		func() (err error) { r.subnets, err = r.Resolver.Subnets(ctx, t.Subnets, r.vpc); return err },
		func() (err error) {
			r.targets, err = r.Hops(ctx, r.each(func(m spec.Route) string { return m.Target }), r.vpc)
			return err
		},
		func() (err error) {
			r.destinations, err = r.Destinations(ctx, r.each(func(m spec.Route) string { return m.Destination }))
			return err
		},
		func() (err error) {
			if r.found == nil || slices.ContainsFunc(t.Routes, func(m spec.Route) bool { return m.Target == spec.LocalTarget }) {
				r.blocks, err = r.Blocks(ctx, r.vpc)
			}
			return err
		},
	}, func(read func() error) error { return read() })
	if err != nil {
		return Order{}, err
	}
	subnets := subnetIDs(r.subnets)
	if err := distinct("Routes", r.destinations); err != nil {
		return Order{}, err
	}
	routes, warnings := r.routes()
	if r.id != link.Output(table.Output) { // the routes need not wait for it
		existence, routes = nil, append(existence, routes...)
	}
	// A table that has gone has to be made again, even though its claim is held.
	order := Order{Stages: [][]link.Claim{existence, routes, r.associations(subnets)}, Warnings: warnings, Recheck: r.found == nil}
	if r.found != nil {
		order.ResourceID = aws.ToString(r.found.RouteTableId)
	}
	return order, distinct("Subnets", subnets)
}

func (r *routing) creates() bool {
	return r.CreateIfMissing && r.RouteTable.RouteTable != spec.MainTable
}

func (r *routing) find(ctx context.Context) (err error) {
	if r.Vpc != "" {
		if r.vpc, err = r.Names(resolve.VPCs, "").ID(ctx, r.Vpc); err != nil {
			return err
		}
	}
	found, err := r.Resolver.RouteTable(ctx, r.RouteTable.RouteTable, r.vpc)
	if err == nil {
		r.found, r.id, r.vpc = &found, aws.ToString(found.RouteTableId), aws.ToString(found.VpcId)
	} else if !r.creates() || cloud.Explain(err).Outlook != link.Missing {
		return err
	}
	return nil
}

// existence returns the claim that creates the table, or that keeps one which
// Belay made for another resource, if either is called for. Where only that claim
// can tell which table it is, the id becomes a placeholder.
func (r *routing) existence(ctx context.Context, job *Job) ([]link.Claim, error) {
	name := r.RouteTable.RouteTable
	if r.found != nil {
		name = cloud.Tag(r.found.Tags, "Name")
	}
	c := creation.Claim(table.Parent(r.Region, r.vpc, name))
	held := slices.ContainsFunc(job.Owner.Held, func(h link.Claim) bool { return h.Parent == c.Parent })
	switch verifies := len(r.Needs()) == 0; {
	case verifies && held: // like any link that turns into a check, the table stays
		c.Verify, c.Optional, c.Until = true, true, subnetStage
		return []link.Claim{c}, nil
	case verifies || name == "":
		return nil, nil
	}
	proof, _, err := creation.Recorded(ctx, job.Engine.Ledger, c.Parent)
	own := r.found != nil && table.Covers(proof, *r.found)
	if err != nil || !own && !r.creates() {
		return nil, err
	}
	if r.creates() {
		c = creation.Maker(c.Parent, "true")
		// A table that was found may be on its way out, unless this resource holds it.
		if !held || r.found == nil || !own && proof.Token != "" {
			r.id = link.Output(table.Output)
		}
	}
	return []link.Claim{c}, nil
}

func (r *routing) each(field func(spec.Route) string) (all []string) {
	for _, member := range r.Routes {
		all = append(all, field(member))
	}
	return all
}

func (r *routing) routes() (claims []link.Claim, warnings []string) {
	for i, member := range r.Routes {
		if r.targets[i] == route.Local && !slices.Contains(r.blocks, r.destinations[i]) {
			warnings = append(warnings, fmt.Sprintf("Routes[%d] gives the local route as %s, but in %s it is %s, which only the VPC can change: correct or remove that entry",
				i, r.destinations[i], r.vpc, strings.Join(r.blocks, " and ")))
			continue
		}
		c := route.Claim(r.Region, r.id, r.destinations[i], r.targets[i])
		c.Verify, c.OnConflict = member.Mode == spec.ModeVerify, spec.Conflict(r.OnConflict)
		claims = append(claims, c)
	}
	return claims, warnings
}

func (r *routing) associations(subnets []string) (claims []link.Claim) {
	for _, id := range subnets {
		c := subnet.Claim(r.Region, id, r.id)
		if c.Verify, c.OnConflict = r.Mode == spec.ModeVerify, spec.Conflict(r.OnConflict); c.Verify && resolve.IsMain(*r.found) {
			c = subnet.VerifyMain(r.Region, id, r.id)
		}
		claims = append(claims, c)
	}
	return claims
}
