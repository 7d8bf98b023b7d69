package account

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// GroupSpec describes an Auto Scaling group.
type GroupSpec struct {
	Name        string
	Instance    InstanceSpec // its tags are the group's, and go on every member
	Size        int          // members that have long been in service
	Hooks       []Hook
	Balancers   []string // Classic names and target group ARNs
	Replace     bool     // launch another when a member is abandoned or lost, as AWS would for ever
	WarmRunning bool     // warm instances keep running instead of stopping
	ReuseWarm   bool     // scaling in returns members to the warm pool
}

// GroupEvent says that a member of an Auto Scaling group entered a lifecycle
// state, such as Pending:Wait or InService. The last is Terminated or Detached.
type GroupEvent struct{ Region, Group, Instance, State string }

type group struct {
	GroupSpec
	r         *Region
	arn       string
	created   time.Time
	members   []*groupMember // oldest first
	balancers map[string]*groupBalancer
	launched  int
	// changed is when its balancers last did, and refreshEnds is when its instance refresh does.
	changed, refreshEnds time.Time
}

type groupMember struct {
	*group
	id, state string
	leaving   bool
	onRunning func()
	wait      *hookWait
}

const (
	inService = "InService"
	standby   = "Standby"

	groupNameTag = "aws:autoscaling:groupName"

	// The origins and destinations of lifecycle actions.
	placeEC2   = "EC2"
	placeGroup = "AutoScalingGroup"
	placeWarm  = "WarmPool"
)

func (r *Region) scale(action string) (unlock func()) {
	return r.a.lock(cause{actor: AutoScaling, action: action})
}

func (r *Region) group(name string) (*group, error) {
	if g := r.groups.get(name); g != nil {
		return g, nil
	}
	return nil, refuse("ValidationError", "AutoScalingGroup name not found - AutoScalingGroup '%s' not found", name)
}

// AddGroup builds an Auto Scaling group and returns its name.
func (r *Region) AddGroup(spec GroupSpec) string {
	defer r.a.lock(cause{actor: AutoScaling, action: "CreateAutoScalingGroup", past: true})()
	g := r.putGroup(spec)
	for range spec.Size {
		g.launch(placeGroup)
	}
	return spec.Name
}

// PutGroup creates a group, or changes its settings for future launches and
// hooks. It ignores Size, and attaches Balancers without detaching others.
func (r *Region) PutGroup(spec GroupSpec) {
	defer r.scale("UpdateAutoScalingGroup")()
	r.putGroup(spec)
}

func (r *Region) putGroup(spec GroupSpec) *group {
	g := r.groups.get(spec.Name)
	if g == nil {
		g = &group{r: r, created: r.a.stamp(), balancers: map[string]*groupBalancer{}}
		g.arn = r.arn("autoscaling", "autoScalingGroup:"+r.uuid()+":autoScalingGroupName/"+spec.Name)
		r.groups.set(spec.Name, r.a.stamp(), g)
	}
	g.GroupSpec = spec
	for _, parent := range spec.Balancers {
		g.attach(parent)
	}
	return g
}

// DeleteGroup removes a group at once, and terminates its members with no hooks.
func (r *Region) DeleteGroup(name string) {
	defer r.scale("DeleteAutoScalingGroup")()
	g := r.groups.get(name)
	if g == nil {
		return
	}
	for _, parent := range g.parents() {
		g.detach(parent)
	}
	for _, m := range slices.Clone(g.members) {
		m.interrupt()
		m.end()
	}
	r.groups.set(name, r.a.now, nil)
}

// ScaleOut brings n instances into service, warm ones first, and returns their ids.
func (r *Region) ScaleOut(name string, n int) []string {
	defer r.scale("ScaleOut")()
	g := must(r.group(name))
	warm := without(g.members, func(m *groupMember) bool {
		ended := r.state(m.id) == shuttingDown || r.state(m.id) == terminated
		return ended || m.state != "Warmed:Stopped" && m.state != "Warmed:Running"
	})
	return times(n, func(i int) string {
		if i >= len(warm) {
			return g.launch(placeGroup)
		}
		if r.state(warm[i].id) != running {
			r.boot(warm[i].id)
		}
		warm[i].arrive(placeWarm, placeGroup)
		return warm[i].id
	})
}

// Warm launches n instances into a group's warm pool.
func (r *Region) Warm(name string, n int) []string {
	defer r.scale("Warm")()
	g := must(r.group(name))
	return times(n, func(int) string { return g.launch(placeWarm) })
}

// ScaleIn retires members: they drain from the group's own balancers, wait for
// its terminate hooks, and end.
func (r *Region) ScaleIn(name string, ids ...string) {
	defer r.scale("ScaleIn")()
	for _, id := range ids {
		if m := r.lifecycles.get(id); m != nil && m.Name == name {
			m.retire(pick(m.ReuseWarm && m.state == inService, placeWarm, placeEC2))
		}
	}
}

// GroupMembers lists a group's instances in any state, oldest first.
func (r *Region) GroupMembers(name string) []string {
	defer r.a.lock(cause{})()
	return mapped(orZero(r.groups.get(name)).members, func(m *groupMember) string { return m.id })
}

// Lifecycle returns an instance's lifecycle state, or "" if it is in no group.
func (r *Region) Lifecycle(id string) string {
	defer r.a.lock(cause{})()
	return orZero(r.lifecycles.get(id)).state
}

func (g *group) launch(destination string) string {
	r, spec := g.r, g.Instance
	tags := map[string]string{groupNameTag: g.Name}
	maps.Copy(tags, spec.Tags)
	late := r.a.opts.Quirks.LateGroupTags && !r.a.cause.past
	spec.Tags = pick(late, nil, tags)
	m := &groupMember{group: g, id: r.launch(spec, g.launched)}
	g.launched++
	g.members = append(g.members, m)
	r.lifecycles.set(m.id, r.a.stamp(), m)
	if late {
		r.a.after(max(r.a.opts.Timing.Boot, 0)+3*time.Second, func() {
			_ = r.editTags(m.id, func(has map[string]string) { maps.Copy(has, tags) }) // it may have been removed
		})
	}
	m.arrive(placeEC2, destination)
	return m.id
}

func (m *groupMember) become(state string) {
	r, event := m.r, GroupEvent{m.r.name, m.Name, m.id, state}
	r.note(KindLifecycle, m.Name, m.id, m.state, state)
	m.state = state
	if r.a.opts.OnGroup != nil && !r.a.cause.past {
		r.a.outbox = append(r.a.outbox, func() { r.a.opts.OnGroup(event) })
	}
}

func (m *groupMember) warm() bool { return strings.HasPrefix(m.state, "Warmed:") }

func (m *groupMember) whenRunning(next func()) {
	if m.r.state(m.id) == running {
		next()
	} else {
		m.onRunning = next
	}
}

// arrive takes a member through its launch hooks.
func (m *groupMember) arrive(origin, destination string) {
	stage := pick(destination == placeWarm, "Warmed:Pending", "Pending")
	m.become(stage)
	hooks := func() {
		m.await(false, stage, origin, destination, func(proceed bool) {
			switch {
			case !proceed:
				m.lose()
			case destination == placeWarm:
				m.whenRunning(m.rest)
			default:
				m.whenRunning(func() { m.serve(origin) })
			}
		})
	}
	if m.r.a.opts.Quirks.HookWhilePending {
		hooks()
	} else {
		m.whenRunning(hooks)
	}
}

func (m *groupMember) serve(origin string) {
	r, instance := m.r, m.r.instances.get(m.id)
	for _, parent := range m.parents() {
		m.join(parent)
	}
	m.become(inService)
	now := r.a.now.UTC().Format("2006-01-02T15:04:05.000Z")
	r.emit("aws.autoscaling", "EC2 Instance Launch Successful", object{
		"EC2InstanceId": m.id, "AutoScalingGroupName": m.Name, "ActivityId": r.uuid(), "RequestId": r.uuid(),
		"StatusCode": "InProgress", "StatusMessage": "", "Description": "Launching a new EC2 instance: " + m.id,
		"Cause": "The desired capacity changed.", "StartTime": now, "EndTime": now, "Origin": origin, "Destination": placeGroup,
		"Details": object{"Availability Zone": instance.Placement.AvailabilityZone, "Subnet ID": instance.SubnetId},
	}, m.arn, r.arn("ec2", "instance/"+m.id))
}

func (m *groupMember) rest() {
	m.leaving = false
	m.become(pick(m.WarmRunning, "Warmed:Running", "Warmed:Stopped"))
	if !m.WarmRunning && m.r.state(m.id) == running {
		m.r.stop(m.id)
	}
}

// notice reacts to the instance's state.
func (m *groupMember) notice(state types.InstanceStateName) {
	if next := m.onRunning; state == running && next != nil {
		m.onRunning = nil
		next()
	}
	if state == terminated || state == stopped && !m.warm() && m.state != standby && !m.r.a.opts.Quirks.GroupKeepsStopped {
		m.lose()
	}
}

// lose retires a member that the group still wanted.
func (m *groupMember) lose() {
	if m.leaving {
		return
	}
	destination := pick(m.warm(), placeWarm, placeGroup)
	m.retire(placeEC2)
	if m.Replace {
		m.r.a.after(time.Minute, func() {
			if m.r.groups.get(m.Name) == m.group {
				m.launch(destination)
			}
		})
	}
}

func (m *groupMember) retire(destination string) {
	if m.leaving {
		return
	}
	m.interrupt()
	origin, stage := pick(m.warm(), placeWarm, placeGroup), pick(m.warm(), "Warmed:Terminating", "Terminating")
	stage = pick(destination == placeWarm, "Warmed:Pending", stage)
	m.withdraw(stage, origin, destination, pick(destination == placeWarm, m.rest, m.end))
}

// withdraw drains a member from the group's own balancers, and then waits for its terminate hooks.
func (m *groupMember) withdraw(stage, origin, destination string, then func()) {
	m.drain(stage, func() {
		m.await(true, stage, origin, destination, func(bool) { then() })
	})
}

// drain keeps a member in a stage until it has left the group's own balancers.
func (m *groupMember) drain(stage string, then func()) {
	var longest time.Duration
	for _, parent := range pick(m.state == inService, m.parents(), nil) {
		m.r.deregister(parent, m.id)
		longest = max(longest, m.r.drainTime(parent))
	}
	m.become(stage)
	m.r.a.after(longest, func() {
		if m.r.lifecycles.get(m.id) == m && m.state == stage {
			then()
		}
	})
}

// interrupt ends whatever the member was waiting for.
func (m *groupMember) interrupt() {
	m.leaving, m.onRunning = true, nil
	m.dropHooks()
}

// leave takes a member off its group's list.
func (m *groupMember) leave() {
	m.members = slices.DeleteFunc(m.members, func(other *groupMember) bool { return other == m })
	m.r.lifecycles.set(m.id, m.r.a.now, nil)
}

func (m *groupMember) end() {
	m.leave()
	m.r.terminate(m.id)
	m.become("Terminated")
}
