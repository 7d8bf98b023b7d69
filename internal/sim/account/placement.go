package account

import (
	"cmp"
	"context"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const maxSpread = 7 // running instances in one zone

// AddPlacementGroup builds a placement group and returns its name.
func (r *Region) AddPlacementGroup(name string, strategy types.PlacementStrategy) string {
	defer r.build("CreatePlacementGroup")()
	r.placements.set(name, r.a.stamp(), r.newPlacement(name, strategy, nil))
	r.link(KindPlacementGroup, name, "", string(strategy))
	return name
}

func (r *Region) newPlacement(name string, strategy types.PlacementStrategy, tags []types.Tag) *types.PlacementGroup {
	return &types.PlacementGroup{
		GroupName: &name, GroupId: new(r.newID("pg")), GroupArn: new(r.arn("ec2", "placement-group/"+name)), Tags: tags,
		Strategy: strategy, State: types.PlacementGroupStateAvailable,
		SpreadLevel: pick(strategy == types.PlacementStrategySpread, types.SpreadLevelRack, ""),
	}
}

func placementOf(i *types.Instance) string { return aws.ToString(i.Placement.GroupName) }

// crowded reports whether the instance's spread group would be over its limit.
func (r *Region) crowded(i *types.Instance, starting map[string]bool) bool {
	if orZero(r.placements.get(placementOf(i))).Strategy != types.PlacementStrategySpread {
		return false
	}
	n := 0
	for id, other := range r.instances.all {
		state := stateOf(other)
		if placementOf(other) == placementOf(i) && r.zoneOf(id) == r.zoneOf(*i.InstanceId) && (starting[id] || state != stopped && state != terminated) {
			n++
		}
	}
	return n > maxSpread
}

func (c ec2Client) CreatePlacementGroup(ctx context.Context, in *ec2.CreatePlacementGroupInput, _ ...func(*ec2.Options)) (*ec2.CreatePlacementGroupOutput, error) {
	return serve(ctx, c.client, "CreatePlacementGroup", in, func() (*ec2.CreatePlacementGroupOutput, error) {
		name := aws.ToString(in.GroupName)
		tags, err := tagsFor(types.ResourceTypePlacementGroup, in.TagSpecifications)
		switch {
		case err != nil:
			return nil, err
		case name == "" || len(name) > 255 || in.Strategy == "":
			return nil, refuse("InvalidParameterValue", "A placement group needs a strategy and a name of 1 to 255 characters")
		case c.placements.get(name) != nil:
			return nil, refuse("InvalidPlacementGroup.Duplicate", "The placement group '%s' already exists.", name)
		}
		g := c.newPlacement(name, in.Strategy, tags)
		g.SpreadLevel = cmp.Or(in.SpreadLevel, g.SpreadLevel)
		c.placements.set(name, c.born(), g)
		c.link(KindPlacementGroup, name, "", string(in.Strategy))
		return &ec2.CreatePlacementGroupOutput{PlacementGroup: new(*g)}, nil
	})
}

func (c ec2Client) DeletePlacementGroup(ctx context.Context, in *ec2.DeletePlacementGroupInput, _ ...func(*ec2.Options)) (*ec2.DeletePlacementGroupOutput, error) {
	return change[ec2.DeletePlacementGroupOutput](ctx, c.client, "DeletePlacementGroup", in, func() error {
		if _, err := c.placements.need(in.GroupName); err != nil {
			return err
		}
		name := *in.GroupName
		for _, i := range c.instances.all {
			if placementOf(i) == name && stateOf(i) != terminated {
				return refuse("InvalidPlacementGroup.InUse", "The placement group '%s' is in use and may not be deleted.", name)
			}
		}
		c.placements.set(name, c.a.now, nil)
		c.link(KindPlacementGroup, name, "", "")
		return nil
	})
}

func (c ec2Client) DescribePlacementGroups(ctx context.Context, in *ec2.DescribePlacementGroupsInput, _ ...func(*ec2.Options)) (*ec2.DescribePlacementGroupsOutput, error) {
	return serve(ctx, c.client, "DescribePlacementGroups", in, func() (*ec2.DescribePlacementGroupsOutput, error) {
		found, err := c.placements.describeBy(c.a, in.GroupNames, in.Filters, "group-id", in.GroupIds, placementSchema.notFound)
		return &ec2.DescribePlacementGroupsOutput{PlacementGroups: found}, err
	})
}

// askedPlacement returns the group that a call names, or an empty one for none.
func (r *Region) askedPlacement(in *ec2.ModifyInstancePlacementInput) (*types.PlacementGroup, error) {
	switch {
	case in.GroupId != nil:
		found, err := r.placements.describeBy(r.a, nil, nil, "group-id", one(in.GroupId), placementSchema.notFound)
		return &append(found, types.PlacementGroup{})[0], err
	case in.GroupName == nil:
		return nil, refuse("InvalidParameterCombination", "The only attribute that is modelled is the placement group")
	case *in.GroupName == "":
		return &types.PlacementGroup{GroupName: new("")}, nil
	}
	return r.placements.need(in.GroupName)
}

func (c ec2Client) ModifyInstancePlacement(ctx context.Context, in *ec2.ModifyInstancePlacementInput, _ ...func(*ec2.Options)) (*ec2.ModifyInstancePlacementOutput, error) {
	return serve(ctx, c.client, "ModifyInstancePlacement", in, func() (*ec2.ModifyInstancePlacementOutput, error) {
		instance, missing := c.instances.need(in.InstanceId)
		g, err := c.askedPlacement(in)
		if err := cmp.Or(missing, err); err != nil {
			return nil, err
		}
		placement := *instance.Placement
		if stateOf(instance) != stopped {
			return nil, refuse("InvalidInstanceState", "The instance '%s' must be in the 'stopped' state to change its placement.", *in.InstanceId)
		}
		if g.Strategy == types.PlacementStrategySpread && cmp.Or(placement.Tenancy, types.TenancyDefault) != types.TenancyDefault {
			return nil, refuse("InvalidParameterCombination", "Spread placement groups take only instances with default tenancy.")
		}
		placement.GroupName, placement.GroupId = g.GroupName, g.GroupId
		c.instances.edit(*in.InstanceId, c.a.now, func(i *types.Instance) { i.Placement = &placement })
		c.link(KindPlacement, *in.InstanceId, "", *g.GroupName)
		return &ec2.ModifyInstancePlacementOutput{Return: new(true)}, nil
	})
}

// hasStore knows the storage families, and those with a d after the generation.
var hasStore = regexp.MustCompile(`^(i|im|is|d|h)\d|^[a-z]+\d+[a-z]*d[a-z]*\.`).MatchString

func (c ec2Client) DescribeInstanceTypes(ctx context.Context, in *ec2.DescribeInstanceTypesInput, _ ...func(*ec2.Options)) (*ec2.DescribeInstanceTypesOutput, error) {
	return serve(ctx, c.client, "DescribeInstanceTypes", in, func() (*ec2.DescribeInstanceTypesOutput, error) {
		if len(in.InstanceTypes) == 0 || len(in.InstanceTypes) > 100 || len(in.Filters) > 0 {
			return nil, refuse("InvalidParameterValue", "Only a list of 1 to 100 instance types, with no filter, is modelled")
		}
		return &ec2.DescribeInstanceTypesOutput{InstanceTypes: mapped(in.InstanceTypes, func(t types.InstanceType) types.InstanceTypeInfo {
			return types.InstanceTypeInfo{
				InstanceType: t, InstanceStorageSupported: new(hasStore(string(t))),
				NetworkInfo:        &types.NetworkInfo{MaximumNetworkInterfaces: new(int32(maxInterfaces))},
				PlacementGroupInfo: &types.PlacementGroupInfo{SupportedStrategies: []types.PlacementGroupStrategy{"partition", "spread"}},
			}
		})}, nil
	})
}
