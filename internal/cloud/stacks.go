package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// Stack reads a stack, which is zero if there is no such stack.
func (c *Clients) Stack(ctx context.Context, region, nameOrID string) (types.Stack, error) {
	out, err := c.CloudFormation(region).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &nameOrID})
	switch {
	case Is(err, "ValidationError"):
		return types.Stack{}, nil
	case err != nil || len(out.Stacks) == 0:
		return types.Stack{}, err
	}
	return out.Stacks[0], nil
}

// StackStatus reads a stack's status, which is "" if there is no such stack.
func (c *Clients) StackStatus(ctx context.Context, region, nameOrID string) (types.StackStatus, error) {
	stack, err := c.Stack(ctx, region, nameOrID)
	return stack.StackStatus, err
}

// StackResources lists the resources that a stack has begun.
func StackResources(ctx context.Context, client cloudformation.ListStackResourcesAPIClient, stack string) ([]types.StackResourceSummary, error) {
	pages := cloudformation.NewListStackResourcesPaginator(client, &cloudformation.ListStackResourcesInput{StackName: &stack})
	return All(ctx, pages, func(page *cloudformation.ListStackResourcesOutput) []types.StackResourceSummary {
		return page.StackResourceSummaries
	})
}
