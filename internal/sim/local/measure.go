package local

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// ColdStart runs a function's program for one event, as Lambda would. It
// returns the time from starting the process to its answer, and how much of
// that was spent waiting for the local stack.
func (s *Stack) ColdStart(ctx context.Context, function string, event []byte) (total, waiting time.Duration, err error) {
	program, err := bootstrap(function)
	if err != nil {
		return 0, 0, err
	}
	target, err := url.Parse(s.Endpoint)
	if err != nil {
		return 0, 0, err
	}
	calls := &stopwatch{next: httputil.NewSingleHostReverseProxy(target)}
	timed := httptest.NewServer(calls)
	defer timed.Close()
	answered := make(chan error, 1)
	runtime := httptest.NewServer(runtimeAPI(event, answered))
	defer runtime.Close()

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	process := exec.CommandContext(ctx, program)
	process.Env = (&Stack{Endpoint: timed.URL}).functionEnviron("AWS_LAMBDA_RUNTIME_API=" + runtime.Listener.Addr().String())
	start := time.Now()
	if err := process.Start(); err != nil {
		return 0, 0, err
	}
	defer func() { cancel(); _ = process.Wait() }()
	select {
	case err = <-answered:
	case <-ctx.Done():
		err = ctx.Err()
	}
	total = time.Since(start)
	calls.Lock()
	defer calls.Unlock()
	return total, calls.busy, err
}

// runtimeAPI is as much of Lambda's Runtime API as one invocation takes.
func runtimeAPI(event []byte, answered chan<- error) http.Handler {
	events := make(chan []byte, 1)
	events <- event
	mux := http.NewServeMux()
	mux.HandleFunc("GET /2018-06-01/runtime/invocation/next", func(w http.ResponseWriter, r *http.Request) {
		select {
		case event := <-events:
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", fmt.Sprint(time.Now().Add(time.Minute).UnixMilli()))
			_, _ = w.Write(event)
		case <-r.Context().Done():
		}
	})
	mux.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		var err error
		if !strings.HasSuffix(r.URL.Path, "/response") {
			err = errors.New("the function failed; make invoke shows why")
		}
		answered <- err
		w.WriteHeader(http.StatusAccepted)
	})
	return mux
}

// A stopwatch adds up the time in which at least one request is open.
type stopwatch struct {
	sync.Mutex
	next  http.Handler
	open  int
	since time.Time
	busy  time.Duration
}

func (s *stopwatch) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.add(1)
	defer s.add(-1)
	s.next.ServeHTTP(w, r)
}

func (s *stopwatch) add(n int) {
	s.Lock()
	defer s.Unlock()
	if s.open > 0 {
		s.busy += time.Since(s.since)
	}
	s.open, s.since = s.open+n, time.Now()
}

var (
	functionName = regexp.MustCompile(`AWS_LAMBDA_FUNCTION_NAME=belay-(\w+)`)
	highWater    = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)
)

// PeakMemory returns, in MB by function, the most that any of the stack's warm
// function processes has held. It needs Linux's /proc.
func (s *Stack) PeakMemory() map[string]float64 {
	peaks := map[string]float64{}
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		pid, _ := strconv.Atoi(filepath.Base(folder))
		if group, _ := syscall.Getpgid(pid); group != s.Group {
			continue
		}
		environ, _ := os.ReadFile(folder + "/environ") // it may have ended since
		status, _ := os.ReadFile(folder + "/status")
		if name, peak := functionName.FindSubmatch(environ), highWater.FindSubmatch(status); name != nil && peak != nil {
			kB, _ := strconv.ParseFloat(string(peak[1]), 64)
			peaks[string(name[1])] = max(peaks[string(name[1])], kB/1024)
		}
	}
	return peaks
}
