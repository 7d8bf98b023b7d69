package proxy

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/belay-aws/belay/internal/sim/account"
)

// compute answers the EC2 calls with which a user sets the scene. Belay makes
// none of them, so the model has only builders for them.
type compute struct{ *region }

func tagsFor(kind types.ResourceType, specifications []types.TagSpecification) map[string]string {
	tags := map[string]string{}
	for _, s := range specifications {
		if s.ResourceType == kind {
			addTags(tags, s.Tags)
		}
	}
	return tags
}

func addTags(to map[string]string, tags []types.Tag) {
	for _, tag := range tags {
		to[optional(tag.Key)] = optional(tag.Value)
	}
}

// fromTemplate reads what the model can use from one of MiniStack's launch templates.
func (r *region) fromTemplate(ctx context.Context, id, name, version *string) account.InstanceSpec {
	spec := account.InstanceSpec{Tags: map[string]string{}}
	if id == nil && name == nil {
		return spec
	}
	versions := must(r.mirror.ec2.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: id, LaunchTemplateName: name, Versions: []string{cmp.Or(optional(version), "$Default")},
	})).LaunchTemplateVersions
	if len(versions) == 0 {
		panic(refuse("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s", optional(version)))
	}
	data := optional(versions[0].LaunchTemplateData)
	for _, s := range data.TagSpecifications {
		if s.ResourceType == types.ResourceTypeInstance {
			addTags(spec.Tags, s.Tags)
		}
	}
	spec.Type, spec.Profile = string(data.InstanceType), profileName(optional(data.IamInstanceProfile).Name, optional(data.IamInstanceProfile).Arn)
	return spec
}

func profileName(name, arn *string) string {
	_, last := path.Split(optional(cmp.Or(name, arn)))
	return last
}

// defaultSubnet returns the default VPC's subnet in a zone, or in any if that is "".
func (r *region) defaultSubnet(ctx context.Context, zone string) string {
	for _, subnet := range must(r.mirror.ec2.DescribeSubnets(ctx, nil)).Subnets {
		if optional(subnet.DefaultForAz) && (zone == "" || zone == optional(subnet.AvailabilityZone)) {
			return *subnet.SubnetId
		}
	}
	panic(refuse("MissingInput", "No subnets found for the default VPC in zone '%s'. Please specify a subnet.", zone))
}

const maxLaunch = 10_000

func (c compute) RunInstances(ctx context.Context, in *ec2.RunInstancesInput) (*ec2.RunInstancesOutput, error) {
	count, template, placement := int(optional(in.MaxCount)), optional(in.LaunchTemplate), optional(in.Placement)
	if count < 1 || count > maxLaunch {
		return nil, refuse("InvalidParameterValue", "MaxCount must be from 1 to %d", maxLaunch)
	}
	spec := c.fromTemplate(ctx, template.LaunchTemplateId, template.LaunchTemplateName, template.Version)
	maps.Copy(spec.Tags, tagsFor(types.ResourceTypeInstance, in.TagSpecifications))
	spec.Type = cmp.Or(string(in.InstanceType), spec.Type)
	spec.Profile = cmp.Or(profileName(optional(in.IamInstanceProfile).Name, optional(in.IamInstanceProfile).Arn), spec.Profile)
	spec.PlacementGroup, spec.Tenancy, spec.Spot = optional(placement.GroupName), placement.Tenancy, in.InstanceMarketOptions != nil
	subnet := optional(in.SubnetId)
	if len(in.NetworkInterfaces) > 0 {
		subnet = cmp.Or(subnet, optional(in.NetworkInterfaces[0].SubnetId))
	}
	if subnet == "" {
		subnet = c.defaultSubnet(ctx, optional(placement.AvailabilityZone))
	}
	spec.Subnets = []string{subnet}
	out := &ec2.RunInstancesOutput{OwnerId: new(c.proxy.model.ID())}
	for _, id := range c.model.Launch(count, spec) {
		instance, _ := c.model.Instance(id)
		out.Instances, out.ReservationId = append(out.Instances, instance), new("r"+id[1:])
	}
	return out, nil
}

func (c compute) instances(ctx context.Context, ids ...string) (found []types.Instance) {
	if len(ids) == 0 {
		panic(refuse("MissingParameter", "The request must contain the parameter InstanceId"))
	}
	for _, reservation := range must(c.model.Direct().EC2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: ids})).Reservations {
		found = append(found, reservation.Instances...)
	}
	return found
}

func (c compute) TerminateInstances(ctx context.Context, in *ec2.TerminateInstancesInput) (*ec2.TerminateInstancesOutput, error) {
	out := &ec2.TerminateInstancesOutput{}
	for _, was := range c.instances(ctx, in.InstanceIds...) {
		c.model.Terminate(*was.InstanceId)
		now, _ := c.model.Instance(*was.InstanceId)
		out.TerminatingInstances = append(out.TerminatingInstances, types.InstanceStateChange{InstanceId: was.InstanceId, PreviousState: was.State, CurrentState: now.State})
	}
	return out, nil
}

func (c compute) ModifyInstanceAttribute(ctx context.Context, in *ec2.ModifyInstanceAttributeInput) (*ec2.ModifyInstanceAttributeOutput, error) {
	if in.SourceDestCheck == nil {
		return nil, refuse("UnsupportedOperation", "The local stack can change only SourceDestCheck")
	}
	_, err := c.model.Direct().EC2.ModifyNetworkInterfaceAttribute(ctx, &ec2.ModifyNetworkInterfaceAttributeInput{
		NetworkInterfaceId: c.instances(ctx, optional(in.InstanceId))[0].NetworkInterfaces[0].NetworkInterfaceId, SourceDestCheck: in.SourceDestCheck,
	})
	return &ec2.ModifyInstanceAttributeOutput{}, err
}

func (c compute) CreateTags(_ context.Context, in *ec2.CreateTagsInput) (*ec2.CreateTagsOutput, error) {
	return &ec2.CreateTagsOutput{}, c.retag(in.Resources, in.Tags, c.model.Tag)
}

func (c compute) DeleteTags(_ context.Context, in *ec2.DeleteTagsInput) (*ec2.DeleteTagsOutput, error) {
	return &ec2.DeleteTagsOutput{}, c.retag(in.Resources, in.Tags, func(id, key, _ string) error { return c.model.Untag(id, key) })
}

// retag edits the model's resources, and leaves the others to MiniStack.
func (c compute) retag(ids []string, tags []types.Tag, edit func(id, key, value string) error) (rest error) {
	for _, id := range ids {
		prefix, _, _ := strings.Cut(id, "-")
		if !slices.Contains([]string{"i", "vol", "eni", "eipalloc", "rtb"}, prefix) || c.mirror.native(id) {
			rest = errUpstream
			continue
		}
		for _, tag := range tags {
			if err := edit(id, optional(tag.Key), optional(tag.Value)); err != nil {
				return err
			}
		}
	}
	return rest
}

func (c compute) CreateVolume(_ context.Context, in *ec2.CreateVolumeInput) (*ec2.CreateVolumeOutput, error) {
	id := c.model.AddVolume(optional(in.AvailabilityZone), tagsFor(types.ResourceTypeVolume, in.TagSpecifications))
	return &ec2.CreateVolumeOutput{VolumeId: &id, AvailabilityZone: in.AvailabilityZone, Size: in.Size, State: types.VolumeStateAvailable}, nil
}

func (c compute) DeleteVolume(ctx context.Context, in *ec2.DeleteVolumeInput) (*ec2.DeleteVolumeOutput, error) {
	id := optional(in.VolumeId)
	if len(must(c.model.Direct().EC2.DescribeVolumes(ctx, &ec2.DescribeVolumesInput{VolumeIds: []string{id}})).Volumes[0].Attachments) > 0 {
		return nil, refuse("VolumeInUse", "Volume %s is currently attached", id)
	}
	c.model.Remove(id)
	return &ec2.DeleteVolumeOutput{}, nil
}

func (c compute) networkInterface(ctx context.Context, id string) *types.NetworkInterface {
	return &must(c.model.Direct().EC2.DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{NetworkInterfaceIds: []string{id}})).NetworkInterfaces[0]
}

func (c compute) CreateNetworkInterface(ctx context.Context, in *ec2.CreateNetworkInterfaceInput) (*ec2.CreateNetworkInterfaceOutput, error) {
	id := c.model.AddInterface(optional(in.SubnetId), tagsFor(types.ResourceTypeNetworkInterface, in.TagSpecifications))
	return &ec2.CreateNetworkInterfaceOutput{NetworkInterface: c.networkInterface(ctx, id)}, nil
}

func (c compute) DeleteNetworkInterface(ctx context.Context, in *ec2.DeleteNetworkInterfaceInput) (*ec2.DeleteNetworkInterfaceOutput, error) {
	id := optional(in.NetworkInterfaceId)
	if c.networkInterface(ctx, id).Attachment != nil {
		return nil, refuse("InvalidNetworkInterface.InUse", "Interface %s is currently in use", id)
	}
	c.model.Remove(id)
	return &ec2.DeleteNetworkInterfaceOutput{}, nil
}

func (c compute) address(ctx context.Context, id string) types.Address {
	return must(c.model.Direct().EC2.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{AllocationIds: []string{id}})).Addresses[0]
}

func (c compute) AllocateAddress(ctx context.Context, in *ec2.AllocateAddressInput) (*ec2.AllocateAddressOutput, error) {
	address := c.address(ctx, c.model.AddAddress(tagsFor(types.ResourceTypeElasticIp, in.TagSpecifications)))
	return &ec2.AllocateAddressOutput{AllocationId: address.AllocationId, PublicIp: address.PublicIp, Domain: address.Domain}, nil
}

func (c compute) ReleaseAddress(ctx context.Context, in *ec2.ReleaseAddressInput) (*ec2.ReleaseAddressOutput, error) {
	id := optional(in.AllocationId)
	if c.address(ctx, id).AssociationId != nil {
		return nil, refuse("InvalidIPAddress.InUse", "Address %s is in use", id)
	}
	c.model.Remove(id)
	return &ec2.ReleaseAddressOutput{}, nil
}
