package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/customresource"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/resolve"
)

// inquiry finds what a name means, and gathers all that bears on it. The ledger
// must be readable; what else cannot be read becomes a note.
type inquiry struct {
	*survey
	flags viewFlags
	known []link.Parent
}

func (q *inquiry) find(ctx context.Context, name string) (subjects []subject, err error) {
	if parsed, err := arn.Parse(name); err == nil && parsed.Service == "cloudformation" && parsed.Region != q.Region {
		return nil, misuse("that stack is in %s: add --region %[1]s", parsed.Region)
	}
	if q.known, err = q.ledger.Parents(ctx); err != nil {
		return nil, err
	}
	if id := instanceID(name); id != "" {
		return q.instance(ctx, id)
	}
	if subjects, err = q.stack(ctx, name); err != nil {
		return nil, err
	}
	parents, err := q.parentsCalled(ctx, name)
	if subjects = append(subjects, parents...); err != nil || len(subjects) > 0 {
		return subjects, err
	}
	return q.named(ctx, name)
}

// parentsCalled explains the parents with an id, an ARN or a name of their own.
func (q *inquiry) parentsCalled(ctx context.Context, name string) ([]subject, error) {
	return cloud.Gather(slices.DeleteFunc(slices.Clone(q.known), func(parent link.Parent) bool {
		id := q.Engine.ResourceID(parent)
		if arn.IsARN(name) && arn.IsARN(id) {
			return name != id
		}
		return name != parent.Key() && !strings.EqualFold(shortID(name), shortID(id))
	}), func(parent link.Parent) (subject, error) { return q.parent(ctx, parent) })
}

// instanceID returns the id in an instance's id, ARN or owner id, or "".
func instanceID(name string) string {
	if id := strings.ToLower(name[strings.LastIndex(name, "/")+1:]); resolve.IsID(id, "i") {
		return id
	}
	return ""
}

// named explains the instances and parents with a Name tag.
func (q *inquiry) named(ctx context.Context, name string) ([]subject, error) {
	ids, err := q.tagged(ctx, "Name", name)
	if most := q.flags.most(5); len(ids) > most {
		return nil, problem("%d resources are named %q, such as %s: give an id, or add --all", len(ids), name, link.Summarize(ids, ", "))
	}
	found, unread := cloud.Gather(ids, func(id string) ([]subject, error) {
		if cloud.IsInstance(id) {
			return q.instance(ctx, id)
		}
		return q.parentsCalled(ctx, id)
	})
	return slices.Concat(found...), errors.Join(err, unread)
}

// tagged returns the ids of the EC2 resources with a tag.
func (q *inquiry) tagged(ctx context.Context, key, value string) ([]string, error) {
	filters := []types.Filter{cloud.Filter("key", key), cloud.Filter("value", cloud.Literal(value))}
	pages := ec2.NewDescribeTagsPaginator(q.Clients.EC2(q.Region), &ec2.DescribeTagsInput{Filters: filters})
	ids, err := cloud.All(ctx, pages, func(page *ec2.DescribeTagsOutput) []string {
		return each(page.Tags, func(tag types.TagDescription) string { return aws.ToString(tag.ResourceId) })
	})
	slices.Sort(ids)
	return ids, err
}

// resources returns the owners that STACK, STACK/RESOURCE, a stack's ARN or an owner id stands for.
func (s *session) resources(ctx context.Context, name string) (stack string, owners []*ledger.Owner, err error) {
	stack, logicalID, _ := strings.Cut(shortID(name), "/")
	exact, _ := customresource.StackResource(name)
	if stack = cmp.Or(exact, stack); !stackName.MatchString(stack) {
		return "", nil, nil
	}
	owners, err = s.ledger.StackOwners(ctx, stack)
	return stack, slices.DeleteFunc(owners, func(o *ledger.Owner) bool {
		_, own := customresource.StackResource(o.ID)
		return o.ID != name && (exact != "" || logicalID != "" && !strings.EqualFold(own, logicalID))
	}), err
}
