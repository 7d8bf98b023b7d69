package resolve

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/device"
	"github.com/belay-aws/belay/internal/link"
)

// Device returns a volume, an interface or an address as a parent. Each goes by
// its Name tag, and an address by its public IP too. vpc may be empty.
func (r Resolver) Device(ctx context.Context, sort device.Sort, reference, vpc string) (link.Parent, error) {
	list := func(ctx context.Context, r Resolver, _ []types.Filter) (all []Candidate, err error) {
		devices, err := sort.List(ctx, r.Clients.EC2(r.Region))
		for _, d := range devices {
			if vpc != "" && d.VPC != "" && d.VPC != vpc {
				continue
			}
			if all = append(all, Candidate{ID: d.ID, Name: d.Tags["Name"]}); d.PublicIP != "" {
				all = append(all, Candidate{ID: d.ID, Name: d.PublicIP})
			}
		}
		return all, err
	}
	id, err := r.Names(Sort{Noun: sort.Noun, Prefix: sort.Prefix, List: list}, "").ID(ctx, reference)
	return sort.Parent(r.Region, id), err
}
