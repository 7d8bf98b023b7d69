package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-aws/belay/internal/cli"
	"github.com/belay-aws/belay/internal/sim"
)

func TestStatusOnManyParentsSparesTheRateLimitAndSaysSo(t *testing.T) {
	sim.Run(t, sim.Options{Quiet: true, NoSweep: true}, func(model *sim.World) {
		w, server := newWorld(model, sim.Config{}), model.Servers(1)[0]
		var resources []sim.Resource
		for i := range 35 {
			group := w.TargetGroup(fmt.Sprint("web-", i), 0)
			resources = append(resources, sim.Custom(fmt.Sprint("Web", i), "BelayTargets", sim.Props{"TargetGroup": group, "Targets": server}))
		}
		w.Stack("shop").Create(resources...)
		w.Settle()
		w.Account.ResetCounts()
		out, _ := w.run(cli.Env{}, "status")
		if reads := w.Account.Counts().ByAction["DescribeTargetHealth"]; reads != 30 || strings.Count(out, "(as last seen)") != 5 || !strings.Contains(out, "health on 5 parents") {
			w.T.Errorf("%d reads gave:\n%s", reads, out)
		}
		if out, _ := w.run(cli.Env{}, "status", "--live"); strings.Contains(out, "last s") || !strings.Contains(out, "35 working") {
			w.T.Errorf("--live gave:\n%s", out)
		}
	})
}
