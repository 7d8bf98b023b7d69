package app

import (
	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/customresource"
	"github.com/belay-aws/belay/internal/kind/classic"
	"github.com/belay-aws/belay/internal/kind/group"
	"github.com/belay-aws/belay/internal/kind/targetgroup"
	"github.com/belay-aws/belay/internal/spec"
)

func (a *App) addBalancing(clients *cloud.Clients) {
	a.add(&classic.Kind{Clients: clients}, targetgroup.Kind{Clients: clients}, group.Kind{Clients: clients, Kinds: a.Engine.Kinds})
	a.Resources.Builders[spec.TypeTargets] = customresource.Typed(customresource.Targets)
}
