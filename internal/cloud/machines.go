package cloud

import (
	"context"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Instance reads one instance. Its State is "" if EC2 does not know it.
func (c *Clients) Instance(ctx context.Context, region, id string) (types.Instance, error) {
	found, err := c.Instances(ctx, region, []string{id})
	return found[id], err
}

// State returns an instance's state, or "".
func State(instance types.Instance) types.InstanceStateName {
	if instance.State == nil {
		return ""
	}
	return instance.State.Name
}

// Ended reports whether an instance will never run again.
func Ended(instance types.Instance) bool {
	return State(instance) == types.InstanceStateNameShuttingDown || State(instance) == types.InstanceStateNameTerminated
}

// Zone returns an instance's Availability Zone, or "".
func Zone(instance types.Instance) string {
	if instance.Placement == nil {
		return ""
	}
	return aws.ToString(instance.Placement.AvailabilityZone)
}

// InterfaceAt returns an instance's interface at a device index, or the zero one.
func InterfaceAt(instance types.Instance, index string) types.InstanceNetworkInterface {
	for _, eni := range instance.NetworkInterfaces {
		if at := eni.Attachment; at != nil && aws.ToInt32(at.NetworkCardIndex) == 0 && strconv.Itoa(int(aws.ToInt32(at.DeviceIndex))) == index {
			return eni
		}
	}
	return types.InstanceNetworkInterface{}
}

// TagMap returns EC2 tags by key.
func TagMap(tags []types.Tag) map[string]string {
	byKey := make(map[string]string, len(tags))
	for _, tag := range tags {
		byKey[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return byKey
}

// PlacementGroups returns the placement groups that pass the filters and have not been deleted.
func (c *Clients) PlacementGroups(ctx context.Context, region string, filters ...types.Filter) ([]types.PlacementGroup, error) {
	out, err := c.EC2(region).DescribePlacementGroups(ctx, &ec2.DescribePlacementGroupsInput{Filters: filters})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(out.PlacementGroups, func(g types.PlacementGroup) bool { return g.State == types.PlacementGroupStateDeleted }), nil
}
