package sim

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/store"
)

// Config is the provider's template parameters.
type Config struct {
	Capabilities []link.Capability
	RequiredTag  string
}

// AllCapabilities turns everything on.
var AllCapabilities = []link.Capability{link.Routes, link.Handover, link.Placement, link.LoadBalancerCreation}

// Env is what a function finds around it when it starts.
type Env struct {
	Config
	Account, Region, StateMachine string

	Store     store.Store
	Clients   *cloud.Clients
	Transport http.RoundTripper
	Log       *slog.Logger
}

// Provider starts a function's code, as a cold start does.
type Provider func(Function, Env) Handler

// A sandbox serves one invocation at a time and keeps its memory between them,
// so concurrent invocations share nothing, and a crash forgets everything.
type sandbox struct {
	handler    Handler
	log        *slog.Logger
	deployment int
	current    atomic.Pointer[invocation]
}

// Redeploy replaces the functions and keeps the ledger. Invocations that are
// running finish on the old code.
func (w *World) Redeploy(config Config) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.config = config
	w.deployment++
	clear(w.warm)
}

// acquire returns a sandbox and a new invocation's id, or nil at the
// concurrency limit.
func (w *World) acquire(f Function) (*sandbox, int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if limit := w.options.Concurrency; limit > 0 && w.concurrent >= limit {
		return nil, 0
	}
	w.concurrent++
	w.invocations++
	if warm := w.warm[f]; len(warm) > 0 {
		w.warm[f] = warm[:len(warm)-1]
		return warm[len(warm)-1], w.invocations
	}
	box := &sandbox{deployment: w.deployment, log: slog.New(slog.DiscardHandler)}
	if !w.options.Quiet {
		box.log = slog.New(slog.NewJSONHandler(logWriter{w, box}, nil))
	}
	box.handler = w.options.Provider(f, Env{
		Config: w.config, Account: AccountID, Region: w.Region, StateMachine: w.stateMachineARN(),
		Store: w.Ledger, Clients: w.Clients, Transport: replyHost{w}, Log: box.log,
	})
	return box, w.invocations
}

func (w *World) release(f Function, box *sandbox, reusable bool, took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.concurrent--
	w.usage.Invocations++
	w.usage.GBSeconds += functionGB * max(took, time.Millisecond).Seconds()
	if reusable && box.deployment == w.deployment {
		w.warm[f] = append(w.warm[f], box)
	}
}

// Crowd has the account's other functions take n of its Concurrency for a while.
func (w *World) Crowd(n int, d time.Duration) {
	take := func(n int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.concurrent += n
	}
	take(n)
	w.work(func() {
		sleep(w.ctx, d)
		take(-n)
	})
}

// CrashAll kills every invocation at its next call, and lets later ones be.
func (w *World) CrashAll() {
	w.mu.Lock()
	last := w.invocations
	w.mu.Unlock()
	w.Inject(func(c Call) Fault {
		if c.Invocation <= last {
			return Fault{Effect: CrashBefore}
		}
		return Fault{}
	})
}

// LogLine is one line of JSON that a function logged.
type LogLine struct {
	At       time.Time
	Function Function
	Text     string
}

type logWriter struct {
	w   *World
	box *sandbox
}

func (l logWriter) Write(line []byte) (int, error) {
	inv := l.box.current.Load()
	if inv == nil || inv.alive(context.Background()) != nil {
		return len(line), nil // a dead process logs nothing
	}
	text := strings.TrimSpace(string(line))
	if strings.Contains(text, signature) {
		l.w.complain("%s logged a ResponseURL: %s", inv.function, text)
	}
	l.w.mu.Lock()
	defer l.w.mu.Unlock()
	l.w.logs = append(l.w.logs, LogLine{time.Now(), inv.function, text})
	return len(line), nil
}

// Logs returns the lines that contain every one of the given texts.
func (w *World) Logs(containing ...string) []LogLine {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.logs), func(line LogLine) bool {
		return slices.ContainsFunc(containing, func(text string) bool { return !strings.Contains(line.Text, text) })
	})
}
