package launch

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/belay-aws/belay/internal/cloud"
)

// hint says that an instance is worth a look, and what the look should show
// once reads have caught up.
type hint struct {
	Instance string `json:"Instance,omitempty"`
	// State is the state that EC2 announced.
	State string `json:"State,omitempty"`
	// Hook is whether Auto Scaling announced a lifecycle action.
	Hook bool `json:"Hook,omitempty"`
	// HookBegan is when it did.
	HookBegan time.Time `json:"HookBegan,omitzero"`
	// Launched is whether Auto Scaling announced the end of a launch.
	Launched bool `json:"Launched,omitempty"`
	// Tags are the changed tags that rules care about; "" stands for one removed.
	Tags map[string]string `json:"Tags,omitempty"`
	// Tagged is when they changed.
	Tagged time.Time `json:"Tagged,omitzero"`
	// Spot is when EC2 warned of an interruption, which no read would show.
	Spot time.Time `json:"Spot,omitzero"`
	// Rule is the rule whose change this is about. With no Instance, it asks for a scan.
	Rule string `json:"Rule,omitempty"`
	// Freed says that another instance may have given up what this one waits for.
	Freed bool `json:"Freed,omitempty"`
	// At is when the hint was stored.
	At time.Time `json:"At"`
}

// key lets a repeat take the place of the original.
func (h hint) key() string {
	switch {
	case h.Rule != "":
		return h.Instance + "/rule/" + h.Rule
	case h.Freed:
		return h.Instance + "/freed"
	case h.Hook:
		return h.Instance + "/hook"
	case h.Tags != nil:
		return h.Instance + "/tags"
	case !h.Spot.IsZero():
		return h.Instance + "/spot/" + h.Spot.Format(time.RFC3339)
	}
	return h.Instance + "/" + h.State
}

// parseEvent returns an event's hint, or false for one that is of no use.
func parseEvent(raw json.RawMessage, region string) (h hint, ok bool) {
	var event events.EventBridgeEvent
	var detail struct {
		Instance    string            `json:"instance-id"`
		State       string            `json:"state"`
		Member      string            `json:"EC2InstanceId"`
		ChangedTags []string          `json:"changed-tag-keys"`
		Tags        map[string]string `json:"tags"`
	}
	if json.Unmarshal(raw, &event) != nil || json.Unmarshal(event.Detail, &detail) != nil || event.Region != region {
		return h, false
	}
	switch event.Source + " " + event.DetailType {
	case "aws.ec2 EC2 Instance State-change Notification":
		h = hint{Instance: detail.Instance, State: detail.State}
	case "aws.ec2 EC2 Spot Instance Interruption Warning":
		h = hint{Instance: detail.Instance, Spot: event.Time}
	case "aws.autoscaling EC2 Instance-launch Lifecycle Action", "aws.autoscaling EC2 Instance-terminate Lifecycle Action":
		h = hint{Instance: detail.Member, Hook: true, HookBegan: event.Time}
	case "aws.autoscaling EC2 Instance Launch Successful": // the only sign that a running instance has left a warm pool
		h = hint{Instance: detail.Member, Launched: true}
	case "aws.tag Tag Change on Resource":
		h.Tags, h.Tagged = map[string]string{}, event.Time
		for _, key := range detail.ChangedTags {
			h.Tags[key] = detail.Tags[key]
		}
		if len(event.Resources) > 0 {
			_, h.Instance, _ = strings.Cut(event.Resources[0], ":instance/")
		}
	}
	return h, isInstance(h.Instance) && len(h.State) <= 32 && h.State != "pending"
}

// Handle takes in one event from EventBridge.
func (f Fleet) Handle(ctx context.Context, raw json.RawMessage) error {
	h, ok := parseEvent(raw, f.Region)
	if !ok {
		f.Log.InfoContext(ctx, "an event was skipped: it is not about an instance in this Region")
		return nil
	}
	var wanted bool
	err := cloud.Retry(ctx, patience, func() error {
		rules, err := f.Rules(ctx)
		if wanted = h.matters(versions(active(rules))); err != nil || !wanted {
			return err
		}
		return f.post(ctx, h)
	})
	if err != nil || !wanted {
		return err
	}
	return f.drain(ctx)
}

// matters reports whether any rule could care, and drops the tags that none reads.
func (h hint) matters(rules []*Rule) bool {
	for key := range h.Tags {
		if !slices.ContainsFunc(rules, func(r *Rule) bool {
			_, matched := r.Match.Tags[key]
			detached := key == groupTag && h.Tags[key] == ""
			return matched || detached || key == r.ReadyTag || r.Signal && key == logicalIDTag
		}) {
			delete(h.Tags, key)
		}
	}
	if h.Launched { // A rule that names a launch hook has heard of the launch already.
		return slices.ContainsFunc(rules, func(r *Rule) bool { return r.LaunchHook == "" })
	}
	return len(rules) > 0 && (h.Tags == nil || len(h.Tags) > 0)
}

// isNews reports whether the hint comes from something that has happened, and not from a look at the fleet.
func (h hint) isNews() bool { return h.Freed || h.State != "" || h.Hook || h.Tags != nil }

// shown reports whether a read has caught up with the hint.
func (h hint) shown(i *instance) bool {
	switch {
	case i == nil:
		return h.State == "" && !h.Hook && h.Tags == nil && h.Spot.IsZero()
	case h.Hook:
		return i.waits() && i.tags[groupTag] != ""
	case i.ended():
		return true
	case h.Launched:
		return !cloud.Joining(i.lifecycle)
	case h.State == "running":
		return i.state == h.State && len(i.tags) > 0 // tags may come after the instance
	case h.State != "":
		return i.state == h.State || h.State == "stopping" && i.state == "stopped"
	}
	for key, value := range h.Tags {
		if i.tags[key] != value {
			return false
		}
	}
	return true
}
