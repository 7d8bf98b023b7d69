package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/sosodev/duration"
)

// groupProperties are those of AWS::AutoScaling::AutoScalingGroup that the
// API lacks, or has in another shape.
type groupProperties struct {
	VPCZoneIdentifier []string
	CreationPolicy    struct {
		ResourceSignal *struct {
			Count   *int
			Timeout string
		}
	}
	UpdatePolicy struct{ AutoScalingRollingUpdate *rollingUpdate }
}

type rollingUpdate struct {
	MinInstancesInService int
	WaitOnResourceSignals bool
	PauseTime             string
}

// provisionGroup waits for signals as CloudFormation does.
func provisionGroup(ctx context.Context, q *request) string {
	if q.RequestType == cfn.RequestDelete {
		q.deleteGroup(ctx, q.PhysicalResourceID)
		return q.PhysicalResourceID
	}
	own, in := q.groupInput()
	signals, key := make(chan signal, maxLaunch), signalKey(q.StackID, q.LogicalResourceID)
	q.signals.Store(key, signals)
	defer q.signals.Delete(key)
	g := q.groups.define(ctx, in)
	old := g.members()
	g.resize(cmp.Or(in.DesiredCapacity, in.MinSize))
	if wanted := own.CreationPolicy.ResourceSignal; q.RequestType == cfn.RequestCreate && wanted != nil {
		if err := await(signals, *cmp.Or(wanted.Count, new(1)), wanted.Timeout); err != nil {
			q.deleteGroup(ctx, g.Name) // MiniStack sends no Delete for a failed Create
			panic(err)
		}
	}
	if policy := own.UpdatePolicy.AutoScalingRollingUpdate; policy != nil && q.replacesInstances() {
		return must(g.Name, g.roll(old, policy, signals))
	}
	return g.Name
}

func (q *request) groupInput() (groupProperties, *autoscaling.CreateAutoScalingGroupInput) {
	own, rest := properties[groupProperties](q.ResourceProperties), maps.Clone(q.ResourceProperties)
	rest["VPCZoneIdentifier"] = strings.Join(own.VPCZoneIdentifier, ",")
	in := properties[autoscaling.CreateAutoScalingGroupInput](rest)
	generated := stackName(q.StackID) + "-" + q.LogicalResourceID + "-" + rand.Text()[:12]
	in.AutoScalingGroupName = new(cmp.Or(optional(in.AutoScalingGroupName), q.PhysicalResourceID, generated))
	for key, value := range q.stackTags() {
		in.Tags = append(in.Tags, types.Tag{Key: &key, Value: &value})
	}
	return own, &in
}

func (q *request) replacesInstances() bool {
	return slices.ContainsFunc([]string{"LaunchTemplate", "MixedInstancesPolicy", "LaunchConfigurationName", "VPCZoneIdentifier"}, func(name string) bool {
		return !reflect.DeepEqual(q.OldResourceProperties[name], q.ResourceProperties[name])
	})
}

// deleteGroup lets the members pass their terminate hooks first.
func (q *request) deleteGroup(ctx context.Context, name string) {
	if q.groups.with(&name, func(g *group) { g.resize(new(int32(0))) }) != nil {
		return
	}
	waitUntil(ctx, func() bool { return len(q.model.GroupMembers(name)) == 0 })
	must(q.groups.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &name}))
}

// roll replaces members one at a time, retiring the old one first if enough remain.
func (g *group) roll(old []string, policy *rollingUpdate, signals chan signal) error {
	for _, id := range old {
		if !slices.Contains(g.members(), id) {
			continue
		}
		if len(g.members()) > policy.MinInstancesInService {
			g.model.ScaleIn(g.Name, id)
		}
		g.model.ScaleOut(g.Name, 1)
		if policy.WaitOnResourceSignals {
			if err := await(signals, 1, policy.PauseTime); err != nil {
				return err
			}
		}
		g.model.ScaleIn(g.Name, id)
	}
	return nil
}

type signal struct{ id, status string }

func signalKey(stack, logicalID string) string { return stackName(stack) + " " + logicalID }

// signal delivers a SignalResource call, and reports whether a group was waiting.
func (r *region) signal(form url.Values) bool {
	waiting, ok := r.signals.Load(signalKey(form.Get("StackName"), form.Get("LogicalResourceId")))
	if ok {
		waiting.(chan signal) <- signal{form.Get("UniqueId"), form.Get("Status")}
	}
	return ok
}

func await(signals chan signal, count int, timeout string) error {
	expired := time.After(must(duration.Parse(cmp.Or(timeout, "PT5M"))).ToTimeDuration())
	for succeeded := map[string]bool{}; len(succeeded) < count; {
		select {
		case s := <-signals:
			if s.status != "SUCCESS" {
				return fmt.Errorf("received FAILURE signal with UniqueId %s", s.id)
			}
			succeeded[s.id] = true
		case <-expired:
			return fmt.Errorf("received %d SUCCESS signal(s) out of %d before the timeout", len(succeeded), count)
		}
	}
	return nil
}
