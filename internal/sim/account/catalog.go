package account

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// schema says how EC2 describes one type of resource.
type schema[T any] struct {
	noun     string // as in DescribeTags; with "-id", the filter on ids
	notFound string
	maxPage  int32
	tags     func(*T) *[]types.Tag
	fields   map[string]func(*T) []string
}

// catalog is a table of EC2 resources.
type catalog[T any] struct {
	table[T]
	*schema[T]
}

func (c *catalog[T]) missing(id string) error {
	return refuse(c.notFound, "The %s ID '%s' does not exist", strings.ReplaceAll(c.noun, "-", " "), id)
}

// need returns the resource that a write names.
func (c *catalog[T]) need(id *string) (*T, error) {
	if aws.ToString(id) == "" {
		return nil, refuse("MissingParameter", "The request must contain the parameter %s-id", c.noun)
	}
	if found := c.get(*id); found != nil {
		return found, nil
	}
	return nil, c.missing(*id)
}

// query is what all of EC2's reads have in common.
type query struct {
	ids     []string
	filters []types.Filter
	max     *int32
	token   *string
}

func (c *catalog[T]) describe(a *Account, q query) ([]T, *string, error) {
	if q.max != nil && len(q.ids) > 0 {
		return nil, nil, refuse("InvalidParameterCombination", "The parameter %sSet cannot be used with the parameter maxResults", c.noun)
	}
	if limit := cmp.Or(c.maxPage, 1000); q.max != nil && (*q.max < 5 || *q.max > limit) {
		return nil, nil, refuse("InvalidParameterValue", "Value ( %d ) for parameter maxResults is invalid. Expecting a value from 5 to %d.", *q.max, limit)
	}
	passes, err := c.compile(q.filters)
	if err != nil {
		return nil, nil, err
	}
	for _, id := range q.ids {
		if c.at(id, a.asOf) == nil {
			return nil, nil, c.missing(id)
		}
	}
	return page(a, c.candidates(q), aws.ToInt32(q.max), q.token, func(id string) *T {
		found := c.at(id, a.asOf)
		if found == nil || !passes(id, found) {
			return nil
		}
		out := *found
		*c.tags(&out) = slices.Clone(*c.tags(found))
		return &out
	})
}

// candidates avoids a scan when the query names its ids.
func (c *catalog[T]) candidates(q query) []string {
	if len(q.ids) > 0 {
		return sorted(q.ids)
	}
	for _, f := range q.filters {
		if aws.ToString(f.Name) == c.noun+"-id" && !slices.ContainsFunc(f.Values, isPattern) {
			return sorted(f.Values)
		}
	}
	return c.ids
}

func sorted(ids []string) []string { return slices.Compact(slices.Sorted(slices.Values(ids))) }

func (s *schema[T]) compile(filters []types.Filter) (func(string, *T) bool, error) {
	var tests []func(string, *T) bool
	if len(filters) > 50 {
		return nil, refuse("FilterLimitExceeded", "The maximum number of filters specified on a single call is 50")
	}
	values := 0
	for _, f := range filters {
		if slices.ContainsFunc(f.Values, func(value string) bool { return utf8.RuneCountInString(value) > 255 }) {
			return nil, refuse("FilterLimitExceeded", "The maximum length for a filter value is 255 characters")
		}
		if values += len(f.Values); values > 200 {
			return nil, refuse("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
		}
		test := s.test(aws.ToString(f.Name), matcher(f.Values))
		if test == nil || len(f.Values) == 0 {
			return nil, refuse("InvalidParameterValue", "The filter '%s' is invalid", aws.ToString(f.Name))
		}
		tests = append(tests, test)
	}
	return func(id string, v *T) bool {
		return !slices.ContainsFunc(tests, func(test func(string, *T) bool) bool { return !test(id, v) })
	}, nil
}

func (s *schema[T]) test(name string, matches func(string) bool) func(string, *T) bool {
	key, byValue := strings.CutPrefix(name, "tag:")
	switch field := s.fields[name]; {
	case field != nil:
		return func(_ string, v *T) bool { return slices.ContainsFunc(field(v), matches) }
	case s.tags == nil:
		return nil
	case name == s.noun+"-id":
		return func(id string, _ *T) bool { return matches(id) }
	case byValue || name == "tag-key":
		return func(_ string, v *T) bool {
			return slices.ContainsFunc(*s.tags(v), func(t types.Tag) bool {
				if byValue {
					return aws.ToString(t.Key) == key && matches(aws.ToString(t.Value))
				}
				return matches(aws.ToString(t.Key))
			})
		}
	}
	return nil
}

func isPattern(value string) bool { return strings.ContainsAny(value, `*?\`) }

var patternPart = regexp.MustCompile(`(?s)\\?.`)

// matcher reads filter values as EC2 does: * and ? are wildcards unless escaped.
func matcher(values []string) func(string) bool {
	exact := make(map[string]bool, len(values))
	var patterns []string
	for _, value := range values {
		if !isPattern(value) {
			exact[value] = true
			continue
		}
		patterns = append(patterns, patternPart.ReplaceAllStringFunc(strings.ToValidUTF8(value, "?"), func(part string) string {
			if part == "*" || part == "?" {
				return "." + part
			}
			return regexp.QuoteMeta(cmp.Or(strings.TrimPrefix(part, `\`), part))
		}))
	}
	if len(patterns) == 0 {
		return func(s string) bool { return exact[s] }
	}
	pattern := regexp.MustCompile(`(?s)^(?:` + strings.Join(patterns, "|") + `)$`)
	return func(s string) bool { return exact[s] || pattern.MatchString(s) }
}

// page reads one page from sorted ids, or all of them if size is 0. A token
// holds the id to go on from.
func page[T any](a *Account, ids []string, size int32, token *string, read func(id string) *T) ([]T, *string, error) {
	kind, from, ok := strings.Cut(cmp.Or(aws.ToString(token), "next:"), ":")
	if !ok {
		return nil, nil, refuse("InvalidNextToken", "The token '%s' is invalid", *token)
	}
	limit := int(size)
	if limit > 0 && a.opts.PageSize > 0 {
		limit = min(limit, a.opts.PageSize)
	}
	if limit > 0 && a.opts.EmptyPages && kind == "next" {
		return nil, new("full:" + from), nil
	}
	var out []T
	start, _ := slices.BinarySearch(ids, from)
	for _, id := range ids[start:] {
		if found := read(id); found != nil {
			if limit > 0 && len(out) == limit {
				return out, new("next:" + id), nil
			}
			out = append(out, *found)
		}
	}
	return out, nil, nil
}

// one lists an optional field's value for a filter.
func one[S ~string](value *S) []string {
	if value == nil {
		return nil
	}
	return []string{string(*value)}
}

// describeBy is describe for an unpaged read that can also name resources by a
// second field, each value of which has to exist.
func (c *catalog[T]) describeBy(a *Account, ids []string, filters []types.Filter, field string, values []string, notFound string) ([]T, error) {
	for _, value := range values {
		if found, _, _ := c.describe(a, query{filters: []types.Filter{{Name: &field, Values: []string{value}}}}); len(found) == 0 {
			return nil, refuse(notFound, "'%s' was not found", value)
		}
	}
	if len(values) > 0 {
		filters = with(filters, types.Filter{Name: &field, Values: values})
	}
	found, _, err := c.describe(a, query{ids: ids, filters: filters})
	return found, err
}
