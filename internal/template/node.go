package template

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// mostNodes bounds a document once its aliases are expanded.
const mostNodes = 2_000_000

type kind int

const (
	null kind = iota
	scalar
	sequence
	mapping
)

// node is a value with its line. Aliases and merge keys are resolved, and
// short-form intrinsics are spelled in their long form.
type node struct {
	kind  kind
	line  int
	text  string
	keys  []*node // of a mapping
	items []*node // a sequence's entries, or a mapping's values
	index map[string]int
	size  int // the nodes in it, with aliases expanded
}

// get returns a mapping's value. It is nil if there is none, or if n is nil.
func (n *node) get(key string) *node {
	if n != nil {
		if i, ok := n.index[key]; ok {
			return n.items[i]
		}
	}
	return nil
}

// at returns a sequence's entry, or nil.
func (n *node) at(i int) *node {
	if n == nil || n.kind != sequence || i >= len(n.items) {
		return nil
	}
	return n.items[i]
}

// word returns a scalar's text, or "".
func (n *node) word() string {
	if n == nil {
		return ""
	}
	return n.text
}

// list returns a sequence's entries, or any other value as a list of one.
func (n *node) list() []*node {
	switch {
	case n == nil:
		return nil
	case n.kind == sequence:
		return n.items
	}
	return []*node{n}
}

// call returns the intrinsic function that n is, if it is one, and its argument.
func (n *node) call() (name string, argument *node) {
	if n != nil && len(n.keys) == 1 && (n.keys[0].text == "Ref" || strings.HasPrefix(n.keys[0].text, "Fn::")) {
		return n.keys[0].text, n.items[0]
	}
	return "", nil
}

// walk visits n and all that is in it.
func (n *node) walk(visit func(*node)) {
	if n != nil {
		visit(n)
		for _, item := range n.items {
			item.walk(visit)
		}
	}
}

func (n *node) set(key, value *node) {
	if n.index == nil {
		n.index = map[string]int{}
	}
	n.index[key.text] = len(n.items)
	n.keys, n.items, n.size = append(n.keys, key), append(n.items, value), n.size+value.size
}

// builder holds each anchor's node, which is nil while it is being built.
type builder map[*yaml.Node]*node

func (b builder) build(y *yaml.Node) (n *node, err error) {
	if y.Kind == yaml.AliasNode {
		if built, begun := b[y.Alias]; begun && built == nil {
			return nil, fault(y.Line, "the alias *%s is inside its own anchor: remove it", y.Value)
		}
		y = y.Alias
	}
	if y.Anchor != "" {
		if b[y] != nil {
			return b[y], nil
		}
		b[y] = nil
		defer func() { b[y] = n }()
	}
	n = &node{line: y.Line, size: 1}
	switch {
	case y.Kind == yaml.MappingNode:
		err = b.mapping(n, y.Content)
	case y.Kind == yaml.SequenceNode:
		err = b.sequence(n, y.Content)
	case y.Tag != "!!null":
		n.kind, n.text = scalar, y.Value // CloudFormation hands a provider every scalar as text
	}
	if err == nil && n.size > mostNodes {
		err = fault(y.Line, "over %d values once aliases are expanded: use fewer", mostNodes)
	}
	return longForm(y.Tag, n), err
}

func (b builder) sequence(n *node, content []*yaml.Node) error {
	n.kind = sequence
	for _, y := range content {
		item, err := b.build(y)
		if err != nil {
			return err
		}
		n.items, n.size = append(n.items, item), n.size+item.size
	}
	return nil
}

func (b builder) mapping(n *node, content []*yaml.Node) error {
	n.kind = mapping
	var merged []*node
	for i := 0; i < len(content); i += 2 {
		key, err := b.build(content[i])
		if err != nil {
			return err
		}
		value, err := b.build(content[i+1])
		switch first, twice := n.index[key.text]; {
		case err != nil:
			return err
		case content[i].Tag == "!!merge":
			merged = append(merged, value.list()...)
		case twice && key.kind == scalar:
			return fault(key.line, "the key %q is also on line %d: keep one", key.text, n.keys[first].line)
		default:
			n.set(key, value)
		}
	}
	for _, from := range merged {
		for i, key := range from.keys {
			if n.get(key.text) == nil {
				n.set(key, from.items[i])
			}
		}
	}
	return nil
}

// longForm turns `!Name value` into `Fn::Name: value`.
func longForm(tag string, value *node) *node {
	name, tagged := strings.CutPrefix(tag, "!")
	if !tagged || name == "" || name[0] == '!' {
		return value
	}
	if name != "Ref" && name != "Condition" {
		name = "Fn::" + name
	}
	n := &node{kind: mapping, line: value.line, size: 1}
	n.set(&node{kind: scalar, line: value.line, text: name}, value)
	return n
}
