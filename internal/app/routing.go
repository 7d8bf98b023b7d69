package app

import (
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/customresource"
	"github.com/belay-aws/belay/internal/kind/balancer"
	"github.com/belay-aws/belay/internal/kind/classic"
	"github.com/belay-aws/belay/internal/kind/route"
	"github.com/belay-aws/belay/internal/kind/subnet"
	"github.com/belay-aws/belay/internal/kind/table"
	"github.com/belay-aws/belay/internal/spec"
)

func (a *App) addRouting(clients *cloud.Clients) {
	e := a.Engine
	machine, _ := arn.Parse(e.StateMachine) // only the Arn attribute depends on it
	a.add(
		route.Kind{Clients: clients}, subnet.Kind{Clients: clients},
		table.Kind{Clients: clients, Ledger: e.Ledger, RequiredTag: e.RequiredTag, Route: route.Claim, Subnet: subnet.Claim},
		balancer.Kind{
			Clients: clients, Ledger: e.Ledger, RequiredTag: e.RequiredTag, Members: classic.Parent,
			Partition: machine.Partition, Account: machine.AccountID,
		},
	)
	a.Resources.Builders[spec.TypeRouteTable] = customresource.Patient(customresource.Typed(customresource.RouteTable))
	a.Resources.Builders[spec.TypeLoadBalancer] = customresource.Patient(customresource.Typed(customresource.LoadBalancer))
}
