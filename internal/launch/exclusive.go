package launch

import (
	"context"

	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/resolve"
	"github.com/belay-aws/belay/internal/spec"
)

// exclusive resolves an Attach entry for a volume, an interface, an address or a
// route. name is unique to the rule and the entry.
func exclusive(_ context.Context, _ resolve.Resolver, _ string, _ spec.Attach, _ string) (Stages, error) {
	return Stages{}, link.Fail("this provider attaches only load balancers and target groups on launch")
}
