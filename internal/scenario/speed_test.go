//go:build bench

package scenario

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
	"github.com/belay-aws/belay/internal/sim/bench"
)

// measured returns a metered world's options. BENCH_SEED draws other ids,
// health delays and launch times.
func measured(run int) sim.Options {
	seed, _ := strconv.ParseUint(os.Getenv("BENCH_SEED"), 10, 64)
	return sim.Options{Meter: true, IndexLag: 100 * time.Millisecond, Account: account.Options{Seed: seed*1000 + uint64(run)}}
}

// worst keeps the highest value of each key, since each holds for both kinds of balancer.
type worst map[string]float64

func (f worst) add(key string, value float64) { f[key] = max(f[key], value) }

func (f worst) record(t *testing.T) {
	for _, key := range slices.Sorted(maps.Keys(f)) {
		bench.Record(t, key, f[key])
	}
}

// overhead is the time from request to answer, less the longest health delay.
func overhead(w *sim.World, r sim.Result, ids []string) float64 {
	var delay time.Duration
	for _, id := range ids {
		delay = max(delay, w.Account.HealthDelay(id))
	}
	return (succeeds(w, r).Reply().Took - delay).Seconds()
}

func TestSpeedOfTargets(t *testing.T) {
	figures := worst{}
	for _, build := range balancerKinds {
		for key, size := range map[string]struct{ targets, runs int }{"one": {1, 40}, "many": {200, 5}, "thousand": {1000, 3}} {
			var sum float64
			for run := range size.runs {
				sim.Run(t, measured(run), func(w *sim.World) {
					b, ids := build(w, "web", 0), w.Servers(size.targets)
					sum += overhead(w, w.Stack("web").Create(b.targets(ids)), ids)
					if key == "thousand" {
						figures.add("thousand_register_calls", float64(len(w.Calls(b.register))))
						w.Sleep(time.Minute)
						figures.add("thousand_delete_s", succeeds(w, w.Stack("web").Delete()).Reply().Took.Seconds())
					}
				})
			}
			figures.add(key+"_overhead_s", sum/float64(size.runs))
		}
	}
	figures.record(t)
}

func TestSpeedOfReapplying(t *testing.T) {
	options := measured(0)
	options.Capabilities = sim.AllCapabilities
	sim.Run(t, options, func(w *sim.World) {
		b, ids := newGroup(w, "web", 0), w.Servers(200)
		var routes []any
		for i := range 50 {
			routes = append(routes, sim.Props{"Destination": fmt.Sprintf("172.16.%d.0/24", i), "Target": "main-igw"})
		}
		template := func(revision int) []sim.Resource {
			table := sim.Props{"RouteTable": "main", "Vpc": "main", "Routes": routes, "Revision": revision}
			return []sim.Resource{b.targets(ids, sim.Props{"Revision": revision}), sim.Custom("Routes", "BelayRouteTable", table)}
		}
		succeeds(w, w.Stack("web").Create(template(1)...))
		w.Settle()
		w.ResetUsage()
		figures := worst{}
		for _, r := range slices.Concat(succeeds(w, w.Stack("web").Update(template(2)...)).Requests, succeeds(w, w.Stack("twin").Create(template(1)...)).Requests) {
			figures.add("reapply_s", r.Await().Took.Seconds())
		}
		figures.add("reapply_writes", float64(len(w.Writes())))
		figures.record(t)
	})
}

func TestSpeedOfOtherMembers(t *testing.T) {
	figures := worst{}
	for key, size := range map[string]int{"one": 1, "many": 200} {
		sim.Run(t, measured(0), func(w *sim.World) {
			group := w.Home.AddGroup(account.GroupSpec{Name: "theirs", Size: size, Instance: account.InstanceSpec{Subnets: w.VPC.Subnets}})
			r := w.Stack("group").Create(newGroup(w, "web", 0).targets([]any{sim.Props{"AutoScalingGroup": group}}))
			figures.add("group_"+key+"_overhead_s", overhead(w, r, w.Home.GroupMembers(group)))

			var endpoints []any
			for i := range max(1, size/4) {
				endpoints = append(endpoints, sim.Props{"VpcEndpoint": w.Home.AddEndpoint(fmt.Sprint("api", i), w.VPC.Subnets...)})
			}
			b := asGroup(w, w.Home.AddTargetGroup(account.TargetGroupSpec{Name: "api", VPC: w.VPC.ID, Type: types.TargetTypeEnumIp}))
			r = w.Stack("endpoint").Create(b.targets(endpoints))
			var addresses []string
			for _, member := range w.Home.Members(b.id) {
				addresses = append(addresses, member[:len(member)-len(":80")])
			}
			figures.add("endpoint_"+key+"_overhead_s", overhead(w, r, addresses))
		})
	}
	for key, size := range map[string]int{"one": 1, "thousand": 1000} {
		sim.Run(t, measured(0), func(w *sim.World) {
			ids := fleetRunning(w, size)
			figures.add("rule_"+key+"_overhead_s", overhead(w, w.Stack("rule").Create(fleetRule(w, nil, newGroup(w, "web", 0).entry())), ids))
			w.Sleep(time.Minute)
			figures.add("rule_"+key+"_delete_s", succeeds(w, w.Stack("rule").Delete()).Reply().Took.Seconds())
		})
	}
	figures.record(t)
}

// burst is what a number of launches came to.
type burst struct {
	p99, pollRate             float64
	lost, throttled, elbCalls int
	calls, units, usd         float64
}

// launchBurst launches instances at random moments over a span, each matching
// one of the rules, and measures from each one's running event to its stored verdict.
func launchBurst(t *testing.T, build func(*sim.World, string, time.Duration) balancer, launches, parents int, span time.Duration, run int) (result burst) {
	options := measured(run)
	sim.Run(t, options, func(w *sim.World) {
		var b balancer
		for p := range parents {
			b = build(w, fmt.Sprint("web", p), 0)
			match := sim.Props{"Vpc": w.VPC.ID, "Tags": sim.Props{"role": p}}
			succeeds(w, w.Stack(fmt.Sprint("rule", p)).Create(fleetRule(w, sim.Props{"Match": match}, b.entry())))
		}
		w.Settle()
		random := rand.New(rand.NewPCG(options.Account.Seed, 0))
		w.Sleep(time.Duration(random.Int64N(int64(time.Minute)))) // the sweep may fall anywhere
		w.ResetUsage()
		w.Account.ResetCounts()
		offsets := make([]time.Duration, launches)
		for i := range offsets {
			offsets[i] = time.Duration(random.Int64N(int64(span)))
		}
		slices.Sort(offsets)
		start, order := time.Now(), random.Perm(launches)
		for i, offset := range offsets {
			w.Sleep(time.Until(start.Add(offset)))
			w.Launch(1, map[string]string{"role": strconv.Itoa(order[i] % parents)})
		}
		w.Settle()
		result = weigh(w, b, launches)
	})
	return result
}

func weigh(w *sim.World, b balancer, launches int) (result burst) {
	var overheads []float64
	for _, change := range w.Account.Journal() {
		if change.Kind == account.KindInstance && change.New == "running" {
			if outcome := fleetOutcome(w, change.Parent); outcome.OK {
				overheads = append(overheads, (outcome.Ended.Sub(change.At) - w.Account.HealthDelay(change.Parent)).Seconds())
			}
		}
	}
	slices.Sort(overheads)
	polls := w.Calls(b.poll)
	for first, last := 0, 0; last < len(polls); last++ {
		for polls[last].At.Sub(polls[first].At) >= time.Minute {
			first++
		}
		result.pollRate = max(result.pollRate, float64(last-first+1)/60)
	}
	usage, n := w.Usage(), float64(launches)
	result.p99, result.lost = overheads[len(overheads)*99/100], launches-len(overheads)
	result.throttled, result.elbCalls = w.Account.Counts().Throttled, len(w.Calls("elasticloadbalancing"))
	result.calls, result.units, result.usd = float64(len(w.Calls()))/n, (usage.ReadUnits+usage.WriteUnits)/n, usage.USD()
	w.T.Logf("%d launches: %+v", launches, result)
	return result
}

func TestSpeedOfBursts(t *testing.T) {
	figures := worst{}
	for _, build := range balancerKinds {
		for run := range 2 {
			narrow, wide := launchBurst(t, build, 1000, 1, 10*time.Second, run), launchBurst(t, build, 1000, 20, 10*time.Second, run)
			figures.add("burst_p99_s", narrow.p99)
			figures.add("burst_elb_calls", float64(narrow.elbCalls))
			figures.add("burst_usd", narrow.usd)
			figures.add("burst_wide_p99_s", wide.p99)
			figures.add("burst_lost", float64(narrow.lost+wide.lost))
			figures.add("burst_throttled", float64(narrow.throttled+wide.throttled))
			figures.add("poll_rate", max(narrow.pollRate, wide.pollRate))
		}
	}
	small, large := launchBurst(t, newGroup, 1000, 1, 10*time.Second, 0), launchBurst(t, newGroup, 10000, 10, 100*time.Second, 0)
	figures.add("growth", max(large.calls/small.calls, large.units/small.units))
	figures.add("poll_rate", large.pollRate)
	figures.add("burst_10000_p99_s", large.p99)
	figures.add("burst_10000_lost", float64(large.lost))
	figures.record(t)
}

func TestSpeedOfLoneLaunches(t *testing.T) {
	const launches = 200
	sim.Run(t, measured(0), func(w *sim.World) {
		b := newGroup(w, "web", 0)
		group := hookedGroup(w, account.GroupSpec{Size: 400})
		succeeds(w, w.Stack("rule").Create(hookedRule(w, nil, b.entry())))
		w.Settle()
		w.ResetUsage()
		for range launches { // each has a hook to complete, and joins 500 others on average
			w.Home.ScaleOut(group, 1)
			w.Sleep(45 * time.Second)
		}
		w.Settle()
		w.T.Logf("%+v", w.Usage())
		bench.Record(w.T, "single_usd", w.Usage().USD()*1000/launches)
	})
}

func TestSpeedOfAnIdleMonth(t *testing.T) {
	const hours, alarms, perAlarm = 6, 4, 0.10
	sim.Run(t, measured(0), func(w *sim.World) {
		for p := range 100 { // ten members each, half by stacks and half by rules
			b, tags := newGroup(w, fmt.Sprint("web", p), 0), map[string]string{"role": strconv.Itoa(p)}
			resource := b.targets(w.Home.AddInstances(10, account.InstanceSpec{Subnets: w.VPC.Subnets, Tags: tags}))
			if p%2 == 0 {
				resource = fleetRule(w, sim.Props{"Match": sim.Props{"Vpc": w.VPC.ID, "Tags": tags}}, b.entry())
			}
			succeeds(w, w.Stack(fmt.Sprint("web", p)).Create(resource))
		}
		w.Settle()
		w.ResetUsage()
		w.Sleep(hours * time.Hour)
		w.T.Logf("%+v", w.Usage())
		bench.Record(w.T, "idle_usd", w.Usage().USD()*730/hours+alarms*perAlarm)
	})
}
