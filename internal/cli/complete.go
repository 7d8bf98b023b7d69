package cli

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

var stackName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]{0,127}$`)

// completeNames offers the owners in the ledger and, if asked, their stacks and parents.
func (c *command) completeNames(subjects bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		var parents []parentView
		if s, err := c.connect(ctx); err == nil && len(args) == 0 {
			parents, _ = (&survey{session: s, stored: true}).everything(ctx) // a shell has nowhere to show an error
		}
		for _, parent := range parents {
			for _, holder := range parent.holders() {
				if names = append(names, holder); subjects {
					stack, _, _ := strings.Cut(holder, "/")
					names = append(names, stack, shortID(parent.ID))
				}
			}
		}
		slices.Sort(names)
		return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
			return !strings.HasPrefix(name, typed) || !shellSafe.MatchString(name)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

var shellSafe = regexp.MustCompile(`^[\w./:-]+$`)
