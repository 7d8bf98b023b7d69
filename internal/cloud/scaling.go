package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Groups reads the Auto Scaling groups with those names, or all of them.
func (c *Clients) Groups(ctx context.Context, region string, names ...string) ([]types.AutoScalingGroup, error) {
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(c.AutoScaling(region), &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: names})
	return All(ctx, pages, func(page *autoscaling.DescribeAutoScalingGroupsOutput) []types.AutoScalingGroup {
		return page.AutoScalingGroups
	})
}
