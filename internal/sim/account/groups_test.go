package account_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/belay-aws/belay/internal/sim/account"
)

const launchAction = "EC2 Instance-launch Lifecycle Action"

func (w *world) addGroup(size int) {
	w.r.AddGroup(account.GroupSpec{Name: "fleet", Instance: w.spec, Size: size, Balancers: []string{w.tg}, Hooks: []account.Hook{
		{Name: "in", Timeout: 5 * time.Minute}, {Name: "out", Terminate: true},
	}})
}

func (w *world) proceed(hook, id string) string {
	return code(w.AutoScaling.CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: new("fleet"), LifecycleHookName: &hook, InstanceId: &id, LifecycleActionResult: new("CONTINUE"),
	}))
}

func (w *world) stands(id, lifecycle string, condition account.Condition) {
	w.Helper()
	w.is([]any{w.r.Lifecycle(id), w.r.Member(w.tg, id).Condition}, []any{lifecycle, condition})
}

func TestGroups(t *testing.T) {
	promises{
		"a group registers after launch hooks and drains before terminate hooks": func(w *world) {
			w.addGroup(0)
			id := w.r.ScaleOut("fleet", 1)[0]
			wait(time.Minute)
			w.stands(id, "Pending:Wait", account.Absent)
			w.is([]string{w.proceed("in", id), w.proceed("in", id)}, []string{"", "ValidationError"})
			w.stands(id, "InService", account.Initial)
			w.r.ScaleIn("fleet", id)
			w.stands(id, "Terminating", account.Draining)
			wait(drain)
			w.stands(id, "Terminating:Wait", account.Absent)
			w.is(w.proceed("out", id), "")
			w.is(string(w.r.State(id)), "shutting-down")
		},
		"a heartbeat puts off the default result": func(w *world) {
			w.addGroup(0)
			id := w.r.ScaleOut("fleet", 1)[0]
			wait(4 * time.Minute)
			token := w.details(launchAction, "LifecycleActionToken")[0].(string)
			ok(w.AutoScaling.RecordLifecycleActionHeartbeat(ctx, &autoscaling.RecordLifecycleActionHeartbeatInput{
				AutoScalingGroupName: new("fleet"), LifecycleHookName: new("in"), LifecycleActionToken: &token,
			}))
			wait(4 * time.Minute)
			w.stands(id, "Pending:Wait", account.Absent)
			wait(time.Minute)
			w.stands(id, "Terminating:Wait", account.Absent)
		},
		"a warm instance meets the launch hook twice": func(w *world) {
			w.addGroup(0)
			id := w.r.Warm("fleet", 1)[0]
			wait(time.Minute)
			w.is(w.proceed("in", id), "")
			wait(time.Minute)
			w.stands(id, "Warmed:Stopped", account.Absent)
			w.is(w.r.ScaleOut("fleet", 1), []string{id})
			wait(time.Minute)
			w.is(w.details(launchAction, "Origin"), []any{"EC2", "WarmPool"})
			w.is(w.details(launchAction, "Destination"), []any{"WarmPool", "AutoScalingGroup"})
		},
		"a stopped member is retired": func(w *world) {
			w.addGroup(1)
			id := w.r.GroupMembers("fleet")[0]
			w.stands(id, "InService", account.Healthy)
			w.is(w.r.Stop(id), nil)
			wait(time.Minute)
			w.stands(id, "Terminating", account.Draining)
		},
		"a detached balancer shows until its members have drained": func(w *world) {
			w.addGroup(1)
			name, names := new("fleet"), []string{w.lb}
			states := func() (list []string) {
				for _, lb := range ok(w.AutoScaling.DescribeLoadBalancers(ctx, &autoscaling.DescribeLoadBalancersInput{AutoScalingGroupName: name})).LoadBalancers {
					list = append(list, *lb.State)
				}
				wait(drain)
				return list
			}
			ok(w.AutoScaling.AttachLoadBalancers(ctx, &autoscaling.AttachLoadBalancersInput{AutoScalingGroupName: name, LoadBalancerNames: names}))
			w.is([][]string{states(), states()}, [][]string{{"Added"}, {"InService"}})
			ok(w.AutoScaling.DetachLoadBalancers(ctx, &autoscaling.DetachLoadBalancersInput{AutoScalingGroupName: name, LoadBalancerNames: names}))
			w.is([][]string{states(), states()}, [][]string{{"Removing"}, nil})
		},
	}.keep(t, account.Options{})
}
