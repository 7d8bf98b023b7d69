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
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
	"github.com/belay-aws/belay/internal/resolve"
	"github.com/belay-aws/belay/internal/spec"
)

const (
	defaultTimeout = 10 * time.Minute
	// signalTimeout ends before the five minutes that CloudFormation waits by default.
	signalTimeout = 4 * time.Minute
)

// Build resolves a rule's properties into the claim that its resource makes:
// that the rule be in force. scope is that of the resource's stack.
func (f Fleet) Build(ctx context.Context, r resolve.Resolver, owner, scope string, from *spec.LaunchRule) (stages [][]link.Claim, warnings []string, err error) {
	if from.Region != "" && !strings.EqualFold(from.Region, r.Region) {
		return nil, nil, link.Fail("Region is %s, whose instance events never reach this provider in %s: deploy Belay and this rule in %[1]s", from.Region, r.Region)
	}
	rule := &Rule{
		ID: owner, LaunchHook: from.LaunchHook, TerminateHook: from.TerminateHook, ReadyTag: from.ReadyTag, Signal: from.Signal,
		Continue: from.OnFailure == spec.FailureContinue, Timeout: cmp.Or(from.Timeout, defaultTimeout), Revision: from.Revision,
	}
	if from.Signal {
		rule.Timeout = cmp.Or(from.Timeout, signalTimeout)
	}
	if rule.Match, err = resolveMatch(ctx, r, from.Match); err != nil {
		return nil, nil, within("Match", err)
	}
	if err := f.resolveAttach(ctx, r, rule, scope, from); err != nil {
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
	if stages, err = f.phases(ctx, rule, from.Needs()); err != nil || len(stages) == 1 {
		return stages, warnings, err
	}
	// The old instances stay until the new ones work, which is at once if there are none.
	instances, err := f.matching(ctx, []*Rule{rule})
	if !slices.ContainsFunc(slices.Collect(maps.Values(instances)), func(i *instance) bool { return i.state == "running" }) {
		warnings = append(warnings, "the new Match finds no running instance, so none takes the place of those that it drops: check Match")
	}
	return stages, warnings, err
}

// phases returns the stages that put a rule in force. If its Match changes, the
// instances that it will no longer match stay until the new ones are working,
// unless they hold members of a pool that the new ones need.
func (f Fleet) phases(ctx context.Context, rule *Rule, capabilities []link.Capability) (stages [][]link.Claim, err error) {
	stored, err := ledger.Get[Rule](ctx, f.Ledger, ruleKey(rule.ID))
	if err != nil {
		return nil, err
	}
	versions, old := []Rule{*rule}, cmp.Or(stored.Value.Outgoing, &stored.Value)
	if old.Version != "" && !old.Match.within(rule.Match) && len(old.Stages[Pick]) == 0 {
		versions = append(versions, *rule)
		versions[0].Outgoing = old
	}
	var needs []string
	for _, capability := range capabilities {
		needs = append(needs, string(capability))
	}
	for _, version := range versions {
		text, err := json.Marshal(version)
		if err != nil {
			return nil, err
		}
		claim := link.Claim{Parent: link.Parent{Kind: ruleKind, Region: f.Region, ID: rule.ID}, Link: link.Link{
			Slot: "instances", Value: version.value(), Options: map[string]string{ruleOption: string(text), link.NeedsOption: strings.Join(needs, ",")},
		}}
		if version.Outgoing != nil {
			claim.Until = 1
		}
		stages = append(stages, []link.Claim{claim})
	}
	return stages, nil
}

// within says which property a problem is about.
func within(path string, err error) error {
	problem := cloud.Explain(err)
	return &link.Problem{Outlook: problem.Outlook, Reason: path + ": " + problem.Reason}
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
	}
	for key, value := range map[string]string{groupTag: group, stackTag: from.Stack, logicalIDTag: from.LogicalID} {
		if value != "" {
			m.Tags[key] = value
		}
	}
	return m, err
}

func (f Fleet) resolveAttach(ctx context.Context, r resolve.Resolver, rule *Rule, scope string, from *spec.LaunchRule) error {
	positions := map[plan.Identity]int{}
	for i, a := range from.Attach {
		var stages Stages
		var err error
		if a.Exclusive() {
			stages, err = exclusive(ctx, r, rule.Match.Vpc, a)
		} else {
			stages[Serve], err = balancer(ctx, r, rule.Match.Vpc, a)
		}
		if err != nil {
			return within(fmt.Sprintf("Attach[%d]", i), err)
		}
		for stage, claims := range stages {
			for _, c := range claims {
				if first, twice := positions[plan.Identify(c)]; twice && stage == Serve {
					return link.Fail("Attach[%d] and Attach[%d] are the same link on %s: remove one", first, i, f.Name(c.Parent))
				}
				positions[plan.Identify(c)], c.Repair = i, from.Drift == spec.DriftRepair
				if f.Kinds[c.Parent.Kind].Traits().Exclusive {
					c.Scope = scope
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
	} else {
		found, err := r.TargetGroup(ctx, a.TargetGroup)
		if err != nil {
			return nil, err
		}
		if found.TargetType != types.TargetTypeEnumInstance {
			return nil, link.Fail("target group %s takes targets of type %s: name one of type instance", a.TargetGroup, found.TargetType)
		}
		claim.Parent, in = targetgroup.Parent(r.Region, found), found.VpcId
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
