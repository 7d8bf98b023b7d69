package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"
)

// A console is the T of a scenario that someone is watching.
type console struct {
	ctx      context.Context
	out      io.Writer
	start    time.Time
	cleanups []func()
	err      error
}

// Run runs a scenario outside a test, printing its progress. Every cleanup
// runs, also after a failure or an interrupt.
func Run(ctx context.Context, out io.Writer, scenario func(T)) error {
	c := &console{ctx: ctx, out: out, start: time.Now()}
	run := func(step func()) {
		var done sync.WaitGroup
		done.Go(step)
		done.Wait()
	}
	run(func() { scenario(c) })
	c.Logf("Cleaning up")
	for _, undo := range slices.Backward(c.cleanups) {
		run(undo)
	}
	return c.err
}

func (c *console) Context() context.Context { return c.ctx }
func (c *console) Cleanup(undo func())      { c.cleanups = append(c.cleanups, undo) }
func (c *console) Helper()                  {}

func (c *console) Logf(format string, args ...any) {
	_, _ = fmt.Fprintf(c.out, "%6.1fs  %s\n", time.Since(c.start).Seconds(), fmt.Sprintf(format, args...))
}

func (c *console) Fatalf(format string, args ...any) {
	c.err = errors.Join(c.err, fmt.Errorf(format, args...))
	runtime.Goexit()
}
