package boot_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-aws/belay/infra/internal/boot"
)

// Each shell runs the script with stand-ins for everything that would reach
// AWS. They note their calls, and the first attempt to tag is refused.
var shells = map[string]struct{ flags, stubs string }{
	"bash": {"-e", `
cfn-init() { echo "init $*" >> calls; echo starting; echo "$SAYS" >&2; return "$STATUS"; }
cloud-init() { echo i-1; }
aws() { [ -e refused ] || { touch refused; return 1; }; echo "tag $4 $6 $8" >> calls; }
sleep() { :; }
`},
	"pwsh": {"-NoProfile", `$ErrorActionPreference = 'Stop'
function cfn-init.exe { Add-Content calls "init $args"; 'starting'; $env:SAYS; $global:LASTEXITCODE = [int]$env:STATUS }
function Get-EC2InstanceMetadata { 'i-1' }
function New-EC2Tag($Region, $Resource, $Tag) {
  if (-not (Test-Path refused)) { Add-Content refused ''; throw 'refused' }
  Add-Content calls "tag $Region $Resource Key=$($Tag.Key),Value=$($Tag.Value)"
}
function Start-Sleep {}
`},
}

func TestTheInstanceReportsWhatInitDid(t *testing.T) {
	const ran = "init -v --region here --stack app --resource Web -c "
	const tag = "tag here i-1 Key=belay:ready,Value="
	plain := boot.Init{Stack: "app", Resource: "Web", ConfigSets: []string{"default"}, Fingerprint: "f00", PrintLog: true}
	lenient, odd := plain, plain
	lenient.IgnoreFailures = true
	odd.ConfigSets = []string{"it's", "$(two words)"}
	tests := map[string]struct {
		init         *boot.Init
		status, says string
		want         []string
	}{
		"success is ok":         {&plain, "0", "done", []string{ran + "default", tag + "ok"}},
		"failure has its cause": {&plain, "3", `Command "a,b" failed`, []string{ran + "default", tag + "cfn-init exited with 3: Command ab failed"}},
		"a long cause fits a tag": {&plain, "1", strings.Repeat("x", 999),
			[]string{ran + "default", tag + "cfn-init exited with 1: " + strings.Repeat("x", 200)}},
		"failure can be ignored": {&lenient, "1", "no", []string{ran + "default", tag + "ok"}},
		"names stay text":        {&odd, "0", "", []string{ran + "it's,$(two words)", tag + "ok"}},
		"no init is ok":          {nil, "1", "", []string{tag + "ok"}},
	}
	for shell, s := range shells {
		for name, tt := range tests {
			t.Run(shell+"/"+name, func(t *testing.T) {
				if _, err := exec.LookPath(shell); err != nil {
					t.Skip(err)
				}
				dir := t.TempDir()
				script := boot.Script{Windows: shell == "pwsh", Region: "here", Tag: "belay:ready", Init: tt.init}
				if err := os.WriteFile(filepath.Join(dir, "script.ps1"), []byte(s.stubs+strings.Join(script.Lines(), "\n")), 0o600); err != nil {
					t.Fatal(err)
				}
				command := exec.CommandContext(t.Context(), shell, s.flags, "./script.ps1")
				command.Dir = dir
				command.Env = append(os.Environ(), "STATUS="+tt.status, "SAYS="+tt.says, "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off")
				out, err := command.CombinedOutput()
				calls, _ := os.ReadFile(filepath.Join(dir, "calls"))
				if d := cmp.Diff(tt.want, strings.Split(strings.TrimSpace(string(calls)), "\n")); d != "" || err != nil {
					t.Errorf("%v (-want +got):\n%s\n%s", err, d, out)
				}
			})
		}
	}
}
