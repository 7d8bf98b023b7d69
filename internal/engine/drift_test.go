package engine

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachItemHasItsTurnWhateverTheOthersDo(t *testing.T) {
	for name, tt := range map[string]struct{ items, sweeps int }{
		"a few are each read in five sweeps": {items: 3, sweeps: 5},
		"so are fifty":                       {items: 50, sweeps: 5},
		"more take a sweep for each ten":     {items: 200, sweeps: 20},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var items, read []string
				for i := range tt.items {
					items = append(items, fmt.Sprint("parent ", i))
				}
				for range tt.sweeps {
					read = append(read, Turn(items, 10)...)
					items = append(items[1:], items[0]) // An item's place in the list must not matter.
					time.Sleep(SweepPeriod)
				}
				slices.Sort(items)
				slices.Sort(read)
				if !slices.Equal(read, items) {
					t.Errorf("read %v, want each of %v once", read, items)
				}
			})
		})
	}
}
