package template

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/belay-aws/belay/internal/spec"
)

// mostCases bounds how many outcomes of its conditions one resource is checked in.
const mostCases = 65

// Check returns the mistakes in the template's Belay resources, by line. It
// calls values.Lookup from several goroutines.
func (t *Template) Check(values Values) []Finding {
	found, order := make([][]Finding, len(t.resources)), sync.OnceValue(t.graph)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, r := range t.resources {
		if r.belay() {
			group.Go(func() error {
				c := &checker{Template: t, resource: r, values: values, order: order}
				c.check()
				found[i] = c.findings
				return nil
			})
		}
	}
	_ = group.Wait() // no check returns an error
	findings := slices.Concat(found...)
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
	return findings
}

// checker checks one resource.
type checker struct {
	*Template
	resource *resource
	values   Values
	order    func() graph
	findings []Finding
	reported map[Finding]bool
	cases    int
}

// assumption is one outcome of a condition that is not known.
type assumption struct {
	name  string
	value truth
}

// report adds a finding, unless an earlier case has found it.
func (c *checker) report(f Finding, when string) {
	if f.Resource = c.resource.id; c.reported[f] {
		return
	}
	if c.reported == nil {
		c.reported = map[Finding]bool{}
	}
	c.reported[f] = true
	if when != "" {
		f.Message += " (" + when + ")"
	}
	c.findings = append(c.findings, f)
}

func (c *checker) reportf(severity string, line int, property, format string, args ...any) {
	c.report(Finding{Line: line, Severity: severity, Property: property, Message: fmt.Sprintf(format, args...)}, "")
}

func (c *checker) check() {
	r := c.resource
	c.checkAttributes()
	c.checkNames()
	if name := r.get("Condition").word(); name != "" && c.evaluator(c.values).condition(name) == no {
		return
	}
	c.explore(nil, nil)
}

var attributes = []string{
	"Type", "Properties", "DependsOn", "Condition", "Metadata", "DeletionPolicy", "UpdateReplacePolicy", "CreationPolicy", "UpdatePolicy", "Version",
}

func (c *checker) checkAttributes() {
	r := c.resource
	for _, key := range r.keys {
		if !slices.Contains(attributes, key.text) && !strings.HasPrefix(key.text, "Fn::") {
			c.reportf(Error, key.line, "", "%q is not an attribute of a resource: if it is a property, indent it under Properties", key.text)
		}
	}
}

// explore checks the resource under some assumptions, and then under each
// outcome of each condition that they bring to light.
func (c *checker) explore(assumed []assumption, met []string) {
	if c.cases++; c.cases > mostCases {
		return
	}
	var when []string
	for _, a := range assumed {
		when = append(when, fmt.Sprintf("when %s is %t", a.name, a.value == yes))
	}
	e := c.validate(c.values, assumed, Error, strings.Join(when, " and "))
	for _, name := range e.undecided {
		for _, value := range []truth{yes, no} {
			if !slices.Contains(met, name) {
				c.explore(append(slices.Clip(assumed), assumption{name, value}), slices.Concat(met, e.undecided))
			}
		}
	}
	// The defaults may never be used, so what only they break is a warning.
	if assumed == nil && e.defaulted && len(c.findings) == 0 {
		values := c.values
		values.Defaults = true
		c.validate(values, nil, Warning, "with the parameters' defaults")
	}
}

// validate applies the provider's own rules to one case.
func (c *checker) validate(values Values, assumed []assumption, severity, when string) *evaluator {
	r, e := c.resource, c.evaluator(values)
	e.assume(r.get("Condition").word(), yes)
	for _, a := range assumed {
		e.assume(a.name, a.value)
	}
	value := e.value(r.get("Properties"))
	if _, unknown := value.(spec.Unknown); unknown {
		return e
	}
	properties, _ := value.(map[string]any)
	parsed, err := spec.Parse(r.kind, properties)
	problems, _ := errors.AsType[spec.Problems](err)
	if properties["ServiceToken"] == nil {
		problems = append(problems, spec.Problem{Path: spec.Path{{Key: "ServiceToken"}}, Message: "is required: write !ImportValue " + ServiceToken})
	}
	for _, p := range problems {
		c.report(Finding{Line: e.locate(r, p.Path), Severity: severity, Property: p.Path.String(), Message: p.Message}, when)
	}
	if parsed != nil && severity == Error {
		c.checkReferences(e, parsed)
		if rule, ok := parsed.(*spec.LaunchRule); ok {
			c.checkOrder(e, rule)
		}
	}
	return e
}

// locate returns the line of the deepest part of a path that the template spells out.
func (e *evaluator) locate(r *resource, path spec.Path) int {
	n, line := r.get("Properties"), r.line
	for _, step := range path {
		if n = e.branch(n); n == nil {
			break
		}
		i := slices.IndexFunc(n.keys, func(key *node) bool { return strings.EqualFold(strings.TrimSpace(key.text), step.Key) })
		switch {
		case step.Key != "" && i >= 0:
			n, line = n.items[i], n.keys[i].line
		case step.Key != "":
			return line
		case n.kind == sequence:
			if n = e.entry(n, step.Index); n != nil {
				line = n.line
			}
		}
	}
	return line
}

// branch follows each Fn::If whose condition is known.
func (e *evaluator) branch(n *node) *node {
	for choice := n.get("Fn::If"); choice != nil; choice = n.get("Fn::If") {
		switch e.condition(choice.at(0).word()) {
		case yes:
			n = choice.at(1)
		case no:
			n = choice.at(2)
		default:
			return n
		}
	}
	return n
}

// entry returns an entry of a list, not counting those that AWS::NoValue removes.
func (e *evaluator) entry(list *node, index int) *node {
	for _, item := range list.items {
		if item = e.branch(item); item.get("Ref").word() == "AWS::NoValue" {
			continue
		}
		if index--; index < 0 {
			return item
		}
	}
	return nil
}
