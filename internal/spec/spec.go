// Package spec validates and normalises the properties of Belay's resources,
// offline. The provider, `belay check` and the CDK constructs all use it, so
// they agree on what is valid.
//
// The rules for one value are in its field's tags:
//
//	oneof    the words allowed, in any letter case
//	is       the form of a text, a key of forms or references
//	min, max the bounds of a number, or of a duration in seconds
//	limit    the most entries that a list or a set of tags may have
//	default  the value of a property that is left out
//	blank    "refuse" where reading an empty value as unset would be unsafe
package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/link"
)

// The resource types.
const (
	TypeTargets      = "Custom::BelayTargets"
	TypeLaunchRule   = "Custom::BelayLaunchRule"
	TypeLoadBalancer = "Custom::BelayLoadBalancer"
	TypeRouteTable   = "Custom::BelayRouteTable"
	TypeAttachment   = "Custom::BelayAttachment"
	TypeAntiAffinity = "Custom::BelayAntiAffinity"
)

// The words that properties take.
const (
	ModeAttach      = "attach"
	ModeVerify      = "verify"
	DriftReport     = "report"
	DriftRepair     = "repair"
	DeleteRestore   = "restore"
	DeleteKeep      = "keep"
	WaitHealthy     = "healthy"
	WaitRegistered  = "registered"
	FailureAbandon  = "abandon"
	FailureContinue = "continue"
	ConflictFail    = "fail"
	ConflictWarn    = "warn"
	ConflictReplace = "replace"
	MainTable       = "main"
	LocalTarget     = "local"
)

var types = map[string]func() Resource{
	TypeTargets:      func() Resource { return new(Targets) },
	TypeLaunchRule:   func() Resource { return new(LaunchRule) },
	TypeLoadBalancer: func() Resource { return new(LoadBalancer) },
	TypeRouteTable:   func() Resource { return new(RouteTable) },
	TypeAttachment:   func() Resource { return new(Attachment) },
	TypeAntiAffinity: func() Resource { return new(AntiAffinity) },
}

// Types returns the resource types, sorted.
func Types() []string { return slices.Sorted(maps.Keys(types)) }

// Resource is *Targets, *LaunchRule, *LoadBalancer, *RouteTable, *Attachment
// or *AntiAffinity.
type Resource interface {
	// Base returns the properties that every type has.
	Base() Common
	// Needs returns the capabilities that the resource's writes need.
	Needs() []link.Capability
	// finish applies the rules and defaults that involve several properties.
	finish(p *parser)
}

// Common is the properties that every type has.
type Common struct {
	ServiceTimeout time.Duration `json:",omitempty" min:"1" max:"3600"`  // zero if unset
	Timeout        time.Duration `json:",omitempty" min:"1" max:"43200"` // zero if unset
	Region         string        `json:",omitempty" is:"region"`
	Mode           string        `oneof:"attach verify" default:"attach"`
	Drift          string        `oneof:"report repair" default:"report"`
	OnDelete       string        `oneof:"restore keep" default:"restore"`
	Revision       string        `json:",omitempty"`
}

// Base returns c.
func (c Common) Base() Common { return c }

// needs is the capability for a member in the given mode: verifying needs none.
func needs(mode string, capability link.Capability) []link.Capability {
	if mode == ModeVerify {
		return nil
	}
	return []link.Capability{capability}
}

// Conflict translates the value of an OnConflict property.
func Conflict(onConflict string) link.Conflict {
	if onConflict == ConflictFail {
		return link.ConflictFail
	}
	return link.Conflict(onConflict)
}

// Unknown stands for a value that is not known until deployment, such as an
// intrinsic function or a CDK token. It is valid anywhere and counts as set.
// A Resource parsed from one holds placeholders: "${Source}" for a text, and a
// negative value for a number or a duration.
type Unknown struct {
	// Source is where the value comes from. Equal sources are equal values;
	// an empty one equals no other.
	Source string
	// Optional means that the value may turn out to be absent, as Fn::If with
	// AWS::NoValue may. It then conflicts with nothing.
	Optional bool
}

// Parse validates a resource's properties. Its error is always Problems.
func Parse(resourceType string, properties map[string]any) (Resource, error) {
	create, ok := types[resourceType]
	if !ok {
		message := fmt.Sprintf("%s is not a Belay resource type: %s", quote(resourceType), suggest(resourceType, Types()))
		return nil, Problems{{Message: message}}
	}
	resource, p := create(), newParser()
	p.decode(properties, resource)
	resource.finish(p)
	p.checkRegions(resource.Base().Region)
	// A rule's Timeout bounds each launch, which CloudFormation does not wait for.
	if resourceType != TypeLaunchRule {
		p.checkTimeout(resource.Base())
	}
	if len(p.problems) > 0 {
		return nil, p.problems
	}
	return resource, nil
}

// ParseCommon returns those common properties that are valid, and leaves the
// rest unset. Unlike Parse it leaves OnDelete empty unless it is given, since
// its default depends on the type.
func ParseCommon(properties map[string]any) Common {
	var c Common
	p := newParser()
	p.salvage = true
	p.decode(properties, &c)
	c.Mode, c.Drift = cmp.Or(c.Mode, ModeAttach), cmp.Or(c.Drift, DriftReport)
	if !p.has(at("OnDelete")) {
		c.OnDelete = ""
	}
	return c
}

func (p *parser) checkTimeout(c Common) {
	limit := cmp.Or(c.ServiceTimeout, time.Hour)
	if limit < 0 {
		limit = time.Hour
	}
	if c.Timeout > limit {
		p.fail(at("Timeout"), "%s does not fit ServiceTimeout, after which CloudFormation stops waiting (%s): "+
			"lower Timeout, or raise ServiceTimeout, which is at most 3600", c.Timeout, limit)
	}
}

// checkRegions refuses ARNs that disagree with Region or with each other.
func (p *parser) checkRegions(region string) {
	source := "Region is"
	if isUnknown(region) {
		region = ""
	}
	for _, a := range p.arns {
		switch {
		case region == "":
			region, source = a.region, a.path.String()+" is in"
		case !strings.EqualFold(a.region, region):
			p.fail(a.path, "this ARN is in %s, but %s %s: a link's two ends must be in one Region, so correct one of them",
				a.region, source, region)
		}
	}
}
