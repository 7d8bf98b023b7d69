package sim

import (
	"fmt"
	"testing"
)

// CrashAtEachWrite runs a scenario once undisturbed, and then twice for each
// write that the provider made in it, whether to AWS, the ledger or a
// ResponseURL: with a crash just before that write, and just after it. The
// scenario's own checks must hold every time, so it should report to w.T.
func CrashAtEachWrite(t *testing.T, options Options, scenario func(*World)) {
	t.Helper()
	writes := 0
	Run(t, options, func(w *World) {
		w.Inject(func(c Call) Fault {
			if c.Write {
				writes++
			}
			return Fault{}
		})
		scenario(w)
	})
	if writes == 0 {
		t.Error("the scenario made no write to crash at")
	}
	for n := 1; n <= writes && !t.Failed(); n++ {
		for _, effect := range []Effect{CrashBefore, CrashAfter} {
			t.Run(fmt.Sprintf("%s write %d", effect, n), func(t *testing.T) {
				Run(t, options, func(w *World) {
					w.Inject(crashAt(w, n, effect))
					scenario(w)
				})
			})
		}
	}
}

func crashAt(w *World, n int, effect Effect) Hook {
	return func(c Call) Fault {
		if !c.Write {
			return Fault{}
		}
		if n--; n != 0 {
			return Fault{}
		}
		w.crashed = fmt.Sprintf("%s %s at %s", effect, c, c.At.Format(clock))
		return Fault{Effect: effect}
	}
}
