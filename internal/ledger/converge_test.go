package ledger_test

import (
	"slices"
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
)

// The claims of two launch rules, front and back.
var (
	disk  = claims("disk/i", link.Claim{Group: "front"})
	route = claims("table/default", link.Claim{Group: "front"})
	web   = claims("web/i", link.Claim{Group: "front", Registration: true})
	green = claims("green/i", link.Claim{Group: "front", Registration: true})
	api   = claims("api/i", link.Claim{Group: "back", Registration: true})
)

func launch(each ...[]link.Claim) ledger.Request {
	return ledger.Request{Action: "launch", Stages: each}
}
func retry(each ...[]link.Claim) ledger.Request {
	return ledger.Request{Action: ledger.Retry, Stages: each}
}

// failsOn runs a request in which one claim of the first stage fails, and all else passes.
func (s *story) failsOn(claim []link.Claim, r ledger.Request) {
	s.Helper()
	s.begins(r)
	s.fails(claim)
	s.allPass()
}

func TestALaunchThatFails(t *testing.T) {
	promises{
		"answers its waiter and raises the alarm, once each": func(s *story) {
			s.failsOn(web, launch(web))
			s.sent(failure, failureEvent)
			s.is("the reason", s.Failing["front"].Reason, "i is sick")
		},
		"answers without waiting for its other rules": func(s *story) {
			s.begins(launch(slices.Concat(web, api)))
			s.fails(web)
			s.awaits("api")
			s.sent(failure, failureEvent)
		},
		"keeps its registration, and what had passed": func(s *story) {
			s.begins(launch(disk, web))
			s.passes("disk")
			s.fails(web)
			s.holds("disk/i web/i?")
		},
		"withdraws a route that it cannot use": func(s *story) {
			s.begins(launch(route))
			s.fails(route)
			s.holds("")
			s.awaits("table")
		},
		"goes no further with that rule, and on with the others": func(s *story) {
			s.failsOn(disk, launch(disk, slices.Concat(web, api)))
			s.holds("api/i")
		},
		"gives the other rules back the time that it took": func(s *story) {
			s.begins(launch(disk, api))
			s.wait(timeout)
			s.fails(disk)
			s.is("the time left", s.Request.MakeBy.Sub(s.now), timeout)
		},
		"takes nothing over from another holder, whichever rule failed": func(s *story) {
			r := launch(api, route)
			r.Takeover = 1
			s.failsOn(api, r)
			s.holds("api/i?")
		},
		"keeps the rule's old links until the new ones work": func(s *story) {
			s.achieves(launch(web))
			s.failsOn(green, launch(green))
			s.holds("green/i? web/i")
			s.achieves(retry(green))
			s.holds("green/i")
		},
		"still drops the links that nothing replaces": func(s *story) {
			s.achieves(launch(slices.Concat(web, green)))
			r := launch(green)
			r.Obsolete = web
			s.failsOn(green, r)
			s.holds("green/i?")
		},
		"lets its waiter go on under OnFailure: continue, and changes nothing else": func(s *story) {
			s.achieves(launch(web))
			r := launch(green)
			r.Continue = []string{"front"}
			s.failsOn(green, r)
			s.sent(success, failureEvent)
			s.holds("green/i? web/i")
			s.is("failing rules", len(s.Failing), 1)
		},
		"fails its waiter if any rule that failed does not continue": func(s *story) {
			r := launch(slices.Concat(web, api))
			r.Continue = []string{"front"}
			s.begins(r)
			s.fails(web)
			s.fails(api)
			s.allPass()
			s.is("success", s.Last().OK, false)
		},
	}.of(t, instance)
}

func TestTheRetriesOfALaunch(t *testing.T) {
	promises{
		"back off to five minutes, and never end": func(s *story) {
			s.wait(s.now.Truncate(5 * time.Minute).Add(8 * time.Minute).Sub(s.now)) // The slow tries fall on multiples of five minutes.
			s.failsOn(web, launch(web))
			for _, minutes := range append([]time.Duration{1, 2, 4}, slices.Repeat([]time.Duration{5}, 100)...) {
				s.wait((minutes - 1) * time.Minute)
				s.is("due a minute early", s.RetryDue(s.now), false)
				s.wait(time.Minute)
				s.is("due", s.RetryDue(s.now), true)
				s.failsOn(web, retry(web))
			}
		},
		"are silent, and keep the time of the first failure": func(s *story) {
			began := s.now
			s.failsOn(web, launch(web))
			s.wait(time.Hour)
			s.failsOn(web, retry(web))
			s.sent()
			s.is("outcomes", len(s.History), 1)
			s.is("failing since", s.Failing["front"].Since, began)
		},
		"come at once on news, but not on news older than the last try": func(s *story) {
			s.failsOn(web, launch(web))
			s.Hasten(s.now.Add(-time.Second))
			s.is("due on old news", s.RetryDue(s.now), false)
			s.Hasten(s.now.Add(time.Second))
			s.is("due on fresh news", s.RetryDue(s.now), true)
		},
		"only look at a registration that is there already": func(s *story) {
			s.failsOn(web, launch(web))
			s.begins(retry(web))
			s.is("retried", s.Wish(parent("web")).Stakes[0].Retried, true)
		},
		"have their own time for each stage": func(s *story) {
			s.failsOn(disk, launch(disk, web))
			s.begins(retry(disk, web))
			s.wait(50 * time.Second)
			s.passes("disk")
			s.is("the time left", s.Request.MakeBy.Sub(s.now), ledger.RetryTime)
		},
		"end when one works": func(s *story) {
			s.failsOn(web, launch(web))
			s.achieves(retry(web))
			s.holds("web/i")
			s.is("due", s.RetryDue(s.now.Add(time.Hour)), false)
			s.is("success", s.Last().OK, true)
		},
		"end when the instance leaves its rule": func(s *story) {
			s.failsOn(web, launch(web))
			s.achieves(ledger.Request{Action: "release"})
			s.holds("")
			s.is("due", s.RetryDue(s.now.Add(time.Hour)), false)
		},
	}.of(t, instance)
}

func TestWhatTakesThePlaceOfAnInstancesClaim(t *testing.T) {
	pause := claims("web/i", link.Claim{Group: "front", Pause: true})
	yielding := claims("table/default", link.Claim{Group: "front", Yields: true})
	only := func(s *story, id string) *plan.Stake {
		s.Helper()
		stakes := s.Wish(parent(id)).Stakes
		s.is("claims on "+id, len(stakes), 1)
		return stakes[0]
	}
	promises{
		"a new launch takes out nothing that the last had put in": func(s *story) {
			s.begins(launch(disk, web))
			s.passes("disk")
			s.begins(launch(disk, web))
			s.holds("disk/i web/i?")
		},
		"a pause replaces the registration": func(s *story) {
			s.achieves(launch(web))
			s.begins(launch(pause))
			s.is("paused", only(s, "web").Pause, true)
		},
		"a registration ends the pause, but only when its stage begins": func(s *story) {
			s.achieves(launch(pause))
			s.begins(launch(disk, web))
			s.is("paused before", only(s, "web").Pause, true)
			s.passes("disk")
			s.is("paused after", only(s, "web").Pause, false)
		},
		"a takeover replaces the claim that yielded": func(s *story) {
			s.achieves(launch(yielding, route))
			s.holds("table/default")
			s.is("yields", only(s, "table").Yields, false)
		},
	}.of(t, instance)
}
