package spec

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"unicode/utf8"
)

// tags accepts a map, or a list of maps with Key and Value.
func (p *parser) tags(n node) (map[string]string, error) {
	pairs, err := p.tagPairs(n)
	if err != nil {
		return nil, err
	}
	if err := checkLimit(len(pairs), n.tag); err != nil {
		return nil, err
	}
	if len(pairs) == 0 && n.tag.Get("blank") == "refuse" {
		return nil, errors.New("is empty, which would match everything: give at least one tag")
	}
	var tags map[string]string
	for _, pair := range pairs {
		key, keyOK := p.tagText(pair.path.key("Key"), pair.key, 128)
		value, valueOK := p.tagText(pair.path.key("Value"), pair.value, 256)
		_, twice := tags[key]
		switch {
		case !keyOK || key == "":
			p.report(pair.path, "received %s as a tag's key: give a text of 1 to 128 characters", describe(pair.key))
		case !valueOK:
			p.report(pair.path, "received %s as the value of the tag %s: give one text of at most 256 characters", describe(pair.value), quote(key))
		case twice:
			p.report(pair.path, "the tag %s is given twice: keep one", quote(key))
		case tags == nil:
			tags = map[string]string{key: value}
		default:
			tags[key] = value
		}
	}
	return tags, nil
}

type tagPair struct {
	path       Path
	key, value any
}

func (p *parser) tagPairs(n node) ([]tagPair, error) {
	var pairs []tagPair
	switch input := n.value.(type) {
	case map[string]any:
		if len(input) == 2 && input["Key"] != nil && input["Value"] != nil {
			return []tagPair{{n.path, input["Key"], input["Value"]}}, nil // a list of one, without its dash
		}
		for _, key := range slices.Sorted(maps.Keys(input)) {
			pairs = append(pairs, tagPair{n.path, key, input[key]})
		}
	case []any:
		for i, entry := range input {
			path := n.path.index(i)
			switch entry := entry.(type) {
			case Unknown:
				pairs = append(pairs, tagPair{path, entry, entry})
			case map[string]any:
				fields := p.rename(path, entry, []string{"Key", "Value"})
				pairs = append(pairs, tagPair{path, fields["Key"], fields["Value"]})
			default:
				return nil, fmt.Errorf("received %s as a tag: write a map with Key and Value", describe(entry))
			}
		}
	default:
		return nil, fmt.Errorf("received %s: write a map from key to value, or a list of maps with Key and Value", describe(input))
	}
	return pairs, nil
}

func (p *parser) tagText(path Path, value any, longest int) (string, bool) {
	if u, ok := value.(Unknown); ok {
		return fmt.Sprint(p.placeholder(path, u, reflect.TypeFor[string]())), true
	}
	text, ok := asText(value)
	return text, ok && utf8.RuneCountInString(text) <= longest
}
