package account

import (
	"context"
	"maps"
	"slices"
	"time"
)

// The actors that the account itself names.
const (
	Caller      = "caller"      // a client's call whose context names no actor
	Stranger    = "stranger"    // builders, edits and direct clients
	AWS         = "aws"         // what follows from an instance's end
	AutoScaling = "autoscaling" // what a group does
)

type actorKey struct{}

// WithActor names who makes the calls under ctx, for the journal.
func WithActor(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

func actorOf(ctx context.Context, otherwise string) string {
	if actor, ok := ctx.Value(actorKey{}).(string); ok {
		return actor
	}
	return otherwise
}

// Kind says what a link's parent, member and value are.
type Kind string

// Kinds that a snapshot holds. Each comment gives parent, member and value.
const (
	KindClassic        Kind = "classic"         // balancer name, instance, "registered" or "draining"
	KindTarget         Kind = "target"          // group ARN, id:port (a Lambda ARN alone), the same
	KindRoute          Kind = "route"           // table, destination, target (an instance's is its interface)
	KindSubnet         Kind = "subnet"          // subnet, none, explicitly associated table
	KindMainTable      Kind = "main-table"      // VPC, none, table
	KindVolume         Kind = "volume"          // volume, instance, device (or "attaching", "detaching", "busy")
	KindInterface      Kind = "interface"       // secondary interface, instance, device index (or "attaching", "detaching")
	KindAddress        Kind = "address"         // allocation, none, interface
	KindSourceCheck    Kind = "source-check"    // interface, none, "off"
	KindPlacement      Kind = "placement"       // instance, none, group name
	KindGroup          Kind = "group"           // balancer name or group ARN, Auto Scaling group, "attached" or "removing"
	KindBalancer       Kind = "balancer"        // balancer name, none, its settings
	KindRouteTable     Kind = "route-table"     // table, none, VPC
	KindPlacementGroup Kind = "placement-group" // group name, none, strategy
)

// Kinds that only the journal holds.
const (
	KindInstance  Kind = "instance"  // instance, none, state
	KindTag       Kind = "tag"       // resource, key, value
	KindHealth    Kind = "health"    // member id, none, "failing"
	KindLifecycle Kind = "lifecycle" // Auto Scaling group, instance, lifecycle state
	KindHook      Kind = "hook"      // group/hook, instance, "waiting" and then CONTINUE, ABANDON or "skipped"
)

// Link names one fact about the account.
type Link struct {
	Region         string
	Kind           Kind
	Parent, Member string
}

// Snapshot holds every link with its value. Compare two with maps.Equal.
type Snapshot map[Link]string

// Change is one effective change. An empty value means absent. A later step,
// such as the end of a drain, carries the actor and action that began it.
type Change struct {
	At            time.Time
	Actor, Action string
	Link
	Old, New string
}

// Snapshot returns the links that hold now.
func (a *Account) Snapshot() Snapshot {
	defer a.lock(cause{})()
	return maps.Clone(a.links)
}

// Journal returns every change so far, oldest first. Do not modify it.
func (a *Account) Journal() []Change {
	defer a.lock(cause{})()
	return slices.Clip(a.journal)
}

// Value returns what one link holds now, or "".
func (r *Region) Value(kind Kind, parent, member string) string {
	defer r.a.lock(cause{})()
	return r.a.links[Link{r.name, kind, parent, member}]
}

func (r *Region) link(kind Kind, parent, member, value string) {
	key := Link{r.name, kind, parent, member}
	r.note(kind, parent, member, r.a.links[key], value)
	if value == "" {
		delete(r.a.links, key)
	} else {
		r.a.links[key] = value
	}
}

func (r *Region) note(kind Kind, parent, member, old, value string) {
	if a := r.a; old != value {
		a.journal = append(a.journal, Change{a.now, a.cause.actor, a.cause.action, Link{r.name, kind, parent, member}, old, value})
	}
}
