// Command peers is the program behind make bench-peers. It gives Belay and
// other tools the same targets to register on the local stack, and records each
// one's overhead: the time it took, less the slowest target's health delay.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/belay-aws/belay/internal/sim/bench"
	"github.com/belay-aws/belay/internal/sim/live"
	"github.com/belay-aws/belay/internal/sim/local"
)

// The proxy's settings while tools are timed, and those of a fresh make local.
const (
	timed   = "health_delay=16-28&latency=50ms"
	instant = "health_delay=0&latency=0"
	usual   = "health_delay=3&latency=0"
)

// mostRatio is the share of the best peer's overhead that Belay may have.
const mostRatio = 0.5

// A workload is one size of job, and how often each tool does it.
type workload struct {
	key     string
	targets int32
	runs    int
	// apart is the time between starts. Runs mostly sleep, so they overlap, but
	// no two start up at once.
	apart time.Duration
}

func main() {
	one, many := workload{"one", 1, 20, 2500 * time.Millisecond}, workload{"many", 200, 5, 5 * time.Second}
	prefix := flag.String("peers", "", "the folder in which the peers are installed")
	flag.IntVar(&one.runs, "one", one.runs, "runs with 1 target")
	flag.IntVar(&many.runs, "many", many.runs, "runs with 200 targets")
	apart := flag.Duration("apart", 0, "time between the starts of runs; over 35s, none overlap")
	flag.Parse()
	if *apart > 0 {
		one.apart, many.apart = *apart, *apart
	}
	if max(one.runs, many.runs) > len(regions) || min(one.runs, many.runs) < 1 {
		fmt.Fprintf(os.Stderr, "-one and -many must be from 1 to %d\n", len(regions))
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // the first interrupt cleans up, and a second one quits
	if err := live.Run(ctx, os.Stdout, func(t live.T) { compare(live.Local(t), *prefix, one, many) }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func compare(s *live.Session, prefix string, one, many workload) {
	s.Cleanup(func() { configure(s, usual) })
	configure(s, instant)
	s.Logf("Making a network in each of %d Regions", max(one.runs, many.runs))
	lanes := newLanes(s, max(one.runs, many.runs))
	tools := newTools(s, prefix)
	figures := map[string]float64{}
	for _, w := range []workload{one, many} {
		maps.Copy(figures, w.compare(s, tools, lanes))
	}
	s.Check(bench.Merge(figures))
	for _, key := range []string{"one_peer_ratio", "many_peer_ratio"} {
		verdict := "met"
		if figures[key] > mostRatio {
			verdict = "MISSED"
		}
		s.Logf("%s = %.2f, at most %.1f: %s", key, figures[key], mostRatio, verdict)
	}
}

func configure(s *live.Session, settings string) {
	_, err := local.Send(s.Context(), http.MethodPost, s.Stack.Endpoint+"/_local/settings?"+settings, nil)
	s.Check(err)
}

// compare has each tool do the same jobs, one tool at a time, and returns the figures.
func (w workload) compare(s *live.Session, tools []tool, lanes []lane) map[string]float64 {
	configure(s, instant)
	var jobs []job
	for _, l := range lanes[:w.runs] {
		jobs = append(jobs, l.newJob(w.targets))
	}
	s.Logf("%d target(s), after a run of each tool that is not timed", w.targets)
	for _, t := range tools {
		warm := jobs[0]
		warm.ids = warm.ids[:min(2, len(warm.ids))]
		t.measure(s, []job{warm}, 0)
	}
	configure(s, timed)
	figures, best := map[string]float64{}, math.Inf(1)
	for _, t := range tools {
		share, apart := jobs, w.apart
		switch t.role {
		case registrar: // it keeps the processor busy, and the health delays do not affect it
			share, apart = jobs[:(len(jobs)+6)/7], 3*apart
		case baseline: // it has no start-up
			apart /= 5
		}
		r := t.measure(s, share, apart)
		s.Logf("  %-10s %s", t.key, r)
		key := w.key + "_" + t.key
		figures[key+"_runs"], figures[key+"_calls"], figures[key+"_throttled"] = float64(len(share)), r.calls, r.throttled
		figures[key+"_overhead_s"] = mean(r.overheads)
		if t.role == baseline {
			figures[key+"_failed"] = r.failed
		}
		if t.role == verifier && t.key != belayKey {
			best = min(best, mean(r.overheads))
		}
	}
	figures[w.key+"_peer_ratio"] = figures[w.key+"_"+belayKey+"_overhead_s"] / best
	return figures
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

func (r result) String() string {
	text := fmt.Sprintf("overhead %5.2f s (%.2f to %.2f in %d runs), %.0f calls a run, %.0f throttled",
		mean(r.overheads), slices.Min(r.overheads), slices.Max(r.overheads), len(r.overheads), r.calls, r.throttled)
	if r.failed > 0 {
		text += fmt.Sprintf(", %.0f failed", r.failed)
	}
	return text
}
