package launch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/kind/classic"
	"github.com/belay-aws/belay/internal/kind/ready"
	"github.com/belay-aws/belay/internal/kind/targetgroup"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
	"github.com/belay-aws/belay/internal/resolve"
	"github.com/belay-aws/belay/internal/spec"
)

const (
	defaultTimeout = 10 * time.Minute
	// signalTimeout is for OnFailure: continue, whose signal must come within the
	// five minutes that CloudFormation waits by default.
	signalTimeout = 4 * time.Minute
)

// Change is a stack's request about a rule.
type Change struct {
	// Owner is the rule's resource, and Scope is that of its stack.
	Owner, StackID, Scope string
	Action                Action
}

// Build resolves a rule's properties into the claim that its resource makes:
// that the rule be in force.
func (f Fleet) Build(ctx context.Context, r resolve.Resolver, change Change, from *spec.LaunchRule) (stages [][]link.Claim, warnings []string, err error) {
	if from.Region != "" && !strings.EqualFold(from.Region, r.Region) {
		return nil, nil, link.Fail("Region is %s, whose instance events never reach this provider in %s: deploy Belay and this rule in %[1]s", from.Region, r.Region)
	}
	rule := &Rule{
		ID: change.Owner, LaunchHook: from.LaunchHook, TerminateHook: from.TerminateHook, ReadyTag: from.ReadyTag, Signal: from.Signal,
		Continue: from.OnFailure == spec.FailureContinue, Timeout: cmp.Or(from.Timeout, defaultTimeout), Revision: from.Revision,
		KeepHealthy: from.KeepHealthy,
	}
	switch {
	case !from.Signal || from.Timeout != 0:
	case rule.Continue:
		rule.Timeout = signalTimeout
	default:
		rule.Patient = true
	}
	if rule.Match, err = resolveMatch(ctx, r, from.Match); err != nil {
		return nil, nil, cloud.Explain(err).Within("Match")
	}
	if err := f.resolveAttach(ctx, r, rule, change, from); err != nil {
		return nil, nil, err
	}
	if warnings, err = f.checkHooks(ctx, rule); err != nil {
		return nil, nil, err
	}
	text, err := json.Marshal(rule)
	if err != nil {
		return nil, nil, err
	}
	rule.Version = fmt.Sprintf("%.6x", sha256.Sum256(text))
	stages, more, err := f.transition(ctx, change, rule, from.Needs())
	return stages, append(warnings, more...), err
}

// resolveMatch needs only the VPC to exist: a rule comes before its group.
func resolveMatch(ctx context.Context, r resolve.Resolver, from spec.Match) (m Match, err error) {
	m.Tags = map[string]string{}
	maps.Copy(m.Tags, from.Tags)
	group, err := r.GroupName(from.AutoScalingGroup)
	if err == nil {
		_, err = r.Own(from.Stack)
	}
	if err == nil {
		m.Profile, err = r.Own(from.InstanceProfile)
	}
	if err == nil && from.Vpc != "" {
		m.Vpc, err = r.Names(resolve.VPCs, "").ID(ctx, from.Vpc)
	}
	stackTag := stackNameTag
	if arn.IsARN(from.Stack) {
		stackTag = stackIDTag
	} else if err == nil && from.Stack != "" {
		from.Stack, err = stackName(ctx, r, from.Stack)
	}
	for key, value := range map[string]string{groupTag: group, stackTag: from.Stack, logicalIDTag: from.LogicalID} {
		if value != "" {
			m.Tags[key] = value
		}
	}
	return m, err
}

// stackName returns the name by which a stack tags its instances, given that name
// or the stack's alias. A stack that does not exist yet has no alias.
func stackName(ctx context.Context, r resolve.Resolver, name string) (string, error) {
	stack, err := r.Clients.Stack(ctx, r.Region, name)
	if err != nil {
		return "", err
	}
	return cmp.Or(aws.ToString(stack.StackName), name), nil
}

func (f Fleet) resolveAttach(ctx context.Context, r resolve.Resolver, rule *Rule, change Change, from *spec.LaunchRule) error {
	positions := map[plan.Identity]int{}
	for i, a := range from.Attach {
		var stages Stages
		var err error
		if a.Exclusive() {
			stages, err = exclusive(ctx, r, rule.Match.Vpc, a, change.Action)
		} else {
			stages[Serve], err = balancer(ctx, r, rule.Match.Vpc, a)
		}
		if err != nil {
			return cloud.Explain(err).Within(fmt.Sprintf("Attach[%d]", i))
		}
		for stage, claims := range stages {
			for _, c := range claims {
				if first, twice := positions[plan.Identify(c)]; twice && stage == Serve {
					return link.Fail("Attach[%d] and Attach[%d] are the same link on %s: remove one", first, i, f.Name(c.Parent))
				}
				positions[plan.Identify(c)], c.Repair = i, from.Drift == spec.DriftRepair
				if f.Kinds[c.Parent.Kind].Traits().Exclusive {
					c.Scope = change.Scope
				}
				rule.Stages[stage] = append(rule.Stages[stage], c)
			}
		}
	}
	if rule.ReadyTag != "" {
		c := ready.Claim(r.Region, Instance, rule.ReadyTag)
		c.Until = Ready + 1
		rule.Stages[Ready] = append(rule.Stages[Ready], c)
	}
	return nil
}

func balancer(ctx context.Context, r resolve.Resolver, vpc string, a spec.Attach) ([]link.Claim, error) {
	claim := link.Claim{Link: link.Link{Slot: Instance}, Verify: a.Mode == spec.ModeVerify, Registered: a.WaitFor == spec.WaitRegistered}
	if claim.Verify {
		// The group takes its own instances out with no event, which would read as drift if the claim were held.
		claim.Until = Serve + 1
	}
	var in *string
	if a.LoadBalancer != "" {
		found, err := r.Classic(ctx, a.LoadBalancer)
		if err != nil {
			return nil, err
		}
		claim.Parent, in = classic.Parent(r.Region, found), found.VPCId
		claim.Named = classic.Named(a.LoadBalancer, found)
	} else {
		found, err := r.TargetGroup(ctx, a.TargetGroup)
		if err != nil {
			return nil, err
		}
		if found.TargetType != types.TargetTypeEnumInstance {
			return nil, link.Fail("target group %s takes targets of type %s: name one of type instance", a.TargetGroup, found.TargetType)
		}
		if err := targetgroup.RefuseWrites(found); err != nil && !claim.Verify {
			return nil, err
		}
		claim.Parent, in = targetgroup.Parent(r.Region, found), found.VpcId
		claim.Named = targetgroup.Named(a.TargetGroup, found)
		claim.Link = targetgroup.Link(Instance, cmp.Or(a.Port, int(aws.ToInt32(found.Port))), "")
	}
	if vpc != "" && in != nil && *in != vpc {
		return nil, link.Fail("%s is in %s, and the rule matches instances in %s: correct one of them", a.LoadBalancer+a.TargetGroup, *in, vpc)
	}
	return []link.Claim{claim}, nil
}

// checkHooks refuses hooks that can be seen never to be answered well.
func (f Fleet) checkHooks(ctx context.Context, rule *Rule) (warnings []string, err error) {
	if err := f.checkDeadlock(ctx, rule); err != nil {
		return nil, err
	}
	group := rule.Match.Tags[groupTag]
	if group == "" || rule.LaunchHook+rule.TerminateHook == "" {
		return nil, nil
	}
	hooks, err := f.hooks(ctx, group)
	for _, named := range []struct{ property, name string }{{"LaunchHook", rule.LaunchHook}, {"TerminateHook", rule.TerminateHook}} {
		switch hook, ok := hooks[named.name]; {
		case named.name == "" || hooks == nil:
		case !ok:
			warnings = append(warnings, fmt.Sprintf("group %s has no hook named %s yet", group, named.name))
		case hook.launching != (named.property == "LaunchHook"):
			return nil, link.Fail("%s names %s, which is the other sort of hook on group %s: swap the two names", named.property, named.name, group)
		}
	}
	return warnings, err
}

// checkDeadlock looks at two rules together: one answer waits for them both.
func (f Fleet) checkDeadlock(ctx context.Context, rule *Rule) error {
	verifies := func(r *Rule) bool {
		return slices.ContainsFunc(r.Stages[Serve], func(c link.Claim) bool { return c.Verify && f.Kinds[c.Parent.Kind].Traits().Balancer })
	}
	if rule.LaunchHook == "" && !verifies(rule) {
		return nil
	}
	rules, err := f.Rules(ctx)
	for _, other := range active(rules) {
		clash := rule.LaunchHook != "" && verifies(other) || other.LaunchHook != "" && verifies(rule)
		if other.ID != rule.ID && clash && (rule.Match.within(other.Match) || other.Match.within(rule.Match)) {
			return link.Fail("with %s, a launch hook would wait for a registration that Auto Scaling makes only after its launch hooks: "+
				"use Signal in place of LaunchHook, or Mode attach", link.OwnerName(other.ID))
		}
	}
	return err
}

// within reports whether every instance that m matches also matches wider.
func (m Match) within(wider Match) bool {
	return wider.miss(&instance{vpc: m.Vpc, profile: m.Profile, tags: m.Tags}) == ""
}
