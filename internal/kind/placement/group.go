package placement

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/creation"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

const (
	groupName = "spread"
	// sinceMemo is when the group was first found too full to delete.
	sinceMemo = "since"
	// emptying is how long its members are given to leave: their links end together with its own.
	emptying = plan.Stale + plan.Grace
)

// Group is the kind whose one link is that a spread placement group exists.
type Group struct {
	Clients *cloud.Clients
	// RequiredTag, as key or key=value, is put on each new group.
	RequiredTag string
}

// GroupClaim returns the claim that a group exist.
func GroupClaim(region, name string) link.Claim {
	return link.Claim{Parent: link.Parent{Kind: groupName, Region: region, ID: name}, Link: link.Link{Slot: name}}
}

// Traits implements link.Kind.
func (Group) Traits() link.Traits {
	return link.Traits{Name: groupName, Noun: "placement group", Needs: link.Placement}
}

// Observe implements link.Kind.
func (g Group) Observe(ctx context.Context, parent link.Parent, _ []link.Tracked) (link.View, error) {
	groups, err := g.Clients.PlacementGroups(ctx, parent.Region, cloud.Filter("group-name", cloud.Literal(parent.ID)))
	var seen link.Seen
	switch {
	case len(groups) == 0:
	case groups[0].State == types.PlacementGroupStateDeleting:
		seen = link.Seen{State: link.Leaving, Reason: "it is being deleted"}
	case groups[0].Strategy != types.PlacementStrategySpread:
		seen = link.Seen{State: link.Broken, Fatal: true, Reason: "a group of that name exists and is not a spread group: delete it, or set PlacementGroup"}
	case groups[0].State == types.PlacementGroupStateAvailable:
		seen = link.Seen{State: link.Working}
	default:
		seen = link.Seen{State: link.Pending, Reason: "it is " + string(groups[0].State)}
	}
	return link.View{Slots: map[string]link.Seen{parent.ID: seen}}, err
}

// Tags implements link.Tagged. A group that has yet to be made will have the required tag.
func (g Group) Tags(ctx context.Context, parent link.Parent) (map[string]string, error) {
	groups, err := g.Clients.PlacementGroups(ctx, parent.Region, cloud.Filter("group-name", cloud.Literal(parent.ID)))
	if len(groups) == 0 {
		return creation.Required(g.RequiredTag), err
	}
	return cloud.TagMap(groups[0].Tags), nil
}

// Attach implements link.Kind.
func (g Group) Attach(ctx context.Context, parent link.Parent, _ []link.Change) error {
	in := &ec2.CreatePlacementGroupInput{GroupName: &parent.ID, Strategy: types.PlacementStrategySpread}
	for key, value := range creation.Required(g.RequiredTag) {
		in.TagSpecifications = []types.TagSpecification{{ResourceType: types.ResourceTypePlacementGroup, Tags: []types.Tag{{Key: &key, Value: &value}}}}
	}
	_, err := g.Clients.EC2(parent.Region).CreatePlacementGroup(ctx, in)
	if cloud.Is(err, "InvalidPlacementGroup.Duplicate") {
		return nil // the name is the resource's own, so an earlier try made it
	}
	return err
}

// Detach implements link.Kind.
func (g Group) Detach(ctx context.Context, parent link.Parent, changes []link.Change) error {
	change := changes[0]
	if !change.Ours {
		return change.Remember(sinceMemo, "")
	}
	_, err := g.Clients.EC2(parent.Region).DeletePlacementGroup(ctx, &ec2.DeletePlacementGroupInput{GroupName: &parent.ID})
	switch {
	case err == nil || cloud.Is(err, "InvalidPlacementGroup.Unknown"):
		return change.Remember(sinceMemo, "")
	case !cloud.Is(err, "InvalidPlacementGroup.InUse"):
		return err
	}
	since, err := time.Parse(time.RFC3339, change.Memo[sinceMemo])
	if err != nil {
		if err := change.Remember(sinceMemo, time.Now().Format(time.RFC3339)); err != nil {
			return err
		}
	} else if time.Since(since) > emptying {
		return link.Leave("it was left, because instances are still in it: delete it once they are gone")
	}
	return link.Wait("instances are still in it")
}
