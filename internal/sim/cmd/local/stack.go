package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/belay-aws/belay/internal/sim/live"
	"github.com/belay-aws/belay/internal/sim/local"
	"github.com/belay-aws/belay/internal/sim/proxy"
)

func up(ctx context.Context, _ []string) error {
	settings := url.Values{"health_delay": {os.Getenv("HEALTH_DELAY")}, "latency": {os.Getenv("LATENCY")}}
	if err := new(proxy.Settings).Set(settings); err != nil {
		return err
	}
	stack, err := local.Find()
	if errors.Is(err, local.ErrDown) {
		stack, err = local.Start(ctx, "serve", "--ministack", ministack)
	}
	if err != nil {
		return err
	}
	if _, err := local.Send(ctx, http.MethodPost, stack.Endpoint+"/_local/settings?"+settings.Encode(), nil); err != nil {
		return fmt.Errorf("the local stack does not answer; run make local-down, then make local: %w", err)
	}
	if sam == "" { // the install tests deploy for themselves
		return nil
	}
	if err := stack.Deploy(ctx, sam, architecture); err != nil {
		return err
	}
	if stack.Outdated() {
		say("The proxy's code has changed since it started. make local-down restarts it, with an empty account.")
	}
	say("The local stack is at %s. To use it: . .local/env", stack.Endpoint)
	return nil
}

func serve(ctx context.Context, _ []string) error {
	return local.Serve(ministack, func(upstream string) http.Handler { return proxy.New(ctx, local.Config(upstream), local.Account) })
}

func invoke(ctx context.Context, args []string) error {
	stack, err := local.Find()
	if err != nil {
		return err
	}
	event, err := os.ReadFile(args[1])
	if err != nil {
		return fmt.Errorf("set EVENT to a file, such as one in events/: %w", err)
	}
	result, err := stack.InvokeSample(ctx, rie, args[0], event, os.Stderr)
	if len(result) > 0 {
		fmt.Printf("%s\n", result)
	}
	return err
}

func demo(ctx context.Context, _ []string) error {
	return live.Run(ctx, os.Stdout, func(t live.T) { live.Tour(live.Local(t), 50) })
}
