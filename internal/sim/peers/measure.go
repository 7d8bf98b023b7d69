package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/sim/live"
	"golang.org/x/sync/errgroup"
)

// A role says what a tool's figure means.
type role int

const (
	// A verifier returns once it has seen every target healthy.
	verifier role = iota
	// A registrar returns once every target is registered. The last one's
	// health delay has only begun, so all of its time is overhead.
	registrar
	// The baseline verifies too, but may give up on some targets.
	baseline
)

// A tool is one way to do a job.
type tool struct {
	key  string
	role role
	// prepare does what is not timed, and returns what is.
	prepare func(job) (run func(context.Context) error)
	// forget, if set, makes the tool lose interest in a job that it has done.
	forget func(job)
}

// gaveUp is how many targets the baseline lost to throttling.
type gaveUp int

func (g gaveUp) Error() string { return fmt.Sprintf("%d handlers failed", int(g)) }

// A result has each run's overhead in seconds, and the other figures' means.
type result struct {
	overheads                []float64
	calls, throttled, failed float64
}

// refill is the time that the slowest rate limit takes to recover.
const refill = 5 * time.Second

// measure has the tool do each job once.
func (t tool) measure(s *live.Session, jobs []job, apart time.Duration) result {
	r, failed := result{overheads: make([]float64, len(jobs))}, make([]float64, len(jobs))
	var runs []func(context.Context) error
	for i, j := range jobs {
		runs = append(runs, t.prepare(j))
		if t.role != registrar {
			r.overheads[i] = -j.delay()
		}
	}
	if apart > 0 && len(jobs[0].ids) > 1 { // one target never drains a limit
		s.Check(cloud.Sleep(s.Context(), refill))
	}
	before := s.Calls()
	group, ctx := errgroup.WithContext(s.Context())
	for i, run := range runs {
		group.Go(func() error {
			if err := cloud.Sleep(ctx, time.Duration(i)*apart); err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
			defer cancel()
			start := time.Now()
			err := run(ctx)
			r.overheads[i] += time.Since(start).Seconds()
			if lost, ok := errors.AsType[gaveUp](err); ok {
				failed[i] = float64(lost)
				return nil
			} else if err != nil {
				return fmt.Errorf("%s: %w", t.key, err)
			}
			return t.check(jobs[i])
		})
	}
	s.Check(group.Wait())
	after, count := s.Calls(), float64(len(jobs))
	for _, action := range balancerCalls {
		r.calls += float64(after[action]-before[action]) / count
	}
	if r.failed = mean(failed); r.failed == 0 {
		r.calls-- // check's own
	}
	r.throttled = float64(after["throttled"]-before["throttled"]) / count
	t.undo(jobs)
	return r
}

// balancerCalls are all that the tools ask of Elastic Load Balancing.
var balancerCalls = []string{"RegisterTargets", "DescribeTargetHealth", "DescribeTargetGroups", "DescribeTargetGroupAttributes", "DescribeTags"}

// check takes no tool's word for it.
func (t tool) check(j job) error {
	states, err := j.states()
	done := states[types.TargetHealthStateEnumHealthy]
	if t.role == registrar {
		done += states[types.TargetHealthStateEnumInitial]
	}
	if err == nil && done != len(j.ids) {
		err = fmt.Errorf("%s reported success, but its %d targets are %v", t.key, len(j.ids), states)
	}
	return err
}

func (t tool) undo(jobs []job) {
	for _, j := range jobs {
		if t.forget != nil {
			t.forget(j)
		}
	}
	empty(jobs)
}
