package soak_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var mutate = flag.Bool("mutants", false, "build and play each mutant")

// A mutant is the provider with one guarantee's mechanism broken: in a file
// under internal/, the one occurrence of old becomes new.
type mutant struct {
	guarantee      int
	what           string
	file, old, new string
}

var mutants = []mutant{
	{1, "a registered member counts as healthy", "plan/rate.go",
		"case seen.State == link.Working ||", "case seen.State.Present() ||"},
	{1, "a draining member counts as gone", "plan/detach.go",
		"case s.seen.State == link.Absent && s.removalOver()", "case !s.seen.State.Present() && s.removalOver()"},
	{1, "a read is trusted just after a removal", "plan/stale.go",
		"!s.at.Before(s.Trust) }", "true }"},
	{1, "no read is taken to be more than 10 seconds old", "plan/book.go",
		"LongestLag = time.Minute", "LongestLag = 10 * time.Second"},
	{1, "a Network Load Balancer's last connections are not waited for", "plan/detach.go",
		"s.book.Trail > 0 &&", "false &&"},
	{2, "the sweep leaves open requests and unsent answers alone", "engine/sweep.go",
		"e.sweepOwners(ctx)", "error(nil)"},
	{3, "a link that was there before becomes Belay's", "plan/attach.go",
		"Intent{Op: Attach, Value: w.Value,", "Intent{Ours: true, Op: Attach, Value: w.Value,"},
	{3, "a displaced route is forgotten", "plan/attach.go",
		`true, "", s.seen.Value`, `true, "", ""`},
	{3, "drift is always repaired", "plan/attach.go",
		"return c.Repair && ", "return "},
	{3, "a found member comes back as Belay's", "plan/found.go",
		"(finder.Returning || finder.Registration)", "false"},
	{4, "the first claim to go takes the link along", "plan/plan.go",
		"	case winner != nil:\n		made =", "	case winner != nil && len(s.leaving) == 0:\n		made ="},
	{5, "intent is stored only after the write", "engine/act.go",
		"if err := s.save(ctx); err != nil {", "if err := ctx.Err(); err != nil {"},
	{5, "a refused batch is taken to have had no effect", "engine/act.go",
		"		a.mayHaveHappened(batch, culprits)\n", ""},
	{6, "a repeated or late request is acted on", "customresource/handler.go",
		"	case o.Knows(request.ID):\n	case refusal == nil && e.repeatsDelete(o, late):\n		e.shareDelete(o, request, late)\n	case late:", "	case late && false:"},
	{11, "the sweep does not make up for lost events", "app/app.go",
		"a.Fleet.Sweep, ", ""},
	{7, "old claims go when a request begins", "ledger/wish.go",
		"	for _, c := range o.Held {\n		add(c, false)", "	for _, c := range o.Held {\n		if o.Request.Making() {\n continue\n}\n		add(c, false)"},
	{8, "one bad member fails its whole batch", "engine/act.go",
		"		case !guilty:\n			rest = append(rest, w)", "		case !guilty:\n			a.fail([]plan.Write{w}, link.Fail(\"its batch was refused\"))"},
	{9, "target groups are read in the provider's Region", "kind/targetgroup/health.go",
		"ELBv2(parent.Region)", `ELBv2("us-east-1")`},
	{10, "a capability can be turned off under its claims", "customresource/capabilities.go",
		"err != nil || len(needs) == 0 {", "true {"},
	{11, "a launch that times out is deregistered", "ledger/converge.go",
		"if c.Registration && c.Until == 0 && !c.Pause {", "if false {"},
	{11, "a request's clock runs while Belay is cut off", "plan/ticket.go",
		"t.after(min(t.Lost, t.Slack))", "t.Due"},
	{11, "a load balancer that is made anew is not looked for", "app/app.go",
		"a.findAgain, ", ""},
	{12, "KeepHealthy holds no removal back", "plan/capacity.go",
		"if healthy >= needed ||", "if true ||"},
	{12, "a new Match need not find anything", "launch/transition.go",
		"beside.Outgoing = stored.Value.outgoingFor(rule)", "beside.Outgoing = nil"},
}

// This takes no build, so a mutant that the source has left behind shows at once.
func TestEachMutantFitsTheSource(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.what, func(t *testing.T) { m.overlay(t) })
	}
}

func TestEachMutantIsCaught(t *testing.T) {
	if !*mutate {
		t.Skip("each takes a build: run make mutants")
	}
	var table []string
	for _, m := range mutants {
		t.Run(m.what, func(t *testing.T) {
			run := exec.CommandContext(t.Context(), "go", "test", "-overlay", m.overlay(t), "-vet=off", "-run=NoHistory", ".",
				"-histories=20000", "-failures=1", fmt.Sprint("-guarantee=", m.guarantee))
			out, _ := run.CombinedOutput() // it is meant to fail
			caught := regexp.MustCompile(`seed (\d+): .*`).FindSubmatch(out)
			if caught == nil {
				t.Fatalf("no history broke guarantee %d:\n%s", m.guarantee, out)
			}
			t.Logf("%s", caught[0])
			table = append(table, fmt.Sprintf("| %d | %s | %s |", m.guarantee, m.what, caught[1]))
		})
	}
	t.Logf("\n| Guarantee | Mutant | Caught by seed |\n|---|---|---|\n%s", strings.Join(table, "\n"))
}

// overlay writes the mutated file beside the tree, and returns go's -overlay for it.
func (m mutant) overlay(t *testing.T) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	original, err := filepath.Abs(filepath.Join("..", "..", m.file))
	must(err)
	source, err := os.ReadFile(original)
	must(err)
	if n := strings.Count(string(source), m.old); n != 1 {
		t.Fatalf("%s has %q %d times: bring the mutant up to date", m.file, m.old, n)
	}
	mutated, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
	must(os.WriteFile(mutated, []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600))
	text, err := json.Marshal(map[string]any{"Replace": map[string]string{original: mutated}})
	must(err)
	must(os.WriteFile(overlay, text, 0o600))
	return overlay
}
