package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Segment is one step of a Path: a property's name or, if Key is empty, a
// position in a list, counted from 0.
type Segment struct {
	Key   string
	Index int
}

// Path is a place in a resource's properties; empty means the resource itself.
// To find it in a document, compare keys ignoring case and outer spaces, and
// stop at the deepest node that exists: a property may be missing, and a list
// may have been written as a single value.
type Path []Segment

func at(key string) Path { return Path{{Key: key}} }

func (p Path) key(key string) Path { return append(slices.Clip(p), Segment{Key: key}) }

func (p Path) index(i int) Path { return append(slices.Clip(p), Segment{Index: i}) }

// String spells the path like Targets[2].Port.
func (p Path) String() string {
	var text strings.Builder
	for _, s := range p {
		if s.Key == "" {
			text.WriteString("[" + strconv.Itoa(s.Index) + "]")
		} else {
			text.WriteString("." + s.Key)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// Problem is one mistake. Its message gives the cause and the cure.
type Problem struct {
	Path    Path
	Message string
}

func (p Problem) String() string {
	if len(p.Path) == 0 {
		return p.Message
	}
	return p.Path.String() + ": " + p.Message
}

// Problems is the error that Parse returns.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "; ")
}

// longestQuote keeps one long value from crowding the cure out of a reply.
const longestQuote = 140

func quote(text string) string {
	if len(text) > longestQuote {
		return strconv.Quote(strings.ToValidUTF8(text[:longestQuote], "")) + "…"
	}
	return strconv.Quote(text)
}

// nearest returns the name that text is a likely misspelling of, if any.
func nearest(text string, names []string) string {
	if len(text) > longestQuote {
		return ""
	}
	text = strings.ToLower(text)
	best, least := "", len(text)/3+2
	for _, name := range names {
		lower := strings.ToLower(name)
		distance := levenshtein.ComputeDistance(text, lower)
		// InstanceId for Instance, or TargetGroupArn for TargetGroup.
		if len(text) > 2 && (strings.HasPrefix(text, lower) || strings.HasPrefix(lower, text) || strings.HasSuffix(text, lower)) {
			distance = min(distance, 2)
		}
		if distance < least {
			best, least = name, distance
		}
	}
	return best
}

func suggest(text string, names []string) string {
	if name := nearest(text, names); name != "" {
		return fmt.Sprintf("did you mean %s?", name)
	}
	return "use " + sentence(names, "or")
}

// sentence joins words like "a, b or c".
func sentence(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
