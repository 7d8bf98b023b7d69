//go:build bench

package scenario

import (
	"fmt"
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/sim"
)

func TestSpeedOfRoutesAndBalancers(t *testing.T) {
	options, figures := measured(0), worst{}
	options.Capabilities = sim.AllCapabilities
	// timed records a resource's Create, and its Delete a minute later.
	timed := func(w *sim.World, key string, resource sim.Resource) {
		figures.add(key+"_create_s", succeeds(w, w.Stack("net").Create(resource)).Reply().Took.Seconds())
		w.Sleep(time.Minute)
		figures.add(key+"_delete_s", succeeds(w, w.Stack("net").Delete()).Reply().Took.Seconds())
	}
	for _, size := range []int{4, 40, 400} {
		sim.Run(t, options, func(w *sim.World) {
			var routes []any
			for i := range size {
				routes = append(routes, sim.Props{"Destination": fmt.Sprintf("172.%d.%d.0/24", 16+i/256, i%256), "Target": "main-igw"})
			}
			timed(w, fmt.Sprint("routes_", size), sim.Custom("Table", "BelayRouteTable", sim.Props{"RouteTable": "main", "Vpc": "main", "Routes": routes}))
		})
	}
	for _, size := range []int{2, 20} {
		sim.Run(t, options, func(w *sim.World) {
			var listeners []any
			for port := range size {
				listeners = append(listeners, sim.Props{"Protocol": "TCP", "LoadBalancerPort": 2000 + port, "InstancePort": 80})
			}
			props := sim.Props{"Name": "front", "CreateIfMissing": true, "Subnets": w.VPC.Subnets, "Listeners": listeners}
			timed(w, fmt.Sprint("balancer_", size), sim.Custom("Front", "BelayLoadBalancer", props))
		})
	}
	figures.record(t)
}
