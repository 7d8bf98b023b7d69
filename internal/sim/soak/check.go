package soak

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

type checker struct {
	*record
	Outcome
}

func judge(r *record) Outcome {
	c := &checker{record: r, Outcome: Outcome{Tally: map[string]int{"faults": len(r.setbacks)}}}
	for _, a := range r.asks {
		c.checkAnswer(a)
	}
	for _, request := range r.superseded {
		c.checkSuperseded(request)
	}
	for link := range r.changes {
		c.checkLink(link)
	}
	for _, o := range r.owners {
		c.checkRepairs(o)
	}
	for _, call := range r.w.Calls() {
		c.checkRegion(call)
	}
	var refused time.Time
	for _, write := range r.w.Writes() {
		if write.Err != nil {
			refused = write.Done
		} else if write.At.Sub(refused) > r.blind {
			c.checkNeeded(write)
		}
	}
	for _, request := range r.guards {
		c.checkGuard(request)
	}
	c.checkFleets()
	c.checkHolders()
	c.checkSleepers()
	c.checkShared()
	c.checkSignals()
	c.checkLedger()
	slices.SortStableFunc(c.Violations, func(a, b Violation) int { return a.At.Compare(b.At) })
	return c.Outcome
}

func (c *checker) flag(guarantee int, at time.Time, format string, args ...any) {
	c.Violations = append(c.Violations, Violation{guarantee, at, fmt.Sprintf(format, args...)})
}

// checkRegion holds a call that names a target group to its ARN's Region and
// account. Classic names are the same in both Regions, so a wrong call there
// shows as a link that nobody asked for, or a failure without a cause.
func (c *checker) checkRegion(call sim.Made) {
	var arns []string
	switch in := call.Input.(type) {
	case *elbv2.DescribeTargetGroupsInput:
		arns = in.TargetGroupArns
	case *elbv2.DescribeTargetHealthInput:
		arns = []string{aws.ToString(in.TargetGroupArn)}
	case *elbv2.RegisterTargetsInput:
		arns = []string{aws.ToString(in.TargetGroupArn)}
	case *elbv2.DeregisterTargetsInput:
		arns = []string{aws.ToString(in.TargetGroupArn)}
	}
	for _, arn := range arns {
		if !strings.Contains(arn, ":"+call.Region+":"+sim.AccountID+":") {
			c.flag(9, call.At, "%s for %s went to %s", call.Action, arn, call.Region)
		}
	}
}

// checkNeeded flags a write that changed nothing, although reads had had the
// time to show that. After a fault or a refusal, Belay may not know what it has done.
func (c *checker) checkNeeded(write sim.Made) {
	// StartInstances is also the one read of an instance's state that cannot lag.
	if write.Service == "autoscaling" || write.Service == sim.CloudFormation || write.Action == "StartInstances" || c.lost(write.At, write.Done) > 0 {
		return
	}
	if !slices.ContainsFunc(c.journal, func(change account.Change) bool {
		return !change.At.After(write.Done) && write.At.Sub(change.At) < account.MaxLag+5*time.Second
	}) {
		c.flag(6, write.Done, "%s changed nothing, in an account that was at rest", write)
	}
}

// checkRepairs wants the links of Drift: repair back by the time all is at rest.
func (c *checker) checkRepairs(o owner) {
	a := o.base(c.rested)
	if a == nil || !a.Repair || a.Verify || len(a.later) > 0 && a.later[0].Sent.Before(c.rested) {
		return
	}
	if a.rollback() && a.warned() && a.hasBalancer() && c.recreated(c.ruleWant(a, ""), a.Sent.Add(-c.blind), a.answered) {
		return // Reads showed no load balancer to go back to.
	}
	for _, w := range a.wants {
		last := c.last(w.Link, c.rested)
		switch {
		case last.New == w.value || c.unfit(w, last.At, c.rested) || c.contested(a, w, c.rested, c.rested):
		case c.recreated(w, a.Sent.Add(-c.blind), c.rested):
			c.flag(11, c.rested, "%s of %s did not follow its load balancer, which was made anew", w, a)
		default:
			c.flag(6, c.rested, "%s of %s was not repaired", w, a)
		}
	}
}

// checkGuard wants capabilities to stay on while a resource that needs one stands.
func (c *checker) checkGuard(request *sim.Request) {
	replies := request.Replies()
	if len(replies) == 0 {
		c.flag(2, request.Deadline, "turning the capabilities off was not answered")
		return
	}
	for _, o := range c.owners {
		a := o.base(request.Sent)
		needs := a != nil && !a.Verify && len(a.wants) > 0 && a.Kind != Targets
		if needs && replies[0].OK() && (len(a.later) == 0 || a.later[0].Sent.After(replies[0].At)) {
			c.flag(10, replies[0].At, "the capabilities were turned off, though %s needs one", a)
		}
	}
}

// checkLedger wants nothing left for the sweep once every stack is gone.
func (c *checker) checkLedger() {
	if !c.allDeleted() {
		return // the failure has been judged already
	}
	for _, item := range c.w.Ledger.Items() {
		// Belay remembers what it had to leave in place, so that a successor may take it.
		id := item.Sort[strings.LastIndex(item.Sort, "/")+1:]
		left := item.Shelf == "idle" && slices.ContainsFunc(c.journal, func(e account.Change) bool {
			return e.Parent == id && !isMember(e.Link) && e.Kind != account.KindRoute && e.Kind != account.KindInstance && c.last(e.Link, c.end).New != ""
		})
		if item.Shelf != "" && item.Shelf != "inbox" && !left {
			c.flag(5, c.end, "the ledger still lists %s as %s", item.Sort, item.Shelf)
		}
	}
}
