package customresource

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
	"github.com/belay-aws/belay/internal/spec"
)

// Patient builds again while a problem may come from a lagging read, as when the
// stack has only just made a subnet. A doubt that outlasts the lag is final.
func Patient(build Builder) Builder {
	return func(ctx context.Context, job *Job, resource spec.Resource) (order Order, err error) {
		err = cloud.Retry(ctx, plan.Settle, func() (err error) {
			order, err = build(ctx, job, resource)
			return err
		})
		if err != nil && cloud.Explain(err).Outlook == link.Doubtful {
			err = link.Gone("%s", cloud.Explain(err).Reason)
		}
		return order, err
	}
}

// distinct refuses two spellings of one thing, which only show once both are resolved.
func distinct(property string, resolved []string) error {
	positions := make(map[string]int, len(resolved))
	for i, id := range resolved {
		if first, twice := positions[id]; twice {
			return link.Fail("%s[%d] and %[1]s[%[3]d] are both %s: remove one", property, first, i, id)
		}
		positions[id] = i
	}
	return nil
}

func subnetIDs(subnets []types.Subnet) (ids []string) {
	for _, s := range subnets {
		ids = append(ids, aws.ToString(s.SubnetId))
	}
	return ids
}
