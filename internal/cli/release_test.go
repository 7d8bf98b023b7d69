package cli_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/customresource"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/sim"
)

// The provider does not count on the command's own checks.
func TestTheProviderGuardsARelease(t *testing.T) {
	sim.Run(t, sim.Options{}, func(w *sim.World) {
		group, stack := w.TargetGroup("web", time.Minute), w.Stack("shop")
		stack.Create(sim.Custom("Web", "BelayTargets", sim.Props{"TargetGroup": group, "Targets": w.Servers(1)[0]}))
		id := link.StackOwner(stack.ID(), "Web")
		step := must((&ledger.Ledger{Store: w.Ledger}).Owner(w.T.Context(), id)).Step
		expect := func(release customresource.Release, refusal string, members int) {
			w.T.Helper()
			var receipt customresource.Receipt
			if err := json.Unmarshal(must(w.Invoke(sim.CustomResource, customresource.Command{Release: &release})), &receipt); err != nil {
				w.T.Fatal(err)
			}
			w.Settle()
			if got := len(w.Home.Members(group)); got != members || !strings.Contains(receipt.Refusal, refusal) || refusal == "" && receipt.Refusal != "" {
				w.T.Errorf("%+v: want %d members and the refusal %q, got %d and %q", release, members, refusal, got, receipt.Refusal)
			}
		}
		expect(customresource.Release{}, "lacks a valid ID", 1)
		expect(customresource.Release{ID: "a", Owner: id, Step: step}, "is not an orphan", 1)
		expect(customresource.Release{ID: "b", Owner: id, Step: step - 1, Insist: true}, "has changed since the plan", 1)
		expect(customresource.Release{ID: "c", Owner: id + "x", Insist: true}, "has no claims", 1)
		for range 2 { // a repeat is harmless
			expect(customresource.Release{ID: "d", Owner: id, Step: step, Insist: true}, "", 0)
		}
		if result := stack.Delete(); !result.OK() {
			w.T.Errorf("the stack cannot be deleted afterwards: %s", result)
		}
	})
}
