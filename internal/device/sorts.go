package device

import (
	"cmp"
	"context"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
)

// The sorts of device.
var (
	Volumes    = Sort{Name: "volume", Noun: "volume", Prefix: "vol", idFilter: "volume-id", List: volumes}
	Interfaces = Sort{Name: "interface", Noun: "network interface", Prefix: "eni", idFilter: "network-interface-id", List: interfaces}
	Addresses  = Sort{Name: "address", Noun: "Elastic IP address", Prefix: "eipalloc", idFilter: "allocation-id", List: addresses}
)

// states reads an attachment's state. A volume is busy while its detach hangs.
var states = map[string]link.State{"attaching": link.Pending, "attached": link.Working, "detaching": link.Leaving, "busy": link.Leaving}

func volumes(ctx context.Context, client cloud.EC2, filters ...types.Filter) ([]Device, error) {
	pages := ec2.NewDescribeVolumesPaginator(client, &ec2.DescribeVolumesInput{Filters: filters, MaxResults: aws.Int32(cloud.PageSize)})
	return cloud.All(ctx, pages, func(page *ec2.DescribeVolumesOutput) (all []Device) {
		for _, v := range page.Volumes {
			if v.State == types.VolumeStateDeleting || v.State == types.VolumeStateDeleted {
				continue
			}
			d := Device{ID: aws.ToString(v.VolumeId), Zone: aws.ToString(v.AvailabilityZone), Tags: cloud.TagMap(v.Tags)}
			for _, at := range v.Attachments {
				if state, live := states[string(at.State)]; live {
					holder := cmp.Or(aws.ToString(at.InstanceId), aws.ToString(at.AssociatedResource), "a service")
					d.Holds = append(d.Holds, Hold{Holder: holder, Place: aws.ToString(at.Device), State: state})
				}
			}
			all = append(all, d)
		}
		return all
	})
}

func interfaces(ctx context.Context, client cloud.EC2, filters ...types.Filter) ([]Device, error) {
	pages := ec2.NewDescribeNetworkInterfacesPaginator(client, &ec2.DescribeNetworkInterfacesInput{Filters: filters, MaxResults: aws.Int32(cloud.PageSize)})
	return cloud.All(ctx, pages, func(page *ec2.DescribeNetworkInterfacesOutput) (all []Device) {
		for _, eni := range page.NetworkInterfaces {
			d := Device{
				ID: aws.ToString(eni.NetworkInterfaceId), Zone: aws.ToString(eni.AvailabilityZone), VPC: aws.ToString(eni.VpcId),
				Tags: cloud.TagMap(eni.TagSet), Forwards: eni.SourceDestCheck != nil && !*eni.SourceDestCheck,
			}
			if at := eni.Attachment; at != nil && states[string(at.Status)] != link.Absent {
				d.Holds = []Hold{{
					Holder: cmp.Or(aws.ToString(at.InstanceId), aws.ToString(at.InstanceOwnerId), "a service"),
					Place:  strconv.Itoa(int(aws.ToInt32(at.DeviceIndex))), Handle: aws.ToString(at.AttachmentId), State: states[string(at.Status)],
				}}
			}
			all = append(all, d)
		}
		return all
	})
}

func addresses(ctx context.Context, client cloud.EC2, filters ...types.Filter) (all []Device, err error) {
	out, err := client.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: filters})
	if err != nil {
		return nil, err
	}
	for _, a := range out.Addresses {
		d := Device{ID: aws.ToString(a.AllocationId), PublicIP: aws.ToString(a.PublicIp), Tags: cloud.TagMap(a.Tags)}
		if handle, eni := aws.ToString(a.AssociationId), aws.ToString(a.NetworkInterfaceId); handle != "" {
			d.Holds = []Hold{{
				Holder: cmp.Or(aws.ToString(a.InstanceId), eni, handle),
				Place:  eni + " " + aws.ToString(a.PrivateIpAddress), Handle: handle, State: link.Working,
			}}
		}
		all = append(all, d)
	}
	return all, nil
}
