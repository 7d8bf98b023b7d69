// Package nat readies an instance to be a route's target: it finds the
// interface that the route is to name, and has it forward others' traffic.
package nat

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/device"
	"github.com/belay-aws/belay/internal/link"
)

const (
	finderName    = "finder"
	forwarderName = "forwarding"
	indexPrefix   = "DeviceIndex "
)

// Finder is the kind that gives the id of an instance's interface as an output.
// Its claims only verify. A Region has one parent, so instances share a read.
type Finder struct{ Clients *cloud.Clients }

// Find returns the claim that an instance has an interface at an index, and the
// placeholder for that interface's id.
func Find(region, instance string, index int) (claim link.Claim, id string) {
	place := indexPrefix + strconv.Itoa(index)
	parent := link.Parent{Kind: finderName, Region: region, ID: "interfaces"}
	return link.Claim{Parent: parent, Link: link.Link{Slot: place + " of " + instance}, Verify: true}, link.Output(place)
}

// Traits implements link.Kind.
func (Finder) Traits() link.Traits { return link.Traits{Name: finderName, Noun: "instance"} }

// Observe implements link.Kind.
func (f Finder) Observe(ctx context.Context, parent link.Parent, links []link.Tracked) (link.View, error) {
	places, ids := make([]string, len(links)), make([]string, len(links))
	for i, l := range links {
		places[i], ids[i], _ = strings.Cut(l.Slot, " of ")
	}
	instances, err := f.Clients.Instances(ctx, parent.Region, slices.Compact(slices.Sorted(slices.Values(ids))))
	view := link.View{Slots: make(map[string]link.Seen, len(links))}
	for i, l := range links {
		seen := link.Seen{State: link.Pending, Reason: "no interface is attached there: add a NetworkInterface to Attach, or correct DeviceIndex"}
		eni := cloud.InterfaceAt(instances[ids[i]], strings.TrimPrefix(places[i], indexPrefix))
		if eni.Attachment != nil && eni.Attachment.Status == types.AttachmentStatusAttached {
			seen = link.Seen{State: link.Working, Outputs: map[string]string{places[i]: aws.ToString(eni.NetworkInterfaceId)}}
		}
		view.Slots[l.Slot] = seen
	}
	return view, err
}

// Attach implements link.Kind.
func (Finder) Attach(_ context.Context, _ link.Parent, changes []link.Change) error {
	return link.Fail("%s is only looked up", changes[0].Slot)
}

// Detach implements link.Kind.
func (f Finder) Detach(ctx context.Context, parent link.Parent, changes []link.Change) error {
	return f.Attach(ctx, parent, changes)
}

// Forwarder is the kind whose one link is that an interface's source/destination
// check is off. The interface is the parent, so that the link is counted across
// the instances that it passes between.
type Forwarder struct{ Clients *cloud.Clients }

// Forward returns the claim that an interface's check is off.
func Forward(region, id string) link.Claim {
	return link.Claim{Parent: link.Parent{Kind: forwarderName, Region: region, ID: id}, Link: link.Link{Slot: "forwarding"}}
}

// Traits implements link.Kind.
func (Forwarder) Traits() link.Traits {
	return link.Traits{Name: forwarderName, Noun: device.Interfaces.Noun, Needs: link.Routes}
}

// Observe implements link.Kind.
func (f Forwarder) Observe(ctx context.Context, parent link.Parent, links []link.Tracked) (link.View, error) {
	d, err := device.Interfaces.Get(ctx, f.Clients, parent)
	seen := link.Seen{State: link.Working}
	if !d.Forwards {
		seen = link.Seen{Reason: fmt.Sprintf("the source/destination check of %s is on, so it would drop the route's traffic (set DisableSourceDestCheck)", d.Hold("").Holder)}
	}
	return link.View{Gone: d.ID == "", Slots: map[string]link.Seen{links[0].Slot: seen}}, err
}

// Attach implements link.Kind.
func (f Forwarder) Attach(ctx context.Context, parent link.Parent, _ []link.Change) error {
	return f.check(ctx, parent, false)
}

// Detach implements link.Kind.
func (f Forwarder) Detach(ctx context.Context, parent link.Parent, _ []link.Change) error {
	return f.check(ctx, parent, true)
}

func (f Forwarder) check(ctx context.Context, parent link.Parent, on bool) error {
	_, err := f.Clients.EC2(parent.Region).ModifyNetworkInterfaceAttribute(ctx, &ec2.ModifyNetworkInterfaceAttributeInput{
		NetworkInterfaceId: &parent.ID, SourceDestCheck: &types.AttributeBooleanValue{Value: &on},
	})
	if cloud.Is(err, "InvalidNetworkInterfaceID.NotFound") {
		return link.Wait("the interface no longer exists")
	}
	return err
}

// Tags implements link.Tagged.
func (f Forwarder) Tags(ctx context.Context, parent link.Parent) (map[string]string, error) {
	d, err := device.Interfaces.Get(ctx, f.Clients, parent)
	return d.Tags, err
}
