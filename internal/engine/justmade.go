package engine

import (
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// Reads may miss a resource for a minute after it is made. A wrong id is not
// worth that wait, so Belay asks the stack whether it has just made anything.

// JustMade returns the physical ids of what an owner's stack made before a request
// began, so lately that a read at some time may not have shown them.
func (e *Engine) JustMade(ctx context.Context, owner string, began, read time.Time) (ids []string, err error) {
	stack, own := link.StackResource(owner)
	if stack == "" || read.Sub(began) >= plan.Stale {
		return nil, nil
	}
	resources, err := cloud.StackResources(ctx, e.Clients.CloudFormation(e.Region), stack)
	if cloud.Refused(err) {
		return nil, nil
	}
	for _, r := range resources {
		made := strings.HasSuffix(string(r.ResourceStatus), "_COMPLETE") && aws.ToString(r.LogicalResourceId) != own
		if made && read.Sub(aws.ToTime(r.LastUpdatedTimestamp)) < plan.Stale {
			ids = append(ids, aws.ToString(r.PhysicalResourceId))
		}
	}
	return ids, err
}

// followChanges tells the book of each request that has met a doubt just after its stack has made something.
func (s *session) followChanges(ctx context.Context, read time.Time) {
	for _, owner := range s.book.Value.Doubting() {
		entry := s.book.Value.Entries[owner]
		if s.stackAsked[owner] == entry.Step {
			continue
		}
		made, err := s.JustMade(ctx, owner, entry.Began, read)
		s.stackAsked[owner] = entry.Step
		entry.FollowsChange = len(made) > 0 || err != nil
	}
}
