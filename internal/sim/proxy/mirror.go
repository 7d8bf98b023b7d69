package proxy

import (
	"context"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/belay-aws/belay/internal/sim/account"
)

// A mirror copies into the model what MiniStack makes natively. It copies only
// when a call or a stack may have changed something, to keep timings honest.
type mirror struct {
	model  *account.Region
	ec2    *ec2.Client
	elbv2  *elbv2.Client
	stacks *cfn.Client

	mu      sync.Mutex
	stale   bool
	busy    map[string]bool   // stacks with an operation under way
	newest  map[string]string // by stack, its last event about a mirrored resource
	checked time.Time
	seen    map[string]any // each resource as MiniStack last showed it
}

func newMirror(model *account.Region, upstream aws.Config) *mirror {
	return &mirror{
		model: model, ec2: ec2.NewFromConfig(upstream), elbv2: elbv2.NewFromConfig(upstream), stacks: cfn.NewFromConfig(upstream),
		stale: true, busy: map[string]bool{}, newest: map[string]string{},
	}
}

var stackOperations = []string{"CreateStack", "UpdateStack", "DeleteStack", "ExecuteChangeSet", "RollbackStack", "ContinueUpdateRollback"}

// notice takes note of a call that MiniStack has answered.
func (m *mirror) notice(form url.Values) {
	action, version := form.Get("Action"), form.Get("Version")
	write := (version == versionEC2 || version == versionELBv2) && !strings.HasPrefix(action, "Describe")
	if !write && !slices.Contains(stackOperations, action) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if write {
		m.stale = true
	} else {
		m.busy[stackName(form.Get("StackName"))] = true
	}
}

// stackName takes a stack's name or id.
func stackName(stack string) string {
	if parts := strings.Split(stack, "/"); len(parts) == 3 {
		return parts[1]
	}
	return stack
}

// native reports whether MiniStack holds the resource.
func (m *mirror) native(id string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.seen[id] != nil
}

// refresh brings the model up to date. A health poll makes do with a recent look at the stacks.
func (m *mirror) refresh(ctx context.Context, poll bool) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer recoverAs(&err)
	if !poll || time.Since(m.checked) > time.Second {
		m.checked = time.Now()
		for stack := range m.busy {
			m.follow(ctx, stack)
		}
	}
	if m.stale {
		m.copyAll(ctx)
		m.stale = false
	}
	return nil
}

func (m *mirror) follow(ctx context.Context, stack string) {
	out, err := m.stacks.DescribeStackEvents(ctx, &cfn.DescribeStackEventsInput{StackName: &stack})
	if err != nil || len(out.StackEvents) == 0 { // it has been deleted
		m.stale = m.stale || m.newest[stack] != "" || stack == ""
		delete(m.busy, stack)
		return
	}
	if i := slices.IndexFunc(out.StackEvents, mirrored); i >= 0 && *out.StackEvents[i].EventId != m.newest[stack] {
		m.stale, m.newest[stack] = true, *out.StackEvents[i].EventId
	}
	if last := out.StackEvents[0]; own(last) && !strings.HasSuffix(string(last.ResourceStatus), "IN_PROGRESS") {
		delete(m.busy, stack)
	}
}

func own(e types.StackEvent) bool {
	return aws.ToString(e.ResourceType) == "AWS::CloudFormation::Stack" && aws.ToString(e.LogicalResourceId) == aws.ToString(e.StackName)
}

func mirrored(e types.StackEvent) bool {
	return !own(e) && slices.ContainsFunc([]string{"AWS::EC2::", "AWS::ElasticLoadBalancingV2::", "AWS::CloudFormation::Stack"}, func(prefix string) bool {
		return strings.HasPrefix(aws.ToString(e.ResourceType), prefix)
	})
}

// copyAll applies what has changed in MiniStack since the last time, so that
// what was done to the model meanwhile stays.
func (m *mirror) copyAll(ctx context.Context) {
	present := map[string]any{}
	m.read(ctx, func(id *string, resource any) {
		present[*id] = resource
		if old := m.seen[*id]; !reflect.DeepEqual(old, resource) {
			m.put(old, resource)
		}
	})
	for id := range m.seen {
		if present[id] == nil {
			m.model.Remove(id)
		}
	}
	m.seen = present
}
