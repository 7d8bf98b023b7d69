package sim

import "github.com/belay-aws/belay/internal/app"

// Belay is the real provider.
func Belay(f Function, env Env) Handler {
	a := app.New(app.Deps{
		Store: env.Store, Clients: env.Clients, Transport: env.Transport, Log: env.Log,
		Config: app.Config{
			Account: env.Account, Region: env.Region, StateMachine: env.StateMachine,
			Capabilities: env.Capabilities, RequiredTag: env.RequiredTag,
		},
	})
	return map[Function]Handler{CustomResource: a.CustomResource, InstanceEvent: a.InstanceEvent, Reconcile: a.Reconcile, Sweep: a.Sweep}[f]
}
