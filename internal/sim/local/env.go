// Package local starts, finds and stops a checkout's local stack: MiniStack
// and the proxy in front of it, on loopback ports.
package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// The one account of the local stack, and its default Region.
const (
	Account = "000000000000"
	Region  = "us-east-1"
)

// ErrDown means that the checkout's local stack is not running.
var ErrDown = errors.New("the local stack is not running: run make local")

// Stack is a running local stack.
type Stack struct {
	Endpoint string // the proxy's URL
	Group    int    // the process group of everything that was started
	Proxy    string // a digest of the proxy's program
	Deployed string // a digest of the build that is deployed
}

// Path names a file in the checkout that holds the working directory.
func Path(parts ...string) string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "template.yaml")); err == nil {
			break
		}
	}
	return filepath.Join(append([]string{dir}, parts...)...)
}

func file(name string) string { return Path(".local", name) }

// Find returns the checkout's stack, or ErrDown.
func Find() (*Stack, error) {
	data, err := os.ReadFile(file("stack.json"))
	if err != nil || !running() {
		return nil, ErrDown
	}
	var s Stack
	return &s, json.Unmarshal(data, &s)
}

func (s *Stack) save() error { return WriteJSON(file("stack.json"), s) }

// WriteJSON replaces a file in one step, so that no reader sees half of it.
func WriteJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(data, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Config is for SDK clients of the stack. It takes nothing from the environment.
func Config(endpoint string) aws.Config {
	return aws.Config{Region: Region, BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
}

// variables keep a process away from every real address.
func (s *Stack) variables() map[string]string {
	direct := strings.TrimSuffix("127.0.0.1,localhost,"+os.Getenv("NO_PROXY"), ",")
	return map[string]string{
		"AWS_ENDPOINT_URL":            s.Endpoint,
		"AWS_REGION":                  Region,
		"AWS_DEFAULT_REGION":          Region,
		"AWS_ACCESS_KEY_ID":           "test",
		"AWS_SECRET_ACCESS_KEY":       "test",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_EC2_METADATA_DISABLED":   "true",
		"SAM_CLI_TELEMETRY":           "0",
		"CDK_DISABLE_CLI_TELEMETRY":   "true",
		"CHECKPOINT_DISABLE":          "1",
		"NO_PROXY":                    direct,
		"no_proxy":                    direct,
	}
}

// Environ is the whole environment for a process that talks to the stack. Of
// the caller's own, only what it takes to find and run programs gets through.
func (s *Stack) Environ(more ...string) []string {
	for _, name := range []string{"PATH", "HOME", "LANG", "LD_LIBRARY_PATH"} {
		more = append(more, name+"="+os.Getenv(name))
	}
	return append(more, pairs("%s=%s", s.variables())...)
}

// FunctionVariables are what template.yaml gives a function on the stack.
func (s *Stack) FunctionVariables() map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL":    s.Endpoint,
		"BELAY_ACCOUNT":       Account,
		"BELAY_CAPABILITIES":  strings.Join(capabilities, ","),
		"BELAY_REQUIRED_TAG":  "",
		"BELAY_STATE_MACHINE": fmt.Sprintf("arn:aws:states:%s:%s:stateMachine:belay-parent", Region, Account),
		"BELAY_TABLE":         "belay-ledger",
	}
}

func pairs(format string, variables map[string]string) []string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		lines = append(lines, fmt.Sprintf(format, name, variables[name]))
	}
	return lines
}

// writeEnv writes the files for shells and for `sam local invoke`. A profile
// or a service's own endpoint would win over ours, so the shell drops them.
func (s *Stack) writeEnv() error {
	script := "unset AWS_PROFILE $(env | grep -o '^AWS_[A-Z0-9_]*')\n" + strings.Join(pairs("export %s=%s\n", s.variables()), "")
	return errors.Join(
		os.WriteFile(file("env"), []byte(script), 0o644),
		WriteJSON(file("env.json"), map[string]any{"Parameters": s.FunctionVariables()}),
	)
}
