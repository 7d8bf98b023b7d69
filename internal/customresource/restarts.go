package customresource

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/kind/classic"
	"github.com/belay-aws/belay/internal/kind/placement"
	"github.com/belay-aws/belay/internal/kind/targetgroup"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/power"
	"github.com/belay-aws/belay/internal/resolve"
	"github.com/belay-aws/belay/internal/spec"
)

// restartTime is what the default Timeout allows for one instance to stop, start and turn healthy.
const restartTime = 6 * time.Minute

// mover puts changes of placement group in order.
type mover struct {
	resolve.Resolver
	job  *Job
	spec *spec.AntiAffinity
	// first must hold before anything moves.
	first []link.Claim
	// Placement claims, by what their instances need: nothing, a move, or a restart too.
	settled, stopped, running []link.Claim
	// owners has the running instance that each member id, its own or an address, stands for.
	owners   map[string]string
	warnings []string
}

func newMover(job *Job, a *spec.AntiAffinity) *mover {
	r := job.For(a.Region, append([]string{a.PlacementGroup}, a.Instances...)...)
	return &mover{Resolver: r, job: job, spec: a, owners: map[string]string{}}
}

func (m *mover) power() power.Switch {
	return power.Switch{Clients: m.Clients, Ledger: m.job.Engine.Ledger, Region: m.Region}
}

func (m *mover) stay(id, group string) {
	claim := placement.Claim(m.Region, id, group, false)
	claim.Verify = m.spec.Mode == spec.ModeVerify
	m.settled = append(m.settled, claim)
}

func (m *mover) restart(instance types.Instance, claim link.Claim) {
	id := claim.Parent.ID
	m.running, m.owners[id] = append(m.running, claim), id
	for _, eni := range instance.NetworkInterfaces {
		addresses := []*string{eni.PrivateIpAddress}
		for _, a := range eni.PrivateIpAddresses {
			addresses = append(addresses, a.PrivateIpAddress)
		}
		for _, a := range eni.Ipv6Addresses {
			addresses = append(addresses, a.Ipv6Address)
		}
		for _, address := range addresses {
			m.owners[aws.ToString(instance.VpcId)+" "+aws.ToString(address)] = id
		}
	}
}

// undo plans the way out for each running instance that Belay moved and that
// the next claims leave out. Any that may not be stopped is left, with a
// warning, when its claim ends.
func (m *mover) undo(ctx context.Context, next []link.Claim) error {
	for _, held := range m.job.Owner.Held {
		if held.Parent.Kind != placement.Name || held.Verify || held.Parent.Region != m.Region || !m.spec.AllowStop ||
			slices.ContainsFunc(next, func(c link.Claim) bool { return c.Parent == held.Parent }) {
			continue
		}
		book, err := m.job.Engine.Ledger.Book(ctx, held.Parent)
		if err != nil {
			return err
		}
		instance, err := m.Clients.Instance(ctx, m.Region, held.Parent.ID)
		if err != nil {
			return err
		}
		if !book.Value.Removes(m.job.Owner.ID, []link.Link{held.Link}) || cloud.State(instance) != types.InstanceStateNameRunning || placement.GroupOf(instance) != held.Value {
			continue
		}
		if err := m.power().Harm(ctx, instance); err == nil {
			out := placement.Claim(m.Region, held.Parent.ID, placement.None, true)
			out.Optional = true // it may end meanwhile, or another resource may come to need it there
			m.restart(instance, out)
		} else if !cloud.Explain(err).Outlook.Final() {
			return err
		}
	}
	return nil
}

// order gives each running instance three stages of its own: drain it, move it,
// and see it serve again. So the next is not touched until this one is back.
func (m *mover) order(ctx context.Context) (Order, error) {
	order := Order{Stages: [][]link.Claim{m.first, slices.Concat(m.settled, m.stopped)}, Warnings: m.warnings, Recheck: true}
	serving, drains, err := m.serving(ctx)
	if err != nil {
		return order, err
	}
	var draining time.Duration
	end := len(order.Stages) + 3*len(m.running)
	for _, move := range m.running {
		var pauses, checks []link.Claim
		for _, member := range serving[move.Parent.ID] {
			pause := link.Claim{Parent: member.Parent, Link: member.Link, Pause: true, Until: len(order.Stages) + 2}
			member.Verify, member.Until = true, pause.Until+1
			pauses, checks = append(pauses, pause), append(checks, member)
		}
		if move.Value == placement.None { // it overrides the held claim until both end
			move.Until = end
		}
		order.Stages = append(order.Stages, pauses, []link.Claim{move}, checks)
		draining += drains[move.Parent.ID]
	}
	// Taking an instance over would undo another resource's promise, in the same stack too.
	for _, claims := range order.Stages {
		for i := range claims {
			if claims[i].Parent.Kind == placement.Name {
				claims[i].Scope = m.job.Owner.ID
			}
		}
	}
	order.Extra = draining + time.Duration(len(m.running))*restartTime
	if room := min(cmp.Or(m.spec.Timeout, time.Hour), cmp.Or(m.spec.ServiceTimeout, time.Hour)); draining >= room {
		return order, link.Fail("draining %d instances one at a time takes %s, which does not fit in the %s that this request has, so nothing was changed: "+
			"raise Timeout and ServiceTimeout, shorten the drain time, or add the instances a few at a time", len(m.running), draining, room)
	}
	return order, nil
}

// serving returns, for each running instance, its links on the load balancers
// that the ledger knows, whoever made them, and the longest of their drains.
func (m *mover) serving(ctx context.Context) (links map[string][]link.Claim, drains map[string]time.Duration, err error) {
	if len(m.running) == 0 {
		return nil, nil, nil
	}
	parents, err := m.job.Engine.Ledger.Parents(ctx)
	if err != nil {
		return nil, nil, err
	}
	links, drains = map[string][]link.Claim{}, map[string]time.Duration{}
	for _, parent := range parents {
		kind, known := m.job.Engine.Kinds[parent.Kind]
		if !known || parent.Region != m.Region || parent.Kind != targetgroup.Name && parent.Kind != classic.Name {
			continue
		}
		found, err := m.members(ctx, kind, parent)
		if err != nil {
			return nil, nil, err
		} else if len(found) == 0 {
			continue
		}
		drain, err := kind.(link.Drainer).Drain(ctx, parent, nil)
		if err != nil {
			return nil, nil, err
		}
		for id, claims := range found {
			links[id], drains[id] = append(links[id], claims...), max(drains[id], drain)
		}
	}
	return links, drains, nil
}

// members reads one balancer for the running instances' links. One that is not
// healthy now, and that no claim wants healthy, need only be registered again.
func (m *mover) members(ctx context.Context, kind link.Kind, parent link.Parent) (map[string][]link.Claim, error) {
	var asked []link.Tracked // a kind need not read the health of members that nobody asks about
	for _, move := range m.running {
		asked = append(asked, link.Tracked{Link: link.Link{Slot: move.Parent.ID}})
	}
	view, err := kind.Observe(ctx, parent, asked)
	if err != nil {
		return nil, err
	}
	book, err := m.job.Engine.Ledger.Book(ctx, parent)
	if err != nil {
		return nil, err
	}
	promised := map[string]bool{}
	for _, entry := range book.Value.Entries {
		for _, stake := range entry.Stakes {
			promised[stake.Slot] = promised[stake.Slot] || !stake.Registered
		}
	}
	var vpc string
	found := map[string][]link.Claim{}
	for _, slot := range slices.Sorted(maps.Keys(view.Slots)) {
		member, _ := targetgroup.Member(slot)
		if !cloud.IsInstance(member) && parent.Kind == targetgroup.Name {
			if vpc == "" { // other VPCs may use the same addresses
				group, err := m.TargetGroup(ctx, parent.ID)
				if err != nil {
					return nil, err
				}
				vpc = cmp.Or(aws.ToString(group.VpcId), "none")
			}
			member = vpc + " " + member
		}
		if id, state := m.owners[member], view.Slots[slot].State; id != "" && state.Present() {
			found[id] = append(found[id], link.Claim{Parent: parent, Link: link.Link{Slot: slot}, Registered: state != link.Working && !promised[slot]})
		}
	}
	return found, nil
}
