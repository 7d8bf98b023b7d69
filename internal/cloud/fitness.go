package cloud

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/link"
)

// Unfit says why each instance that cannot take traffic cannot. Ids that are not
// instances' are passed over, and vpc may be empty.
func (c *Clients) Unfit(ctx context.Context, region, vpc string, ids []string) (map[string]*link.Problem, error) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !IsInstance(id) })
	instances, unread, err := c.ReachableInstances(ctx, region, ids)
	if err != nil {
		return nil, err
	}
	unfit := map[string]*link.Problem{}
	for _, id := range ids {
		if why := cmp.Or(unread[id], fitness(instances[id], region, vpc)); why != nil {
			unfit[id] = Explain(why)
		}
	}
	return unfit, nil
}

// IsInstance reports whether an id is an instance's.
func IsInstance(id string) bool { return strings.HasPrefix(id, "i-") }

// NameARunningOne is the cure for a member whose instance has ended.
const NameARunningOne = "name one that is running"

func fitness(instance types.Instance, region, vpc string) error {
	if instance.State == nil {
		return link.Doubt("EC2 has no such instance in %s: check the id and Region", region)
	}
	switch state, in := instance.State.Name, aws.ToString(instance.VpcId); {
	case state == types.InstanceStateNameTerminated || state == types.InstanceStateNameShuttingDown:
		return link.Gone("the instance is %s: %s", state, NameARunningOne)
	case vpc != "" && in != "" && in != vpc:
		return link.Fail("the instance is in %s, not in %s: name one in the load balancer's VPC", in, vpc)
	case state == types.InstanceStateNamePending:
		return link.Wait("the instance is pending")
	case state != types.InstanceStateNameRunning:
		return link.Doubt("the instance is %s: start it", state)
	}
	return nil
}

// Ailing is how a registered member reads whose instance is unfit.
func Ailing(problem *link.Problem) link.Seen {
	switch problem.Outlook {
	case link.Curable:
		return link.Seen{State: link.Pending, Reason: problem.Reason, Delayed: problem.Excused}
	case link.Doubtful:
		return link.Seen{State: link.Blocked, Reason: problem.Reason, Halted: true}
	default:
		return link.Seen{State: link.Broken, Reason: problem.Reason, Fatal: true, Halted: true}
	}
}

// Blame finds the members that made a load balancer refuse a batch. ids are the
// members' ids, by slot. If no instance is at fault it returns the refusal, so
// that the engine splits the batch.
func (c *Clients) Blame(ctx context.Context, region, vpc string, ids map[string]string, refusal error) error {
	var list []string
	for _, id := range ids {
		list = append(list, id)
	}
	slices.Sort(list)
	unfit, err := c.Unfit(ctx, region, vpc, list)
	if err != nil && len(list) == 1 {
		return err
	}
	culprits := link.Culprits{}
	for slot, id := range ids {
		// An instance that cannot be read is blamed only once it has been refused alone.
		if problem, ok := unfit[id]; ok && (!problem.Excused || len(list) == 1) {
			culprits[slot] = &link.Problem{Outlook: problem.Outlook, Reason: problem.Reason + " (" + Code(refusal) + ")", Excused: problem.Excused}
		}
	}
	switch {
	case len(culprits) > 0:
		return culprits
	case len(list) > 1:
		return refusal
	case IsInstance(list[0]) && c.justStarted(ctx, region, list[0]):
		return link.Wait("%s: the load balancer does not know of the instance yet", Cause(refusal))
	case IsInstance(list[0]):
		return link.Doubt("%s: check that the instance is running in the load balancer's VPC", Cause(refusal))
	}
	return link.Fail("%s: check that the target suits the group's type and VPC", Cause(refusal))
}

// justStarted reports whether an instance is so new that other services may not have heard that it runs.
func (c *Clients) justStarted(ctx context.Context, region, id string) bool {
	const news = 5 * time.Minute
	instance, err := c.Instance(ctx, region, id)
	return err != nil || State(instance) == "" || time.Since(aws.ToTime(instance.LaunchTime)) < news
}
