// Command table prints the recorded figures beside their targets, and fails if
// one is missed.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/belay-aws/belay/internal/sim/bench"
)

const (
	model = "model"
	local = "real processes"
	peers = "make bench-peers"
)

var targets = []struct {
	key  string
	most float64
	tier string
	work string
}{
	{"one_overhead_s", 1, model, "1 target, mean of 40"},
	{"many_overhead_s", 2, model, "200 targets in one resource"},
	{"thousand_overhead_s", 3, model, "1,000 targets in one resource"},
	{"thousand_register_calls", 10, model, "the same"},
	{"reapply_writes", 0, model, "50 routes and 200 targets that already hold"},
	{"reapply_s", 1, model, "the same, request to answer"},
	{"burst_p99_s", 3, model, "1,000 launches in 10 s on one parent"},
	{"burst_elb_calls", 100, model, "the same"},
	{"burst_wide_p99_s", 10, model, "1,000 launches over 20 parents"},
	{"burst_lost", 0, model, "either burst: launches failed or unanswered"},
	{"burst_throttled", 0, model, "either burst: throttled calls"},
	{"poll_rate", 2.5, model, "health polls a second, in the busiest minute"},
	{"growth", 1.2, model, "usage per launch at 10,000 over that at 1,000"},
	{"burst_usd", 0.02, model, "1,000 launches in a burst"},
	{"single_usd", 0.25, model, "1,000 launches, each alone"},
	{"idle_usd", 1, model, "a month with 100 parents and no change"},
	{"start_ms", 20, local, "process start to first answer, slowest function"},
	{"rss_mb", 64, local, "peak memory with 1,000 members"},
	{"check_500_ms", 100, local, "belay check, 500 resources"},
	{"status_10000_s", 2, model, "belay status, 10,000 links"},
	{"inventory_ratio", 2, model, "belay inventory, 17 Regions over the slowest"},
	{"one_peer_ratio", 0.5, peers, "1 target, overhead over the best peer's"},
	{"many_peer_ratio", 0.5, peers, "200 targets, the same"},
}

func main() {
	figures, err := bench.Figures()
	if err != nil {
		log.Fatal(err)
	}
	table, missed := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), 0
	_, _ = fmt.Fprintln(table, "KEY\tMEASURED\tAT MOST\t\tTIER\tWORK")
	for _, t := range targets {
		value, measured := figures[t.key]
		delete(figures, t.key)
		shown, verdict := fmt.Sprintf("%.4g", value), "met"
		switch {
		case !measured && t.tier == peers:
			shown, verdict = "-", "not run"
		case !measured:
			shown, verdict, missed = "-", "MISSING", missed+1
		case value > t.most:
			verdict, missed = "MISSED", missed+1
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%g\t%s\t%s\t%s\n", t.key, shown, t.most, verdict, t.tier, t.work)
	}
	for _, key := range slices.Sorted(maps.Keys(figures)) {
		_, _ = fmt.Fprintf(table, "%s\t%.4g\t\t\t\t\n", key, figures[key])
	}
	if err := table.Flush(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("None of these is a measurement of AWS: docs/performance.md gives the method.")
	if missed > 0 {
		os.Exit(1)
	}
}
