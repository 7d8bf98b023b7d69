package account_test

import (
	"context"
	"encoding/json"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/sim/account"
)

const (
	healthDelay = 15 * time.Second
	drain       = time.Minute
	unknown     = "i-0123456789abcdef0"
)

var ctx = context.Background()

// world has a VPC, two instances in different zones, a Classic balancer and a target group.
type world struct {
	*testing.T
	account.Services
	a       *account.Account
	r       *account.Region
	vpc     account.VPC
	spec    account.InstanceSpec
	i, j    string
	lb, tg  string
	mu      sync.Mutex
	emitted []account.Event
}

type promises map[string]func(*world)

func (p promises) keep(t *testing.T, opts account.Options) {
	for name, test := range p {
		t.Run(name, func(t *testing.T) { inWorld(t, opts, test) })
	}
}

func inWorld(t *testing.T, opts account.Options, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t}
		opts.HealthDelay = func(string) time.Duration { return healthDelay }
		opts.OnEvent = func(e account.Event) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.emitted = append(w.emitted, e)
		}
		w.a = account.New(opts)
		defer w.a.Close()
		w.r = w.a.Region("us-east-1")
		w.Services, w.vpc = w.r.Services(), w.r.AddVPC(account.VPCSpec{Name: "app"})
		w.spec = account.InstanceSpec{Subnets: w.vpc.Subnets}
		ids := w.r.AddInstances(2, w.spec)
		w.i, w.j = ids[0], ids[1]
		w.lb = w.r.AddClassic(account.ClassicSpec{Name: "web", Subnets: w.vpc.Subnets, Drain: drain})
		w.tg = w.r.AddTargetGroup(account.TargetGroupSpec{Name: "web", VPC: w.vpc.ID, Drain: drain})
		test(w)
	})
}

func (w *world) is(got, want any) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Fatalf("(-want +got):\n%s", diff)
	}
}

// code returns a call's error code, or "" for success.
func code(_ any, err error) string {
	if err != nil && cloud.Code(err) == "" {
		return err.Error()
	}
	return cloud.Code(err)
}

func ok[T any](out T, err error) T {
	if err != nil {
		panic(err)
	}
	return out
}

func wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// details lists one field of each event of a type.
func (w *world) details(detailType, field string) []any {
	w.mu.Lock()
	defer w.mu.Unlock()
	var values []any
	for _, e := range w.emitted {
		var envelope struct {
			Type   string `json:"detail-type"`
			Detail map[string]any
		}
		w.is(json.Unmarshal(e.JSON, &envelope), nil)
		if envelope.Type == detailType {
			values = append(values, envelope.Detail[field])
		}
	}
	return values
}
