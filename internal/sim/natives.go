package sim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/sim/account"
)

// versionTag says which version of its resource an instance was launched from.
const versionTag = "version"

// stamped gives instances the tags that CloudFormation adds, and the VPC's
// subnets if they name none.
func (c Change) stamped(spec account.InstanceSpec, version string) account.InstanceSpec {
	tags := map[string]string{
		"aws:cloudformation:stack-name": c.Stack.Name, "aws:cloudformation:stack-id": c.StackID,
		"aws:cloudformation:logical-id": c.LogicalResourceID, versionTag: version,
	}
	maps.Copy(tags, spec.Tags)
	if spec.Tags = tags; spec.Subnets == nil {
		spec.Subnets = c.Stack.w.VPC.Subnets
	}
	return spec
}

// await polls as CloudFormation does, until the condition is met or ctx ends.
func await(ctx context.Context, met func() bool) error {
	for !met() {
		if !sleep(ctx, 2*time.Second) {
			return errCancelled
		}
	}
	return nil
}

// Server returns an EC2 instance, whose Ref is its id. A new version replaces
// it: the new one is launched first, and the old one is terminated in cleanup.
func Server(logicalID, version string, spec account.InstanceSpec) Resource {
	return Resource{LogicalID: logicalID, Type: "AWS::EC2::Instance", Props: Props{"Version": version}, Native: func(ctx context.Context, c Change) Outcome {
		home, id := c.Stack.w.Home, c.PhysicalResourceID
		if c.RequestType == cfn.RequestDelete {
			home.Terminate(id)
			return Outcome{Err: await(ctx, func() bool { return home.State(id) != types.InstanceStateNameShuttingDown })}
		}
		id = home.Launch(1, c.stamped(spec, version))[0]
		return Outcome{PhysicalID: id, Err: await(ctx, func() bool { return home.State(id) != types.InstanceStateNamePending })}
	}}
}

// GroupSpec describes an Auto Scaling group in a stack. Its Name defaults to
// the stack's name and the logical id, joined by a hyphen.
type GroupSpec struct {
	account.GroupSpec
	Size int
	// Version stands for the launch template's. A new one starts the update policy.
	Version  string
	Creation *CreationPolicy
	Rolling  *RollingUpdate
	// Replacing makes a new version a second group, with the version after its
	// name, which must meet Creation before the first is deleted.
	Replacing bool
	// Boot is the user data of each instance that the stack launches. It runs
	// in a goroutine of its own once the instance is running, and may sleep.
	Boot func(instance string)
}

// CreationPolicy makes a stack wait for signals. Zero fields take AWS's defaults.
type CreationPolicy struct {
	Count             int
	Timeout           time.Duration
	MinSuccessPercent int
}

// RollingUpdate replaces instances in batches. Zero fields take AWS's defaults.
type RollingUpdate struct {
	MaxBatchSize, MinInService int
	WaitOnSignals              bool
	PauseTime                  time.Duration
	MinSuccessPercent          int
}

const signalTimeout = 5 * time.Minute

// Group returns an Auto Scaling group, whose Ref is its name.
func Group(logicalID string, spec GroupSpec) Resource {
	props := Props{"Version": spec.Version, "Size": spec.Size}
	return Resource{LogicalID: logicalID, Type: "AWS::AutoScaling::AutoScalingGroup", Props: props, Native: func(ctx context.Context, c Change) Outcome {
		g := scalingGroup{GroupSpec: spec, Change: c, home: c.Stack.w.Home}
		g.Name, g.Instance = cmp.Or(c.PhysicalResourceID, spec.Name, c.Stack.Name+"-"+logicalID), c.stamped(spec.Instance, spec.Version)
		if c.RequestType == cfn.RequestDelete {
			return Outcome{Err: g.delete(ctx)}
		}
		var stop func()
		g.inbox, stop = c.Stack.listen(logicalID)
		defer stop()
		change := g.create
		switch replace := spec.Replacing && c.OldResourceProperties["Version"] != spec.Version; {
		case c.RequestType == cfn.RequestUpdate && replace:
			g.Name += "-" + spec.Version
		case c.RequestType == cfn.RequestUpdate:
			change = g.update
		}
		return Outcome{PhysicalID: g.Name, Err: change(ctx)}
	}}
}

type scalingGroup struct {
	GroupSpec
	Change
	home  *account.Region
	inbox *signals
}

func (g *scalingGroup) create(ctx context.Context) error {
	g.home.PutGroup(g.GroupSpec.GroupSpec)
	launched := g.launch(g.Size)
	if p := g.Creation; p != nil {
		count := cmp.Or(p.Count, 1)
		_, err := g.collect(ctx, nil, count, tolerated(count, p.MinSuccessPercent), cmp.Or(p.Timeout, signalTimeout))
		return err
	}
	return g.stabilize(ctx, launched)
}

func tolerated(count, minSuccessPercent int) int {
	return count * (100 - cmp.Or(minSuccessPercent, 100)) / 100
}

func (g *scalingGroup) launch(n int) []string {
	w, ids := g.Stack.w, g.home.ScaleOut(g.Name, n)
	for _, id := range ids {
		if g.Boot != nil {
			w.work(func() {
				if await(w.ctx, func() bool { return g.home.State(id) != types.InstanceStateNamePending }) == nil {
					g.Boot(id)
				}
			})
		}
	}
	return ids
}

// stabilize waits until the instances are in service or gone.
func (g *scalingGroup) stabilize(ctx context.Context, ids []string) error {
	return await(ctx, func() bool {
		return !slices.ContainsFunc(g.home.GroupMembers(g.Name), func(id string) bool {
			return slices.Contains(ids, id) && g.home.Lifecycle(id) != "InService"
		})
	})
}

// collect waits for signals from the given instances, or from any, and returns
// how many failed or never came.
func (g *scalingGroup) collect(ctx context.Context, ids []string, count, spare int, timeout time.Duration) (int, error) {
	timed, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	successes, failed := g.Stack.awaitSignals(timed, g.inbox, func(id string) bool { return ids == nil || slices.Contains(ids, id) }, count, spare)
	switch short := max(0, count-successes); {
	case ctx.Err() != nil:
		return short, errCancelled
	case len(failed) > spare:
		return short, fmt.Errorf("%s: Received FAILURE signal with UniqueId %s", g.LogicalResourceID, failed[0])
	case short > spare:
		return short, fmt.Errorf("%s: Failed to receive %d resource signal(s) within the specified duration", g.LogicalResourceID, short)
	default:
		return short, nil
	}
}

func (g *scalingGroup) update(ctx context.Context) error {
	g.home.PutGroup(g.GroupSpec.GroupSpec)
	members := slices.DeleteFunc(g.home.GroupMembers(g.Name), func(id string) bool { return g.home.Lifecycle(id) != "InService" })
	keep := min(g.Size, len(members))
	g.home.ScaleIn(g.Name, members[keep:]...)
	outdated := slices.DeleteFunc(members[:keep], func(id string) bool {
		instance, _ := g.home.Instance(id)
		return cloud.Tag(instance.Tags, versionTag) == g.Version
	})
	if err := g.stabilize(ctx, g.launch(g.Size-keep)); err != nil || g.Rolling == nil {
		return err
	}
	spare := tolerated(len(outdated), g.Rolling.MinSuccessPercent)
	for batch := range slices.Chunk(outdated, cmp.Or(g.Rolling.MaxBatchSize, 1)) {
		failed, err := g.replace(ctx, batch, spare)
		if spare -= failed; err != nil {
			return err
		}
	}
	return nil
}

// replace swaps one batch, launching first only if MinInService needs that.
func (g *scalingGroup) replace(ctx context.Context, old []string, spare int) (failed int, err error) {
	retire := func() error {
		g.home.ScaleIn(g.Name, old...)
		return g.stabilize(ctx, old)
	}
	launchFirst := g.Size-len(old) < g.Rolling.MinInService
	if !launchFirst {
		if err := retire(); err != nil {
			return 0, err
		}
	}
	fresh := g.launch(len(old))
	if g.Rolling.WaitOnSignals {
		failed, err = g.collect(ctx, fresh, len(fresh), spare, cmp.Or(g.Rolling.PauseTime, signalTimeout))
	} else if err = g.stabilize(ctx, fresh); err == nil && !sleep(ctx, g.Rolling.PauseTime) {
		err = errCancelled
	}
	if err == nil && launchFirst {
		err = retire()
	}
	return failed, err
}

func (g *scalingGroup) delete(ctx context.Context) error {
	members := g.home.GroupMembers(g.Name)
	g.home.ScaleIn(g.Name, members...)
	err := g.stabilize(ctx, members)
	g.home.DeleteGroup(g.Name)
	return err
}
