package sim_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

func signal(w *sim.World, instance string, status types.ResourceSignalStatus) error {
	_, err := w.Clients.CloudFormation(w.Region).SignalResource(w.T.Context(), &cloudformation.SignalResourceInput{
		StackName: aws.String("s"), LogicalResourceId: aws.String("ASG"), UniqueId: &instance, Status: status})
	return err
}

// fleet is a group of two whose instances send a signal, if status is one.
func fleet(w *sim.World, version string, status types.ResourceSignalStatus) sim.Resource {
	return sim.Group("ASG", sim.GroupSpec{
		Size: 2, Version: version, Creation: &sim.CreationPolicy{Count: 2}, Rolling: &sim.RollingUpdate{WaitOnSignals: true},
		Boot: func(id string) {
			if status != "" {
				_ = signal(w, id, status)
			}
		},
	})
}

func versions(w *sim.World) (all string) {
	for _, id := range w.Home.GroupMembers("s-ASG") {
		instance, _ := w.Home.Instance(id)
		all += cloud.Tag(instance.Tags, "version")
	}
	return all
}

func TestAGroupWaitsForItsSignals(t *testing.T) {
	for status, want := range map[types.ResourceSignalStatus]string{
		"SUCCESS": "CREATE_COMPLETE after 11s", "FAILURE": "Received FAILURE signal", "": "Failed to receive 2 resource signal(s)",
	} {
		sim.Run(t, playing("", nil), func(w *sim.World) {
			if result := w.Stack("s").Create(fleet(w, "1", status)); !strings.Contains(result.String(), want) {
				w.T.Errorf("got %s, want %s", result, want)
			}
			equal(w.T, "a signal to an idle stack", cloud.Code(signal(w, "i-late", "SUCCESS")), "ValidationError")
		})
	}
}

func TestARollingUpdateReplacesInstancesAndRollsBack(t *testing.T) {
	sim.Run(t, playing("", nil), func(w *sim.World) {
		s := w.Stack("s")
		s.Create(fleet(w, "1", "SUCCESS"))
		equal(w.T, "update", s.Update(fleet(w, "2", "SUCCESS")).Status+versions(w), "UPDATE_COMPLETE22")
		equal(w.T, "failed update", s.Update(fleet(w, "3", "FAILURE")).Status+versions(w), "UPDATE_ROLLBACK_COMPLETE22")
		equal(w.T, "delete", s.Delete().Status+versions(w), "DELETE_COMPLETE")
	})
}

func TestAReplacedServerEndsInCleanup(t *testing.T) {
	sim.Run(t, playing("", nil), func(w *sim.World) {
		s := w.Stack("s")
		s.Create(sim.Server("DB", "1", account.InstanceSpec{}))
		old := s.Ref("DB")
		s.Update(sim.Server("DB", "2", account.InstanceSpec{}))
		equal(w.T, "states", w.Home.State(old)+" "+w.Home.State(s.Ref("DB")), "terminated running")
	})
}

func TestOnlyMatchingEventsOfTheHomeRegionArrive(t *testing.T) {
	var got []string
	options := playing(sim.InstanceEvent, func(_ context.Context, _ sim.Env, payload json.RawMessage) (any, error) {
		var event events.EventBridgeEvent
		err := json.Unmarshal(payload, &event)
		got = append(got, event.Region+" "+event.DetailType)
		return nil, err
	})
	sim.Run(t, options, func(w *sim.World) {
		w.Deliver(func(sim.Function, json.RawMessage) []time.Duration { return []time.Duration{0, time.Minute} })
		away := w.Account.Region("eu-west-1")
		away.Launch(1, account.InstanceSpec{Subnets: away.AddVPC(account.VPCSpec{}).Subnets})
		w.Launch(1, nil)
		w.Settle()
	})
	const running = "us-east-1 EC2 Instance State-change Notification"
	equal(t, "events", got, []string{running, running})
}
