package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"go.yaml.in/yaml/v3"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
)

// When a rule's Match changes, the earlier version stays in force beside the new
// one, as its Outgoing, until the new one's instances work. When its links change, each
// instance retains the old ones until all have the new. This file has those passages.

// transition returns the stages that put a rule in force.
func (f Fleet) transition(ctx context.Context, change Change, rule *Rule, needs []link.Capability) (stages [][]link.Claim, warnings []string, err error) {
	stored, err := ledger.Get[Rule](ctx, f.Ledger, ruleKey(rule.ID))
	if err != nil {
		return nil, nil, err
	}
	rule.Action = change.Action
	if rule.HealthyBefore, err = f.healthyBefore(ctx, rule, &stored.Value); err != nil {
		return nil, nil, err
	}
	var names []string
	for _, capability := range needs {
		names = append(names, string(capability))
	}
	final := f.claim(rule, strings.Join(names, ","))
	beside := *rule
	beside.Outgoing = stored.Value.outgoingFor(rule)
	beside.Retaining = change.Action == Update && rule.asksMoreThan(&stored.Value) && stored.Value.asksMoreThan(rule)
	// What a Create finds stored is left over from one that has failed.
	if change.Action == Create || beside.Outgoing == nil && !beside.Retaining {
		return [][]link.Claim{{final}}, nil, nil
	}
	if beside.Outgoing != nil {
		if beside.Action, warnings, err = f.vetMatch(ctx, change, &beside, &stored.Value); err != nil {
			return nil, nil, err
		}
	}
	final.OnlyIf = link.Succeeded
	return [][]link.Claim{{f.claim(&beside, final.Options[link.NeedsOption])}, {final}}, warnings, nil
}

// claim returns the claim that a rule be in force.
func (f Fleet) claim(rule *Rule, needs string) link.Claim {
	text, _ := json.Marshal(rule) // A rule is plain data.
	return link.Claim{
		Parent: link.Parent{Kind: ruleKind, Region: f.Region, ID: rule.ID},
		Link:   link.Link{Slot: "instances", Value: rule.value(), Options: map[string]string{ruleOption: string(text), link.NeedsOption: needs}},
	}
}

// outgoingFor returns the version that must stay in force for now, because it has
// instances that the next would drop. It returns nil if there is none.
func (r *Rule) outgoingFor(next *Rule) *Rule {
	// Going back from a passage that never ended, it is the newer Match that must go.
	for _, version := range slices.Backward(versions([]*Rule{r})) {
		if version.Version != "" && !version.Match.within(next.Match) {
			outgoing := *version
			outgoing.Outgoing, outgoing.KeepHealthy = nil, next.KeepHealthy
			return &outgoing
		}
	}
	return nil
}

// asksMoreThan reports whether a rule has a load balancer, route or address that another lacks.
func (r *Rule) asksMoreThan(other *Rule) bool {
	return slices.ContainsFunc(r.Stages[Serve], func(c link.Claim) bool {
		return !c.Verify && !slices.ContainsFunc(other.Stages[Serve], func(o link.Claim) bool { return o.Parent == c.Parent && o.Slot == c.Slot })
	})
}

// fallBackFrom makes the rule the one to go back to from an update that has failed.
// The update's instances may be all that works by now, so they do not go yet.
func (r *Rule) fallBackFrom(failed *Rule) {
	r.HealthyBefore = failed.HealthyBefore
	if r.Outgoing != nil { // It is itself still waiting for a successor.
		return
	}
	r.Action, r.Outgoing = Fallback, failed.outgoingFor(r)
}

// healthyBefore reads what a percentage in KeepHealthy is a percentage of.
func (f Fleet) healthyBefore(ctx context.Context, rule, stored *Rule) (map[string]int, error) {
	if rule.Action != Update { // A rollback is part of the change that it undoes.
		return stored.HealthyBefore, nil
	}
	counts := map[string]int{}
	for _, c := range rule.balancers() {
		count, err := f.HealthyBefore(ctx, c.Parent, rule.KeepHealthy)
		if err != nil {
			return nil, err
		}
		if count > 0 {
			counts[c.Parent.Key()] = count
		}
	}
	return counts, nil
}

// vetMatch refuses a new Match that would leave the rule with no instance, and
// otherwise returns how the passage is to go.
func (f Fleet) vetMatch(ctx context.Context, change Change, rule, stored *Rule) (Action, []string, error) {
	if change.Action == Rollback {
		return Rollback, nil, nil
	}
	waiting := stored.Outgoing != nil && stored.Match.digest() == rule.Match.digest() && stored.Action != Update && stored.Action != Fallback
	if waiting && !rule.asksMoreThan(stored) && !rule.KeepHealthy.Off() {
		return Await, nil, nil // An earlier request has accepted this Match, and it is still waiting.
	}
	instances, err := f.matching(ctx, []*Rule{rule})
	if err != nil {
		return "", nil, err
	}
	var successors, outgoing int
	for _, i := range instances {
		switch {
		case i.state != "running" && i.state != "pending":
		case rule.on(i) == rule:
			successors++
		default:
			outgoing++
		}
	}
	const nothing = "the new Match finds no running instance"
	if successors > 0 || outgoing == 0 {
		return Update, nil, nil
	}
	if coming, err := f.yetToBeCreated(ctx, change.StackID, rule.Match); err != nil || coming {
		return Await, nil, err
	}
	if rule.KeepHealthy.Off() {
		return Update, []string{nothing + ", so none takes the place of those that it drops"}, nil
	}
	// A read may lag instances that the stack has only just made.
	return "", nil, link.Doubt("%s, while the old one has %d, so nothing was changed: correct Match, start the new instances first, "+
		"or set KeepHealthy: 0 to drain the old ones anyway", nothing, outgoing)
}

// yetToBeCreated reports whether a Match names a resource that its rule's own
// stack declares, and has not finished creating.
func (f Fleet) yetToBeCreated(ctx context.Context, stackID string, match Match) (bool, error) {
	logicalID := match.Tags[logicalIDTag]
	stack := cmp.Or(match.Tags[stackIDTag], match.Tags[stackNameTag], stackID)
	if logicalID == "" || stack != stackID && !strings.Contains(stackID, ":stack/"+stack+"/") {
		return false, nil
	}
	client := f.Clients.CloudFormation(f.Region)
	out, err := client.GetTemplate(ctx, &cloudformation.GetTemplateInput{StackName: &stackID, TemplateStage: types.TemplateStageProcessed})
	if err != nil {
		return false, err
	}
	var template struct {
		Resources map[string]yaml.Node `yaml:"Resources"`
	}
	if err := yaml.Unmarshal([]byte(aws.ToString(out.TemplateBody)), &template); err != nil {
		return false, link.Fail("the stack's template cannot be read to look for %s (%v): create that resource before Match names it", logicalID, err)
	}
	if _, declared := template.Resources[logicalID]; !declared {
		return false, nil
	}
	found, err := client.DescribeStackResource(ctx, &cloudformation.DescribeStackResourceInput{StackName: &stackID, LogicalResourceId: &logicalID})
	if cloud.Is(err, "ValidationError") { // CloudFormation has not begun it.
		return true, nil
	} else if err != nil {
		return false, err
	}
	return found.StackResourceDetail != nil && found.StackResourceDetail.ResourceStatus == types.ResourceStatusCreateInProgress, nil
}
