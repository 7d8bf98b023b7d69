package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// StackStatus reads a stack's status, which is "" if there is no such stack.
func (c *Clients) StackStatus(ctx context.Context, region, stack string) (types.StackStatus, error) {
	out, err := c.CloudFormation(region).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &stack})
	switch {
	case Is(err, "ValidationError"):
		return "", nil
	case err != nil || len(out.Stacks) == 0:
		return "", err
	}
	return out.Stacks[0].StackStatus, nil
}

// StackResources lists the resources that a stack has begun.
func (c *Clients) StackResources(ctx context.Context, region, stack string) ([]types.StackResourceSummary, error) {
	pages := cloudformation.NewListStackResourcesPaginator(c.CloudFormation(region), &cloudformation.ListStackResourcesInput{StackName: &stack})
	return All(ctx, pages, func(page *cloudformation.ListStackResourcesOutput) []types.StackResourceSummary {
		return page.StackResourceSummaries
	})
}
