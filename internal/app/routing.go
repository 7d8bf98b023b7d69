package app

import (
	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/kind/route"
	"github.com/belay-aws/belay/internal/kind/subnet"
)

func (a *App) addRouting(clients *cloud.Clients) {
	a.add(route.Kind{Clients: clients}, subnet.Kind{Clients: clients})
}
