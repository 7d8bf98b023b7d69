package sim

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// progress is how far CloudFormation has got with one resource.
type progress struct {
	resourceType, physicalID, status string
	at                               time.Time
}

// setTemplate returns the template that it replaces.
func (s *Stack) setTemplate(template []Resource) (previous []Resource) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	previous, s.template = s.template, template
	return previous
}

// noteProgress records that a request is IN_PROGRESS, COMPLETE or FAILED.
func (s *Stack) noteProgress(request cfn.Event, stage string) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	id := request.LogicalResourceID
	if now := s.resources[id]; request.RequestType == cfn.RequestDelete && now != nil && now.physicalID != request.PhysicalResourceID {
		return // the logical id now stands for its replacement
	}
	status := strings.ToUpper(string(request.RequestType)) + "_" + stage
	s.progress[id] = progress{request.ResourceType, request.PhysicalResourceID, status, time.Now()}
}

// forgetDropped ends the record of the resources that a cleanup has removed.
func (s *Stack) forgetDropped() {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	maps.DeleteFunc(s.progress, func(id string, _ progress) bool { return s.resources[id] == nil })
}

// GetTemplate gives each resource's logical id and type, as JSON.
func (c cfnClient) GetTemplate(ctx context.Context, in *cloudformation.GetTemplateInput, _ ...func(*cloudformation.Options)) (*cloudformation.GetTemplateOutput, error) {
	var out cloudformation.GetTemplateOutput
	err := c.readStack(ctx, "GetTemplate", in, in.StackName, func(stack *incarnation) error {
		resources := Props{}
		for _, r := range stack.template {
			resources[r.LogicalID] = Props{"Type": r.Type}
		}
		out.TemplateBody = aws.String(string(encode(Props{"Resources": resources})))
		return nil
	})
	return unless(err, &out)
}

// DescribeStackResource knows a resource only once CloudFormation has begun it.
func (c cfnClient) DescribeStackResource(ctx context.Context, in *cloudformation.DescribeStackResourceInput, _ ...func(*cloudformation.Options)) (*cloudformation.DescribeStackResourceOutput, error) {
	var out cloudformation.DescribeStackResourceOutput
	err := c.readStack(ctx, "DescribeStackResource", in, in.StackName, func(stack *incarnation) error {
		logicalID := aws.ToString(in.LogicalResourceId)
		p, begun := stack.progress[logicalID]
		if !begun {
			return invalid("Resource %s does not exist for stack %s", logicalID, aws.ToString(in.StackName))
		}
		out.StackResourceDetail = &types.StackResourceDetail{
			StackId: &stack.id, StackName: &stack.name, LogicalResourceId: &logicalID, ResourceType: &p.resourceType,
			ResourceStatus: types.ResourceStatus(p.status), LastUpdatedTimestamp: &p.at,
		}
		if p.physicalID != "" {
			out.StackResourceDetail.PhysicalResourceId = &p.physicalID
		}
		return nil
	})
	return unless(err, &out)
}

// ListStackResources lists the resources that CloudFormation has begun, on one page.
func (c cfnClient) ListStackResources(ctx context.Context, in *cloudformation.ListStackResourcesInput, _ ...func(*cloudformation.Options)) (*cloudformation.ListStackResourcesOutput, error) {
	var out cloudformation.ListStackResourcesOutput
	err := c.readStack(ctx, "ListStackResources", in, in.StackName, func(stack *incarnation) error {
		for _, logicalID := range slices.Sorted(maps.Keys(stack.progress)) {
			p := stack.progress[logicalID]
			out.StackResourceSummaries = append(out.StackResourceSummaries, types.StackResourceSummary{
				LogicalResourceId: &logicalID, PhysicalResourceId: &p.physicalID, ResourceType: &p.resourceType,
				ResourceStatus: types.ResourceStatus(p.status), LastUpdatedTimestamp: &p.at,
			})
		}
		return nil
	})
	return unless(err, &out)
}
