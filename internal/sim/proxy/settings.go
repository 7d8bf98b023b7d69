package proxy

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Settings are the proxy's timings.
type Settings struct {
	shortest, longest time.Duration // a member's health delay
	latency           time.Duration // added to each call that the model serves
}

// Set reads health_delay, a time or a range such as 16-28, and latency. An
// empty value changes nothing.
func (s *Settings) Set(values url.Values) error {
	next := *s
	if text := values.Get("health_delay"); text != "" {
		from, to, _ := strings.Cut(text, "-")
		if !parse(from, &next.shortest) || !parse(cmp.Or(to, from), &next.longest) || next.longest < next.shortest {
			return fmt.Errorf("HEALTH_DELAY is %q: give seconds, such as 3, or a range, such as 16-28", text)
		}
	}
	if text := values.Get("latency"); text != "" && !parse(text, &next.latency) {
		return fmt.Errorf("LATENCY is %q: give seconds, such as 0.05, or a time, such as 50ms", text)
	}
	*s = next
	return nil
}

func parse(text string, into *time.Duration) bool {
	text = strings.TrimSpace(text)
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	*into = d
	return err == nil && d >= 0
}

// delay depends on the member's id alone, so that a benchmark can ask for it
// and give every tool the same work.
func (s *Settings) delay(member string) time.Duration {
	seed := fnv.New64a()
	_, _ = seed.Write([]byte(member))
	return s.shortest + time.Duration(rand.New(rand.NewPCG(seed.Sum64(), 0)).Int64N(int64(s.longest-s.shortest)+1))
}
