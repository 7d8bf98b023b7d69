// Package bench collects the figures of `make bench` in .local/bench.json, an
// object from key to number.
package bench

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func path() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..", ".local", "bench.json")
}

// Figures returns what has been recorded.
func Figures() (map[string]float64, error) {
	figures := map[string]float64{}
	text, err := os.ReadFile(path())
	if errors.Is(err, fs.ErrNotExist) {
		return figures, nil
	} else if err != nil {
		return nil, err
	}
	return figures, json.Unmarshal(text, &figures)
}

// Merge records figures beside the others. Benchmarks run one at a time.
func Merge(more map[string]float64) error {
	figures, err := Figures()
	if err != nil {
		return err
	}
	for key, value := range more {
		figures[key] = math.Round(value*1e4) / 1e4
	}
	text, err := json.MarshalIndent(figures, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path()), 0o755), os.WriteFile(path(), append(text, '\n'), 0o644))
}

// Record records one figure from a test or a benchmark.
func Record(tb testing.TB, key string, value float64) {
	tb.Helper()
	tb.Logf("%s = %.4g", key, value)
	if err := Merge(map[string]float64{key: value}); err != nil {
		tb.Fatal(err)
	}
}
