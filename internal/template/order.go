package template

import (
	"cmp"
	"slices"

	"github.com/belay-aws/belay/internal/spec"
)

// graph holds what each resource is created after.
type graph map[*resource][]*resource

func (t *Template) graph() graph {
	g := graph{}
	for _, r := range t.resources {
		add := func(name string, _ int) {
			if other := t.named[name]; other != nil {
				g[r] = append(g[r], other)
			}
		}
		mentions(r.node, add)
		for _, other := range r.get("DependsOn").list() {
			add(other.text, other.line)
		}
	}
	return g
}

// waits reports whether one resource is created only after another, and returns
// the first resource on the way there.
func (g graph) waits(from, on *resource) (through *resource, waits bool) {
	first := map[*resource]*resource{}
	for queue := []*resource{from}; len(queue) > 0 && first[on] == nil; queue = queue[1:] {
		for _, next := range g[queue[0]] {
			if first[next] == nil && next != from {
				first[next], queue = cmp.Or(first[queue[0]], next), append(queue, next)
			}
		}
	}
	return first[on], first[on] != nil
}

// checkOrder finds a rule that is created too late for the group that waits on it.
func (c *checker) checkOrder(e *evaluator, rule *spec.LaunchRule) {
	group, clause := c.referent(rule.Match.AutoScalingGroup), "AutoScalingGroup"
	if group == nil && slices.Contains([]string{"", e.own("AWS::StackName"), e.own("AWS::StackId")}, rule.Match.Stack) {
		group, clause = c.named[rule.Match.LogicalID], "LogicalId"
	}
	if group == nil {
		return
	}
	hooked := slices.ContainsFunc(group.get("Properties").get("LifecycleHookSpecificationList").list(), func(hook *node) bool {
		return rule.LaunchHook != "" && spell(e.value(hook.get("LifecycleHookName"))) == rule.LaunchHook
	})
	awaited := "the rule's signal"
	switch {
	case rule.Signal && group.get("CreationPolicy") != nil:
	case hooked:
		awaited = "the rule to complete the hook " + rule.LaunchHook
	default:
		return
	}
	path := spec.Path{{Key: "Match"}, {Key: clause}}
	line := e.locate(c.resource, path)
	if through, late := c.order().waits(c.resource, group); late {
		how := ""
		if through != group {
			how = " through " + through.id
		}
		c.reportf(Error, line, path.String(), "the rule waits for %s%s, which waits for %s: match on Stack: !Ref AWS::StackName and LogicalId: %[1]s "+
			"with no other reference to %[1]s, and give %[1]s DependsOn: %[4]s", group.id, how, awaited, c.resource.id)
	} else if _, ordered := c.order().waits(group, c.resource); !ordered {
		c.reportf(Warning, line, path.String(), "%s waits for %s, but may launch before the rule exists: give it DependsOn: %s", group.id, awaited, c.resource.id)
	}
}

// own spells a pseudo parameter as a parsed property would hold it.
func (e *evaluator) own(name string) string { return spell(e.lookup(name)) }
