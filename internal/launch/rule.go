// Package launch keeps instances attached as their launch rules say.
//
// Events are only hints. Each goes into an inbox, whose one reader describes
// the instances in batches, works out what the rules want of each, and gives
// the engine a request wherever that has changed. Each instance is one owner,
// so that a hook or a signal gets one answer for all of its rules.
package launch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/engine"
	"github.com/belay-aws/belay/internal/kind/classic"
	"github.com/belay-aws/belay/internal/kind/ready"
	"github.com/belay-aws/belay/internal/kind/targetgroup"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/store"
)

// Fleet is every instance in the provider's Region, under its rules.
type Fleet struct{ *engine.Engine }

// Instance stands for the instance's id in a rule's claims.
const Instance = "{instance}"

// The stages of a launch.
const (
	Pick  = iota // choose members of pools
	Plug         // volumes and interfaces
	Ready        // the instance's own word
	Serve        // load balancers, and the addresses and routes that nobody holds
	// A rule has no templates for the last two, which are made from those of Serve.
	Vouch    // EC2's status checks, if the instance's word may be old
	Takeover // the addresses and routes that another holds
)

// Stages are the claims that a rule makes for each instance.
type Stages [Serve + 1][]link.Claim

// Rule is a launch rule with its names resolved.
type Rule struct {
	// ID is the owner id of the rule's own resource.
	ID    string `json:"ID"`
	Match Match  `json:"Match"`
	// Stages are templates, in which Instance is yet to be filled in.
	Stages        Stages `json:"Stages"`
	LaunchHook    string `json:"LaunchHook,omitempty"`
	TerminateHook string `json:"TerminateHook,omitempty"`
	ReadyTag      string `json:"ReadyTag,omitempty"`
	Signal        bool   `json:"Signal,omitempty"`
	// Patient means that Signal has no Timeout written out, so the stack decides how long to wait.
	Patient bool `json:"Patient,omitempty"`
	// Continue is OnFailure: continue.
	Continue    bool             `json:"Continue,omitempty"`
	Timeout     time.Duration    `json:"Timeout"`
	Revision    string           `json:"Revision,omitempty"`
	KeepHealthy link.KeepHealthy `json:"KeepHealthy,omitempty"`

	// Version is a digest of all the above.
	Version string `json:"Version,omitempty"`
	// Outgoing is the earlier version, while the rule's Match is changing. It
	// keeps the instances that only it matches until the new ones are working.
	Outgoing *Rule `json:"Outgoing,omitempty"`
	// Retaining is set while an update verifies new links. Instances keep their old ones meanwhile.
	Retaining bool `json:"Retaining,omitempty"`
	// Action is the change that put the rule in force, and HealthyBefore is how
	// many members each load balancer then had healthy, by its key.
	Action        Action         `json:"Action,omitempty"`
	HealthyBefore map[string]int `json:"HealthyBefore,omitempty"`
	// Refound counts the times that Stages has followed a load balancer that was made again.
	Refound int `json:"Refound,omitempty"`
	// Stored is when the rule took effect, and ReadySince when its ReadyTag did.
	Stored     time.Time `json:"Stored,omitzero"`
	ReadySince time.Time `json:"ReadySince,omitzero"`
	// Kept marks a rule that has been deleted with OnDelete: keep. It matches
	// nothing, and stays until its instances have let go of their links.
	Kept bool `json:"Kept,omitempty"`
}

// Upgrade implements ledger.Upgrader. Format 1 gave a rule with Signal and no Timeout four minutes.
func (r *Rule) Upgrade() {
	if r.Signal && !r.Continue && r.Timeout == signalTimeout {
		r.Patient, r.Timeout = true, defaultTimeout
	}
}

// Action is a change to a rule.
type Action string

// The actions.
const (
	Create   Action = "create"
	Update   Action = "update"
	Rollback Action = "rollback"
	// Await is an update whose Match names instances that have yet to be made.
	Await Action = "await"
	// Fallback is the return to the earlier version when an update fails, ahead of the stack's own rollback.
	Fallback Action = "fallback"
)

// versions returns each of the rules, and the earlier version of any that has one in force.
func versions(rules []*Rule) (all []*Rule) {
	for _, rule := range rules {
		for version := rule; version != nil; version = version.Outgoing {
			all = append(all, version)
		}
	}
	return all
}

// balancers returns the templates of the rule's claims on load balancers.
func (r *Rule) balancers() []link.Claim {
	return slices.DeleteFunc(slices.Clone(r.Stages[Serve]), func(c link.Claim) bool { return !onBalancer(c) })
}

func onBalancer(c link.Claim) bool {
	return c.Parent.Kind == classic.Name || c.Parent.Kind == targetgroup.Name
}

// uses reports whether the rule registers instances with a load balancer.
func (r *Rule) uses(balancer link.Parent) bool {
	return slices.ContainsFunc(r.balancers(), func(c link.Claim) bool { return c.Parent == balancer })
}

// shares reports whether a parent is a route table or an address that the rule's instances take turns at.
func (r *Rule) shares(parent link.Parent) bool {
	return slices.ContainsFunc(r.Stages[Serve], func(c link.Claim) bool { return c.Parent == parent && !c.Verify && !onBalancer(c) })
}

// plugs reports whether the rule gives instances a volume or an interface.
func (r *Rule) plugs() bool {
	return slices.ContainsFunc(r.Stages[Plug], func(c link.Claim) bool { return !c.Verify })
}

// competes reports whether the rule gives instances anything that another may be holding.
func (r *Rule) competes() bool { return r.plugs() || len(r.balancers()) < len(r.Stages[Serve]) }

// value is what the link "this rule is in force" holds.
func (r *Rule) value() string {
	value := r.Version
	if r.Outgoing != nil && r.Action != Fallback { // A fallback's Outgoing is no part of any claim.
		value += " beside " + r.Outgoing.Version
	}
	if r.Retaining {
		value += " with its earlier links"
	}
	return value
}

// undoes reports whether the rule was put in force to undo an update.
func (r *Rule) undoes() bool { return r.Action == Rollback || r.Action == Fallback }

// on returns the version of the rule that applies to an instance, if any does.
func (r *Rule) on(i *instance) *Rule {
	switch {
	case r == nil || r.Kept || i.ended():
		return nil
	case r.Match.miss(i) == "":
		return r
	}
	return r.Outgoing.on(i)
}

// miss returns the clause that an instance fails, or "" if either version matches it.
func (r *Rule) miss(i *instance) string {
	if r.Outgoing.on(i) != nil {
		return ""
	}
	return r.Match.miss(i)
}

// Match chooses instances. All that is set must hold.
type Match struct {
	Vpc     string `json:"Vpc,omitempty"`
	Profile string `json:"Profile,omitempty"`
	// Tags include those that AWS sets for a group and a stack.
	Tags map[string]string `json:"Tags,omitempty"`
}

// The tags that AWS sets, which nobody else can.
const (
	groupTag     = "aws:autoscaling:groupName"
	stackNameTag = "aws:cloudformation:stack-name"
	stackIDTag   = "aws:cloudformation:stack-id"
	logicalIDTag = "aws:cloudformation:logical-id"
)

var clauses = map[string]string{groupTag: "AutoScalingGroup", stackNameTag: "Stack", stackIDTag: "Stack", logicalIDTag: "LogicalId"}

func (m Match) digest() string { return digest(m.Vpc, m.Profile, m.Tags) }

// miss returns the first clause that an instance fails, or "" if it matches.
func (m Match) miss(i *instance) string {
	differs := func(clause, want, got string) string {
		return fmt.Sprintf("Match.%s is %q, and the instance has %q", clause, want, got)
	}
	switch {
	case m.Vpc != "" && m.Vpc != i.vpc:
		return differs("Vpc", m.Vpc, i.vpc)
	case m.Profile != "" && !strings.EqualFold(m.Profile, i.profile):
		return differs("InstanceProfile", m.Profile, i.profile)
	}
	for _, key := range slices.Sorted(maps.Keys(m.Tags)) {
		if got, ok := i.tags[key]; ok && got == m.Tags[key] {
			continue
		} else if clause, own := clauses[key]; own {
			return differs(clause, m.Tags[key], got)
		}
		return differs("Tags."+key, m.Tags[key], i.tags[key])
	}
	return ""
}

const rulesPartition = "rules"

func ruleKey(id string) store.Key { return store.Key{Partition: rulesPartition, Sort: id} }

// Rules returns the stored rules, in one read.
func (f Fleet) Rules(ctx context.Context) (rules []*Rule, err error) {
	docs, err := ledger.Query[Rule](ctx, f.Ledger, rulesPartition)
	for _, doc := range docs {
		rules = append(rules, &doc.Value)
	}
	return rules, err
}

func active(rules []*Rule) []*Rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r *Rule) bool { return r.Kept })
}

// claims fills a rule's templates in for one boot of an instance.
func (r *Rule) claims(stage int, i *instance, now time.Time) []link.Claim {
	const newborn = 5 * time.Minute
	fill := func(text string) string { return strings.ReplaceAll(text, Instance, i.id) }
	claims := slices.Clone(r.Stages[stage])
	// One that had finished starting before anyone asked will never set the tag.
	startedBefore := i.boot.Add(r.Timeout).Before(r.ReadySince) && i.reimaged.Before(r.ReadySince)
	if i.tags[r.ReadyTag] == "" && startedBefore {
		claims = slices.DeleteFunc(claims, func(c link.Claim) bool { return c.Parent.Kind == ready.Name })
	}
	for n := range claims {
		c := &claims[n]
		c.Parent.ID, c.Slot, c.Value, c.Options = fill(c.Parent.ID), fill(c.Slot), fill(c.Value), maps.Clone(c.Options)
		for key, value := range c.Options {
			c.Options[key] = fill(value)
		}
		c.Group, c.Newborn = r.ID, now.Sub(i.boot) < newborn
		if onBalancer(*c) {
			c.Registration, c.KeepHealthy = true, r.KeepHealthy
		}
		c.Revision = fmt.Sprintf("%d %s", i.boot.Unix(), r.Revision)
		if stage < Ready {
			c.Revision = plugged + c.Revision
		}
	}
	return claims
}

// plugged marks the claims that an instance keeps while it is stopped.
const plugged = "plugged "

func isInstance(id string) bool {
	return cloud.IsInstance(id) && len(id) <= 32 && !strings.Contains(id, "/")
}
