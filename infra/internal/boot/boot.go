// Package boot writes the user data with which an instance runs cfn-init and
// reports the result in a tag on itself.
package boot

import (
	"slices"
	"strings"
)

// Script is the end of an instance's user data.
type Script struct {
	Windows     bool // PowerShell rather than a POSIX shell
	Region, Tag string
	// Init is what runs first. Without it the script reports success.
	Init *Init
}

// Init is one run of cfn-init.
type Init struct {
	Stack, Resource string
	ConfigSets      []string
	Role, URL       string // optional
	// Fingerprint changes with the init's content, and with it the user data.
	Fingerprint              string
	IgnoreFailures, PrintLog bool
}

// Lines returns the script.
func (s Script) Lines() []string {
	var lines []string
	if s.Init != nil && s.Init.Fingerprint != "" {
		lines = []string{"# init fingerprint: " + s.Init.Fingerprint}
	}
	if s.Windows {
		return append(lines, s.powerShell()...)
	}
	return append(lines, s.shell()...)
}

// when returns the lines if the condition holds.
func when(condition bool, lines ...string) []string {
	if !condition {
		return nil
	}
	return lines
}

// The cause is cfn-init's last line, cut to what a tag and the CLI's shorthand take.
func (s Script) shell() []string {
	lines := []string{"(", "  set +e", `  PATH="$PATH:/opt/aws/bin:/usr/local/bin:/snap/bin"`, "  ready=ok"}
	if s.Init != nil {
		lines = slices.Concat(lines,
			[]string{"  output=$(cfn-init " + s.arguments() + " 2>&1)", "  status=$?", `  echo "$output"`},
			when(!s.Init.IgnoreFailures,
				`  cause=$(echo "$output" | tail -n 1 | tr -cd 'A-Za-z0-9 _.:/+@-' | cut -c 1-200)`,
				`  [ "$status" -eq 0 ] || ready="cfn-init exited with $status: $cause"`),
			when(s.Init.PrintLog, "  cat /var/log/cfn-init.log >&2"))
	}
	return append(lines,
		"  for pause in 1 2 4 8 16 32; do",
		"    aws ec2 create-tags --region "+s.quote(s.Region)+` --resources "$(cloud-init query instance_id)" \`,
		"      --tags "+s.quote("Key="+s.Tag)+`",Value=$ready" && break`,
		`    sleep "$pause"`,
		"  done",
		")")
}

func (s Script) powerShell() []string {
	lines := []string{"& {", "  $ErrorActionPreference = 'Continue'", "  $ready = 'ok'"}
	if s.Init != nil {
		lines = slices.Concat(lines,
			[]string{
				"  try { $output = @(cfn-init.exe " + s.arguments() + " 2>&1); $status = $LASTEXITCODE }",
				"  catch { $output = @($_); $status = 127 }",
				"  $output",
			},
			when(!s.Init.IgnoreFailures,
				`  $cause = "$($output | Select-Object -Last 1)" -replace '[^A-Za-z0-9 _.:/+@-]' -replace '^(.{200}).+', '$1'`,
				`  if ($status -ne 0) { $ready = "cfn-init exited with $($status): $cause" }`),
			when(s.Init.PrintLog, `  Get-Content C:\cfn\log\cfn-init.log`))
	}
	return append(lines,
		"  foreach ($pause in 1, 2, 4, 8, 16, 32) {",
		"    try {",
		"      $id = Get-EC2InstanceMetadata -Category InstanceId",
		"      New-EC2Tag -Region "+s.quote(s.Region)+" -Resource $id -Tag @{Key = "+s.quote(s.Tag)+"; Value = $ready} -ErrorAction Stop",
		"      break",
		"    } catch { Write-Warning $_; Start-Sleep $pause }",
		"  }",
		"}")
}

func (s Script) arguments() string {
	arguments := "-v"
	for _, option := range [][2]string{
		{"--region", s.Region}, {"--stack", s.Init.Stack}, {"--resource", s.Init.Resource},
		{"--role", s.Init.Role}, {"--url", s.Init.URL}, {"-c", strings.Join(s.Init.ConfigSets, ",")},
	} {
		if option[1] != "" {
			arguments += " " + option[0] + " " + s.quote(option[1])
		}
	}
	return arguments
}

func (s Script) quote(text string) string {
	escaped := `'\''`
	if s.Windows {
		escaped = "''"
	}
	return "'" + strings.ReplaceAll(text, "'", escaped) + "'"
}
