//go:build cdk

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/belay-aws/belay/internal/sim/live"
	"github.com/belay-aws/belay/internal/sim/local"
)

// The CDK CLI deploys what `make synth` left in cdk.out, for the provider that
// the local stack already has.
func TestTheCDKCLIAttachesExistingServersOnTheLocalStack(t *testing.T) {
	if os.Getenv("CDK") == "" {
		t.Skip("needs the CDK CLI and the local stack: run make test-cdk")
	}
	s := live.Local(t)
	n := s.Network()
	ids := n.Launch(3, nil)
	dir := t.TempDir()
	cdk := func(args ...string) {
		t.Helper()
		command := exec.CommandContext(s.Context(), os.Getenv("CDK"), append(args, "--no-notices", "--app", local.Path("cdk.out"))...)
		command.Dir, command.Env = dir, s.Stack.Environ("CDK_DISABLE_VERSION_CHECK=true", "CDK_HOME="+dir)
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("cdk %v: %v\n%s", args, err, out)
		}
	}
	destroy := sync.OnceFunc(func() { cdk("destroy", "--exclusively", "--force", "ExistingServers") })
	s.Cleanup(destroy)
	cdk("bootstrap", "aws://"+local.Account+"/"+local.Region)
	cdk("deploy", "--exclusively", "ExistingServers", "--outputs-file", "outputs.json", "--parameters", "LoadBalancer="+n.LoadBalancer,
		"--parameters", "First="+ids[0], "--parameters", "Second="+ids[1], "--parameters", "Third="+ids[2])

	classic, _ := n.Health()
	for _, id := range ids {
		if classic[id] != "InService" {
			t.Errorf("%s is %q when the deployment ends", id, classic[id])
		}
	}
	var outputs map[string]live.Values
	text, err := os.ReadFile(filepath.Join(dir, "outputs.json"))
	if err != nil || json.Unmarshal(text, &outputs) != nil || outputs["ExistingServers"]["AttachedTo"] != n.LoadBalancer {
		t.Errorf("the outputs are %s (%v)", text, err)
	}

	destroy()
	n.Expect()
}
