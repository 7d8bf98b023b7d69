package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/sim/live"
	"github.com/belay-aws/belay/internal/sim/local"
	"golang.org/x/sync/errgroup"
)

// programs runs the installed peers, with a home of their own so that nobody's
// settings speed them up or slow them down.
type programs struct{ prefix, home string }

func newTools(s *live.Session, prefix string) []tool {
	home, err := os.MkdirTemp(local.Path(".local"), "peers")
	s.Check(err)
	s.Cleanup(func() { s.Check(os.RemoveAll(home)) })
	p := programs{prefix, home}
	return []tool{
		belay(s),
		{key: "ansible", role: verifier, prepare: p.ansible},
		{key: "cli", role: verifier, prepare: p.cli},
		{key: "terraform", role: registrar, prepare: p.terraform},
		{key: "handler", role: baseline, prepare: handlers},
	}
}

func (p programs) run(ctx context.Context, j job, program string, args ...string) error {
	command := exec.CommandContext(ctx, filepath.Join(p.prefix, "bin", program), args...)
	command.Dir = p.home
	command.Env = append(j.Stack.Environ(), // of two values, the later counts
		"HOME="+p.home, "LANG=C.UTF-8", "AWS_REGION="+j.Config.Region, "AWS_DEFAULT_REGION="+j.Config.Region,
		"AWS_URL="+j.Stack.Endpoint, "ANSIBLE_PIPELINING=true", "ANSIBLE_REMOTE_TMP="+p.home,
	)
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

func work(name string) string { return local.Path("internal", "sim", "peers", "work", name) }

func (j job) json(value any) string {
	text, err := json.Marshal(value)
	j.Check(err)
	return string(text)
}

// listed is the job's targets as the API takes them.
func (j job) listed() (list []map[string]string) {
	for _, id := range j.ids {
		list = append(list, map[string]string{"Id": id})
	}
	return list
}

func (p programs) ansible(j job) func(context.Context) error {
	playbook := "many.yaml"
	if len(j.ids) == 1 {
		playbook = "one.yaml"
	}
	vars := j.json(map[string]any{"group": j.network.TargetGroup, "vpc": j.network.Vpc, "targets": j.listed()})
	return func(ctx context.Context) error {
		return p.run(ctx, j, "ansible-playbook", work(playbook), "--extra-vars", vars)
	}
}

// cli registers in one call. Its waiter reads every 15 s, and has no option to change that.
func (p programs) cli(j job) func(context.Context) error {
	group, list := "--target-group-arn="+j.network.TargetGroup, "--targets="+j.json(j.listed())
	return func(ctx context.Context) error {
		if err := p.run(ctx, j, "aws", "elbv2", "register-targets", group, list); err != nil {
			return err
		}
		return p.run(ctx, j, "aws", "elbv2", "wait", "target-in-service", group, list)
	}
}

// terraform times apply alone, from an empty state.
func (p programs) terraform(j job) func(context.Context) error {
	dir, err := os.MkdirTemp(p.home, "terraform")
	j.Check(err)
	j.Check(os.Symlink(work("main.tf"), filepath.Join(dir, "main.tf")))
	j.Check(p.run(j.Context(), j, "terraform", "-chdir="+dir, "init", "-plugin-dir="+filepath.Join(p.prefix, "plugins")))
	group, ids := "-var=group="+j.network.TargetGroup, "-var=ids="+j.json(j.ids)
	return func(ctx context.Context) error {
		return p.run(ctx, j, "terraform", "-chdir="+dir, "apply", "-auto-approve", group, ids)
	}
}

// handlers is the function that people write for themselves: one invocation for
// each launch, with the SDK's own retries and waiter. Each is a goroutine here,
// so it pays for no start-up, and none is invoked again after it fails.
func handlers(j job) func(context.Context) error {
	return func(ctx context.Context) error {
		var all errgroup.Group
		var throttled atomic.Int32
		for _, id := range j.ids {
			all.Go(func() error {
				err := handle(ctx, j, id)
				if cloud.Throttled(err) {
					throttled.Add(1)
					return nil
				}
				return err
			})
		}
		if err := all.Wait(); err != nil || throttled.Load() == 0 {
			return err
		}
		return gaveUp(throttled.Load())
	}
}

func handle(ctx context.Context, j job, id string) error {
	client := elbv2.NewFromConfig(local.Config(j.Stack.Endpoint), func(o *elbv2.Options) { o.Region = j.Config.Region })
	if _, err := client.RegisterTargets(ctx, &elbv2.RegisterTargetsInput{TargetGroupArn: &j.network.TargetGroup, Targets: targets(id)}); err != nil {
		return err
	}
	// Left alone, this SDK's waiter backs off. The other SDKs' read every 15 s.
	waiter := elbv2.NewTargetInServiceWaiter(client, func(o *elbv2.TargetInServiceWaiterOptions) { o.MaxDelay = o.MinDelay })
	return waiter.Wait(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &j.network.TargetGroup, Targets: targets(id)}, 4*time.Minute)
}
