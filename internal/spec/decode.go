package spec

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-viper/mapstructure/v2"
)

// node is a value on its way through mapstructure, whose hooks are told neither
// where a value is nor the tags of the field that it goes to.
type node struct {
	path  Path
	value any
	tag   reflect.StructTag
}

// abbreviated is a struct that may be written as a single value.
type abbreviated interface {
	// expand returns the properties that the value stands for.
	expand(value any) map[string]any
}

func (p *parser) decode(properties map[string]any, into any) {
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{Result: into, Squash: true, DecodeHook: p.hook})
	if err == nil {
		err = decoder.Decode(node{value: properties})
	}
	if err != nil {
		p.report(nil, "the properties cannot be read: %v", err)
	}
}

// hook turns a node into what its field takes. It records problems rather than
// returning them, so that each has a path and decoding goes on.
func (p *parser) hook(_, to reflect.Type, data any) (any, error) {
	n, ok := data.(node)
	if !ok || to.Kind() == reflect.Pointer {
		return data, nil
	}
	p.seen[n.path.String()] = given
	if u, ok := n.value.(Unknown); ok {
		return p.placeholder(n.path, u, to), nil
	}
	value, err := p.convert(n, to)
	if err == nil {
		return value, nil
	}
	p.report(n.path, "%v", err)
	if p.salvage {
		delete(p.seen, n.path.String())
		return reflect.Zero(to).Interface(), nil
	}
	return p.placeholder(n.path, Unknown{Optional: true}, to), nil
}

func (p *parser) convert(n node, to reflect.Type) (any, error) {
	switch to.Kind() {
	case reflect.Struct:
		return p.object(n, to)
	case reflect.Slice:
		return list(n)
	case reflect.Map:
		return p.tags(n)
	default:
		return p.scalar(n, to)
	}
}

// placeholder stands in for an unknown value, and is equal for equal sources.
func (p *parser) placeholder(path Path, u Unknown, to reflect.Type) any {
	p.seen[path.String()] = unknown
	if u.Optional {
		p.seen[path.String()] = possible
	}
	if u.Source == "" || u.Optional {
		u.Source = path.String()
	}
	if p.sources[u.Source] == 0 {
		p.sources[u.Source] = len(p.sources) + 1
	}
	value := reflect.New(to).Elem()
	if short, ok := value.Interface().(abbreviated); ok {
		fields, _ := p.object(node{path: path, value: short.expand(u)}, to) // a map is never refused whole
		return fields
	}
	switch {
	case value.CanInt():
		value.SetInt(-int64(p.sources[u.Source]))
	case to.Kind() == reflect.String:
		value.SetString("${" + u.Source + "}")
	}
	return value.Interface()
}

func isUnknown(text string) bool { return strings.HasPrefix(text, "${") }

// object returns a struct's fields by their proper names, with defaults.
func (p *parser) object(n node, to reflect.Type) (map[string]any, error) {
	input, ok := n.value.(map[string]any)
	if short, can := reflect.Zero(to).Interface().(abbreviated); !ok && can {
		input, ok = short.expand(n.value), true
	}
	fields := slices.DeleteFunc(reflect.VisibleFields(to), func(f reflect.StructField) bool { return f.Anonymous })
	names := make([]string, len(fields))
	for i, field := range fields {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names[i] = cmp.Or(name, field.Name)
	}
	if !ok {
		return nil, fmt.Errorf("received %s: write a map, with keys from %s", describe(n.value), sentence(names, "and"))
	}
	input = p.rename(n.path, input, names)
	out := map[string]any{}
	for i, field := range fields {
		path, tag := n.path.key(names[i]), field.Tag
		if tag.Get("is") == "inherited" {
			tag = n.tag
		}
		value, set := input[names[i]]
		if set && (!isBlank(value) || tag.Get("blank") == "refuse") {
			out[field.Name] = node{path, value, tag}
			continue
		}
		if set {
			p.seen[path.String()] = blank
		}
		if text, ok := tag.Lookup("default"); ok {
			out[field.Name], _ = p.scalar(node{path, text, tag}, field.Type) // the tests cover every default
		}
	}
	return out, nil
}

// rename spells each key as its property is spelled, and reports the others.
func (p *parser) rename(path Path, input map[string]any, names []string) map[string]any {
	out := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(input)) {
		text := strings.TrimSpace(key)
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, text) })
		switch {
		case i >= 0:
			if _, twice := out[names[i]]; twice {
				p.report(path.key(names[i]), "is given twice, in different spellings: keep one")
			}
			out[names[i]] = input[key]
		case len(path) == 0 && strings.EqualFold(text, "ServiceToken"), len(p.problems) >= mostProblems:
		default:
			p.stray(path, text, names)
		}
	}
	return out
}

func (p *parser) stray(path Path, key string, names []string) {
	switch {
	case key == "Ref" || strings.HasPrefix(key, "Fn::"):
		p.report(path, "received a map with the key %s, which nothing has resolved: %s", quote(key), useRef)
		p.seen[path.String()] = possible
	case key == "" || quote(key) != `"`+key+`"`:
		p.report(path, "unknown property %s: %s", quote(key), suggest(key, names))
	default:
		hint := suggest(key, names)
		if key == "Type" || key == "Properties" {
			hint = "this looks like a whole resource; " + useRef
		}
		p.report(path.key(key), "unknown property: %s", hint)
	}
	// What the key was meant to be is not also missing.
	if meant := nearest(key, names); meant != "" && !p.salvage {
		p.seen[path.key(meant).String()] = possible
	}
}

// list accepts a list, a single entry, or a text with commas or lines between entries.
func list(n node) ([]any, error) {
	entries, ok := n.value.([]any)
	if !ok {
		entries = []any{n.value}
	}
	if text, ok := n.value.(string); ok {
		entries = nil
		for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
			if line = strings.TrimSpace(line); line == "" && len(entries) > 0 {
				continue
			}
			for part := range strings.SplitSeq(strings.TrimSuffix(line, ","), ",") {
				entries = append(entries, part)
			}
		}
	}
	if err := checkLimit(len(entries), n.tag); err != nil {
		return nil, err
	}
	nodes := make([]any, len(entries))
	for i, entry := range entries {
		nodes[i] = node{n.path.index(i), entry, n.tag}
	}
	return nodes, nil
}

func checkLimit(count int, tag reflect.StructTag) error {
	if limit, _ := strconv.Atoi(tag.Get("limit")); count > limit {
		return fmt.Errorf("has %d entries, and the limit is %d: list fewer", count, limit)
	}
	return nil
}

func isBlank(value any) bool {
	text, ok := value.(string)
	return value == nil || ok && strings.TrimSpace(text) == ""
}

// describe says what a value is, for "received …".
func describe(value any) string {
	switch v := value.(type) {
	case nil:
		return "no value"
	case map[string]any:
		return "a map with the keys " + quote(strings.Join(slices.Sorted(maps.Keys(v)), ", "))
	case []any:
		return fmt.Sprintf("a list of %d", len(v))
	default:
		if isBlank(v) {
			return "an empty string"
		}
		return quote(fmt.Sprint(v))
	}
}
