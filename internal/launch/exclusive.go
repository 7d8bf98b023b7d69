package launch

import (
	"context"

	"github.com/belay-aws/belay/internal/device"
	"github.com/belay-aws/belay/internal/kind/plug"
	"github.com/belay-aws/belay/internal/kind/pool"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/resolve"
	"github.com/belay-aws/belay/internal/spec"
)

// exclusive resolves an Attach entry for a volume, an interface, an address or a route.
func exclusive(ctx context.Context, r resolve.Resolver, vpc string, a spec.Attach) (stages Stages, err error) {
	sort, pick, stage := device.Volumes, a.Volume, Plug
	switch {
	case a.RouteTable != "":
		return natRoute(ctx, r, vpc, a)
	case a.NetworkInterface != nil:
		sort, pick = device.Interfaces, a.NetworkInterface
	case a.Address != nil:
		sort, pick, stage = device.Addresses, a.Address, Serve
	}
	place := device.Place(a.Device, a.DeviceIndex)
	claim := link.Claim{Link: plug.Link(Instance, place), OnConflict: spec.Conflict(a.OnConflict), Verify: a.Mode == spec.ModeVerify}
	if pick.ID != "" {
		claim.Parent, err = r.Device(ctx, sort, pick.ID, vpc)
		stages[stage] = []link.Claim{claim}
		return stages, err
	}
	choice, id := pool.Claim(sort, r.Region, Instance, place, pick.Tags, claim.Verify)
	if claim.Verify {
		stages[stage] = []link.Claim{choice}
		return stages, nil
	}
	claim.Parent = sort.Parent(r.Region, id)
	stages[Pick], stages[stage] = []link.Claim{choice}, []link.Claim{claim}
	return stages, nil
}

func natRoute(context.Context, resolve.Resolver, string, spec.Attach) (Stages, error) {
	return Stages{}, link.Fail("this provider attaches no route on launch")
}
