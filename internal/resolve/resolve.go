// Package resolve turns the ids, ARNs and names that users write into ids.
package resolve

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
)

// Resolver looks names up in one account and Region.
type Resolver struct {
	Clients *cloud.Clients
	Account string
	Region  string
}

// For returns the resolver for a parent's Region: that of the first of the
// references to be an ARN, else the given one, else the resolver's own.
func (r Resolver) For(region string, references ...string) Resolver {
	for _, reference := range references {
		if parsed, err := arn.Parse(reference); err == nil && parsed.Region != "" {
			region = parsed.Region
			break
		}
	}
	r.Region = strings.ToLower(cmp.Or(region, r.Region))
	return r
}

// Own fails on an ARN of another account or Region. It returns the last part of
// an ARN's resource, which is the id or name, and any other reference as it is.
func (r Resolver) Own(reference string) (string, error) {
	parsed, err := arn.Parse(reference)
	switch {
	case err != nil:
		return reference, nil
	case parsed.AccountID != r.Account:
		return "", link.Fail("%s belongs to account %s, and this provider serves %s: use the Belay provider in that account", reference, parsed.AccountID, r.Account)
	case parsed.Region != "" && !strings.EqualFold(parsed.Region, r.Region):
		return "", link.Fail("%s is in %s, but the other end is in %s: set Region, or name one in the same Region", reference, parsed.Region, r.Region)
	}
	return parsed.Resource[strings.LastIndex(parsed.Resource, "/")+1:], nil
}

// Candidate is a resource that a name might mean.
type Candidate struct{ ID, Name string }

// One returns the only candidate with that name or, failing that, the only one
// with it in another letter case. Otherwise its error lists what there is; no
// match at all is link.Missing.
func (r Resolver) One(noun, name, vpc string, candidates []Candidate) (string, error) {
	where := strings.TrimPrefix(vpc+" in "+r.Region, " in ")
	for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		var ids []string
		for _, c := range candidates {
			if equal(c.Name, name) {
				ids = append(ids, c.ID)
			}
		}
		slices.Sort(ids)
		if ids = slices.Compact(ids); len(ids) == 1 {
			return ids[0], nil
		} else if len(ids) > 1 {
			return "", link.Fail("%s %q is ambiguous in %s, where it names %s: give the id instead", noun, name, where, link.Summarize(ids, ", "))
		}
	}
	return "", link.Gone("no %s is named %q in %s: if that is a logical id, use !Ref; otherwise check the name and Region. Candidates: %s", noun, name, where, nearest(name, candidates))
}

func nearest(name string, candidates []Candidate) string {
	distance := map[string]int{}
	var words []string
	for _, c := range candidates {
		word := c.Name
		if c.Name == "" {
			word = c.ID
		} else if c.Name != c.ID {
			word += " (" + c.ID + ")"
		}
		if _, seen := distance[word]; !seen {
			words, distance[word] = append(words, word), levenshtein.ComputeDistance(name[:min(len(name), 64)], c.Name)
		}
	}
	slices.SortFunc(words, func(a, b string) int { return cmp.Or(distance[a]-distance[b], cmp.Compare(a, b)) })
	return cmp.Or(link.Summarize(words, ", "), "none")
}

var hexID = regexp.MustCompile(`^[0-9a-f]{8,17}$`)

// IsID reports whether text is an EC2 id with that prefix, such as "vpc".
func IsID(text, prefix string) bool {
	digits, ok := strings.CutPrefix(text, prefix+"-")
	return ok && hexID.MatchString(digits)
}
