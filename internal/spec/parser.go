package spec

import (
	"fmt"
	"slices"
	"strings"
)

// presence is what the input says at a path.
type presence int

const (
	absent   presence = iota
	blank             // an empty value, read as unset
	given             // a valid value
	unknown           // an Unknown
	possible          // an optional Unknown, or a value that has already been refused
)

// parser gathers the problems of one resource. A value that it refuses is from
// then on treated as possible, so that one mistake is reported once.
type parser struct {
	problems Problems
	seen     map[string]presence
	arns     []placedARN
	sources  map[string]int // numbers the sources of unknown values
	salvage  bool           // leave invalid values unset
}

type placedARN struct {
	path   Path
	region string
}

func newParser() *parser {
	return &parser{seen: map[string]presence{}, sources: map[string]int{}}
}

// mostProblems is more than anyone reads at once.
const mostProblems = 100

func (p *parser) report(path Path, format string, args ...any) {
	if len(p.problems) < mostProblems {
		p.problems = append(p.problems, Problem{path, fmt.Sprintf(format, args...)})
	}
}

// fail reports a broken rule, unless it concerns a value that is not known.
func (p *parser) fail(path Path, format string, args ...any) {
	if !p.hidden(path) {
		p.report(path, format, args...)
	}
}

// hidden reports whether path is, or lies inside, a value that is not known.
func (p *parser) hidden(path Path) bool {
	for i := range path {
		if p.seen[path[:i+1].String()] >= unknown {
			return true
		}
	}
	return false
}

// has reports whether the property is or may be set.
func (p *parser) has(path Path) bool { return p.seen[path.String()] >= given || p.hidden(path) }

// surely reports whether the property will be set.
func (p *parser) surely(path Path) bool {
	state := p.seen[path.String()]
	return state == given || state == unknown
}

func (p *parser) hasAny(path Path, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return p.has(path.key(name)) })
}

// require reports a property that is missing, with a hint at what it takes.
func (p *parser) require(path Path, hint string) {
	switch {
	case p.has(path):
	case p.seen[path.String()] == blank:
		p.report(path, "is empty: %s", hint)
	default:
		p.report(path, "is required: %s", hint)
	}
}

// forbid reports a property that is set where it has no meaning.
func (p *parser) forbid(path Path, reason string) {
	if p.surely(path) {
		p.report(path, "%s: remove it", reason)
	}
}

// oneOf checks that exactly one of the names is set, and returns it. It
// returns "" if that is not so, or not known.
func (p *parser) oneOf(path Path, names ...string) string {
	set := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !p.surely(path.key(name)) })
	switch {
	case len(set) == 1:
		return set[0]
	case len(set) > 1:
		p.report(path.key(set[1]), "%s cannot be combined: keep one, and give each other its own entry or resource", sentence(set, "and"))
	case !p.hasAny(path, names...):
		for _, name := range names {
			if p.seen[path.key(name).String()] == blank {
				p.report(path.key(name), "received an empty string where an id belongs: %s", useRef)
				return ""
			}
		}
		p.report(path, "needs one of %s: add it", sentence(names, "or"))
	}
	return ""
}

// only forbids each of the options that the chosen kind of member does not take.
func (p *parser) only(path Path, kind string, takes map[string][]string, options ...string) {
	for _, option := range options {
		if kind != "" && !slices.Contains(takes[kind], option) {
			p.forbid(path.key(option), "does not apply to "+kind)
		}
	}
}

// unique reports each identity that several of a list's entries have, naming
// all their positions. An empty identity is like no other.
func unique[T any](p *parser, path Path, list []T, identity func(T) string) {
	var order []string
	places := map[string][]int{}
	for i, entry := range list {
		id := identity(entry)
		if id == "" {
			continue
		}
		if places[id] = append(places[id], i); len(places[id]) == 2 {
			order = append(order, id)
		}
	}
	for _, id := range order {
		var names []string
		for _, i := range places[id] {
			names = append(names, path.index(i).String())
		}
		p.report(path.index(places[id][1]), "%s is listed %d times; list it once (it is at %s)",
			quote(id), len(names), sentence(names, "and"))
	}
}

// bareID makes an EC2 resource's ARN and its id compare equal.
func bareID(reference string) string {
	if last := reference[strings.LastIndex(reference, "/")+1:]; isARN(reference) && ec2ID.MatchString(last) {
		return last
	}
	return reference
}
