package soak_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/soak"
)

var (
	first     = flag.Uint64("first", 1, "the first seed, or 0 to draw a new one")
	histories = flag.Uint64("histories", 300, "how many seeds to play")
	failures  = flag.Int("failures", 3, "stop after this many failing seeds")
	budget    = flag.Duration("for", 0, "stop after this long, and report how many were played")
	kind      = flag.String("kind", "", "play only the histories that begin with this type, such as BelayLaunchRule")
	only      = flag.Int("guarantee", 0, "count only the violations of this guarantee")
	replay    = flag.String("replay", "", "a seed, or a history's file, to shrink and trace")
)

// Faults reach calls that no scenario does, and each needs its permission.
func TestMain(m *testing.M) { os.Exit(sim.CheckRoles(m.Run(), "../../../template.yaml", false)) }

func TestNoHistoryBreaksAGuarantee(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // the heap is tiny, so it would be collected all the time
	if *first == 0 {
		*first = 1 + rand.Uint64N(1e12)
	}
	t.Logf("playing %d histories from seed %d; to play them again: make soak FIRST=%[2]d HISTORIES=%[1]d", *histories, *first)
	var next atomic.Uint64
	var mu sync.Mutex
	start, failed, tally := time.Now(), 0, map[string]int{}
	record := func(seed uint64, outcome soak.Outcome) (goOn bool) {
		mu.Lock()
		defer mu.Unlock()
		tally["histories"]++
		for name, n := range outcome.Tally {
			tally[name] += n
		}
		if i := slices.IndexFunc(outcome.Violations, func(v soak.Violation) bool { return *only == 0 || v.Guarantee == *only }); i >= 0 {
			failed++
			t.Errorf("seed %d: %s", seed, outcome.Violations[i])
		}
		return failed < *failures && (*budget == 0 || time.Since(start) < *budget)
	}
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			t.Run("worker", func(t *testing.T) {
				for n := next.Add(1); n <= *histories; n = next.Add(1) {
					h := soak.Generate(*first + n - 1)
					if (*kind == "" || string(h.Steps[0].Template[0].Kind) == *kind) && !record(h.Seed, soak.Play(t, h)) {
						return
					}
				}
			})
		})
	}
	workers.Wait()
	for _, name := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%9d %s", tally[name], name)
	}
	t.Logf("%9d with a violation, in %s", failed, time.Since(start).Round(time.Second))
	if failed > 0 {
		t.Log("to shrink and trace one: make replay SEED=…")
	}
}

// Each file is a shrunken history that once broke a guarantee.
func TestKnownHistories(t *testing.T) {
	files, _ := filepath.Glob("testdata/histories/*.json")
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".json"), func(t *testing.T) {
			for _, violation := range soak.Play(t, load(t, file)).Violations {
				t.Error(violation)
			}
		})
	}
}

func load(t *testing.T, source string) (h soak.History) {
	t.Helper()
	var seed uint64
	if _, err := fmt.Sscan(source, &seed); err == nil {
		return soak.Generate(seed)
	}
	data, err := os.ReadFile(source)
	if err == nil {
		err = json.Unmarshal(data, &h)
	}
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestReplay(t *testing.T) {
	if *replay == "" {
		t.Skip("give -replay a seed or a file")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	h := load(t, *replay)
	found := recur(func() soak.Outcome { return soak.Play(t, h) })
	if len(found.Violations) == 0 {
		t.Log("no violation")
		return
	}
	fault := gist(found.Violations[0])
	h = soak.Shrink(h, func(h soak.History) bool {
		violations := soak.Play(t, h).Violations
		return len(violations) > 0 && gist(violations[0]) == fault
	})
	found = recur(func() soak.Outcome { return soak.Trace(t, h) })
	data, _ := json.Marshal(h)
	t.Errorf("%s\n\nhistory: %s\n\n%v", strings.Join(found.Transcript, "\n"), data, found.Violations)
}

// recur plays a history until it has a violation. The provider's own random
// numbers and map order are not seeded, so one that hangs on them takes a few tries.
func recur(play func() soak.Outcome) (found soak.Outcome) {
	for try := 0; try < 20 && len(found.Violations) == 0; try++ {
		found = play()
	}
	return found
}

var particulars = regexp.MustCompile(`\S*\d\S*|Create|Update|Delete|\[.*\]`)

// gist is a violation without its ids and times, so that shrinking keeps to one fault.
func gist(v soak.Violation) string {
	return fmt.Sprint(v.Guarantee, particulars.ReplaceAllString(v.Text, ""))
}

func TestShrinkingKeepsOnlyWhatMatters(t *testing.T) {
	doomed := func(h soak.History) bool {
		return slices.ContainsFunc(h.Steps, func(s soak.Step) bool { return s.Doomed })
	}
	h := soak.Generate(1)
	h.Steps[0].Doomed = true
	data, _ := json.Marshal(soak.Shrink(h, doomed))
	if want := `{"Seed":1,"Steps":[{"Op":"deploy","Doomed":true}]}`; string(data) != want {
		t.Errorf("got %s, want %s", data, want)
	}
}
