package template

import "github.com/belay-aws/belay/internal/spec"

// truth is a condition's value. And is the least of its parts, Or the greatest,
// and Not the negative.
type truth int

const (
	no truth = iota - 1
	maybe
	yes
)

func (e *evaluator) condition(name string) truth {
	if value, ok := e.truths[name]; ok {
		return value
	}
	e.truths[name] = maybe // what a condition that refers to itself comes to
	e.truths[name] = e.test(e.root.get("Conditions").get(name))
	return e.truths[name]
}

func (e *evaluator) test(n *node) truth {
	if other := n.get("Condition"); other != nil {
		return e.condition(other.text)
	}
	switch name, argument := n.call(); name {
	case "Fn::Not":
		return -e.test(argument.at(0))
	case "Fn::And":
		all := yes
		for _, part := range argument.items {
			all = min(all, e.test(part))
		}
		return all
	case "Fn::Or":
		some := no
		for _, part := range argument.items {
			some = max(some, e.test(part))
		}
		return some
	case "Fn::Equals":
		return equal(e.value(argument.at(0)), e.value(argument.at(1)))
	}
	return maybe
}

func equal(a, b any) truth {
	switch {
	case len(Unknowns(a))+len(Unknowns(b)) > 0:
		return maybe
	case spell(a) == spell(b):
		return yes
	}
	return no
}

// assume settles a condition, and the others that follow from it.
func (e *evaluator) assume(name string, value truth) {
	if _, settled := e.truths[name]; !settled {
		e.truths[name] = value
		e.imply(e.root.get("Conditions").get(name), value)
	}
}

func (e *evaluator) imply(n *node, value truth) {
	switch name, argument := n.call(); {
	case n.get("Condition") != nil:
		e.assume(n.get("Condition").text, value)
	case name == "Fn::Not":
		e.imply(argument.at(0), -value)
	case name == "Fn::And" && value == yes, name == "Fn::Or" && value == no:
		for _, part := range argument.items {
			e.imply(part, value)
		}
	}
}

// Unknowns returns the sources of what is not known in an evaluated value.
func Unknowns(value any) (sources []string) {
	switch v := value.(type) {
	case spec.Unknown:
		return []string{v.Source}
	case []any:
		for _, item := range v {
			sources = append(sources, Unknowns(item)...)
		}
	case map[string]any:
		for _, item := range v {
			sources = append(sources, Unknowns(item)...)
		}
	}
	return sources
}
