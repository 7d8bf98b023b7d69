package cloud

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// EC2's limits on one call: its filters, all their values, and each value's length.
const (
	MaxFilters      = 50
	MaxFilterValues = 200
	MaxFilterLength = 255
)

// PageSize is for reads of interfaces and volumes. Without one, EC2 sends them
// all at once or, in a large account, refuses the call.
const PageSize = 500

// Filter builds an EC2 filter. EC2 reads * and ? in values as wildcards, so
// pass users' text through Literal.
func Filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

var wildcards = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

// Literal escapes text so that an EC2 filter matches it exactly.
func Literal(text string) string { return wildcards.Replace(text) }

// Tag returns the value of an EC2 tag, or "".
func Tag(tags []types.Tag, key string) string {
	for _, tag := range tags {
		if aws.ToString(tag.Key) == key {
			return aws.ToString(tag.Value)
		}
	}
	return ""
}

// EachInstance visits every instance that passes the filters, a page at a time.
func (c *Clients) EachInstance(ctx context.Context, region string, filters []types.Filter, visit func(types.Instance)) error {
	pages := ec2.NewDescribeInstancesPaginator(c.EC2(region), &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(MaxFilterValues)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				visit(instance)
			}
		}
	}
	return nil
}

// Instances reads instances by id. One that EC2 does not know is left out: ids
// go in a filter, since one unknown id in InstanceIds would fail the call.
func (c *Clients) Instances(ctx context.Context, region string, ids []string) (map[string]types.Instance, error) {
	found := make(map[string]types.Instance, len(ids))
	for batch := range slices.Chunk(ids, MaxFilterValues) {
		err := c.EachInstance(ctx, region, []types.Filter{Filter("instance-id", batch...)}, func(i types.Instance) {
			found[aws.ToString(i.InstanceId)] = i
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}
