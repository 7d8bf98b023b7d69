package sim

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
)

const sweepEvery = time.Minute

func (w *World) schedule() {
	for sleep(w.ctx, sweepEvery) {
		w.deliver(Sweep, encode(events.EventBridgeEvent{
			Version: "0", ID: uuid(int(time.Now().Unix())), DetailType: "Scheduled Event", Source: "aws.events", AccountID: AccountID,
			Time: time.Now().UTC(), Region: w.Region, Resources: []string{w.arn(EventBridge, "rule/belay-sweep")}, Detail: json.RawMessage("{}"),
		}))
	}
}

// Emit puts an event on the default bus of its Region. It reaches the provider
// if the provider's rules match it.
func (w *World) Emit(event events.EventBridgeEvent) {
	if event.Region == w.Region && matches(event) && w.ctx.Err() == nil {
		w.deliver(InstanceEvent, encode(event))
	}
}

// matches mirrors the event patterns in template.yaml.
func matches(event events.EventBridgeEvent) bool {
	var detail struct {
		State, Service string
		ResourceType   string `json:"resource-type"`
	}
	if json.Unmarshal(event.Detail, &detail) != nil {
		return false
	}
	switch event.Source + " " + event.DetailType {
	case "aws.ec2 EC2 Instance State-change Notification":
		return detail.State != "pending"
	case "aws.tag Tag Change on Resource":
		return detail.Service == "ec2" && detail.ResourceType == "instance"
	case "aws.ec2 EC2 Spot Instance Interruption Warning",
		"aws.autoscaling EC2 Instance Launch Successful",
		"aws.autoscaling EC2 Instance-launch Lifecycle Action",
		"aws.autoscaling EC2 Instance-terminate Lifecycle Action":
		return true
	}
	return false
}

// Published is an event that the provider put on the bus.
type Published struct {
	At                         time.Time
	Source, DetailType, Detail string
	Resources                  []string
}

// Published returns the provider's events: all of them, or those of the given
// detail types.
func (w *World) Published(detailTypes ...string) []Published {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.published), func(p Published) bool {
		return len(detailTypes) > 0 && !slices.Contains(detailTypes, p.DetailType)
	})
}

type busClient struct {
	w      *World
	region string
}

func (c busClient) PutEvents(ctx context.Context, in *eventbridge.PutEventsInput, _ ...func(*eventbridge.Options)) (*eventbridge.PutEventsOutput, error) {
	const maxEntries = 10
	var out eventbridge.PutEventsOutput
	err := c.w.call(ctx, Call{Service: EventBridge, Action: "PutEvents", Region: c.region, Write: true, Input: in}, c.w.latency.API, func() error {
		if len(in.Entries) == 0 || len(in.Entries) > maxEntries || len(encode(in.Entries)) > maxPayloadBytes {
			c.w.complain("PutEvents takes 1 to %d entries of 256 KiB in all, and got %d", maxEntries, len(in.Entries))
			return invalid("The entries are too few, too many or too large")
		}
		out.Entries = nil
		for _, entry := range in.Entries {
			p := Published{time.Now(), aws.ToString(entry.Source), aws.ToString(entry.DetailType), aws.ToString(entry.Detail), entry.Resources}
			if p.Source == "" || p.DetailType == "" || json.Unmarshal([]byte(p.Detail), new(map[string]any)) != nil {
				c.w.complain("an event needs a source, a detail type and a JSON object: %+v", p)
			}
			out.Entries = append(out.Entries, types.PutEventsResultEntry{EventId: aws.String(c.w.newID())})
			c.w.mu.Lock()
			c.w.published = append(c.w.published, p)
			c.w.mu.Unlock()
		}
		return nil
	})
	return unless(err, &out)
}
