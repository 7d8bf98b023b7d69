package proxy

import (
	"context"
	"fmt"
	"log"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/belay-aws/belay/internal/sim/account"
)

// deliverers bounds a burst, since each concurrent invocation is a process.
const deliverers = 8

func (p *Proxy) deliverEvents() {
	for {
		select {
		case <-p.ctx.Done():
			return
		case event := <-p.events:
			if err := p.region(event.Region).bus.deliver(p.ctx, event); err != nil {
				log.Printf("an event (%s) was lost: %v", event.DetailType, err)
			}
		}
	}
}

// A bus takes the model's events to the functions of the deployed rules that
// match them. PutEvents cannot: as on AWS, it refuses AWS's own sources.
type bus struct {
	events    *eventbridge.Client
	functions *lambda.Client

	mu    sync.Mutex
	read  time.Time
	rules []rule
}

type rule struct{ pattern, function string }

func newBus(upstream aws.Config) *bus {
	return &bus{events: eventbridge.NewFromConfig(upstream), functions: lambda.NewFromConfig(upstream)}
}

func (b *bus) deliver(ctx context.Context, event account.Event) (err error) {
	defer recoverAs(&err)
	for _, r := range b.current(ctx) {
		if strings.Contains(r.pattern, `"detail-type"`) && !strings.Contains(r.pattern, event.DetailType) {
			continue // spares MiniStack most of the questions
		}
		if !must(b.events.TestEventPattern(ctx, &eventbridge.TestEventPatternInput{EventPattern: &r.pattern, Event: new(string(event.JSON))})).Result {
			continue
		}
		if out := must(b.functions.Invoke(ctx, &lambda.InvokeInput{FunctionName: &r.function, Payload: event.JSON})); out.FunctionError != nil {
			err = fmt.Errorf("%s: %s", r.function, out.Payload)
		}
	}
	return err
}

// current returns the enabled rules, as of a second ago at most.
func (b *bus) current(ctx context.Context) []rule {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.read) < time.Second {
		return b.rules
	}
	var rules []rule
	for _, r := range must(b.events.ListRules(ctx, nil)).Rules {
		if optional(r.EventPattern) == "" || r.State == "DISABLED" {
			continue
		}
		for _, target := range must(b.events.ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{Rule: r.Name})).Targets {
			if strings.Contains(*target.Arn, ":lambda:") {
				rules = append(rules, rule{*r.EventPattern, *target.Arn})
			}
		}
	}
	b.rules, b.read = rules, time.Now()
	return rules
}
