package local

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Functions maps each folder in functions/ to its logical id in template.yaml.
var Functions = map[string]string{
	"customresource": "CustomResourceFunction",
	"instanceevent":  "InstanceEventFunction",
	"reconcile":      "ReconcileFunction",
	"sweep":          "SweepFunction",
}

// bootstrap finds a built function by its folder, name or logical id.
func bootstrap(function string) (string, error) {
	folder := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(function), "belay-"), "function")
	id, ok := Functions[folder]
	if !ok {
		return "", fmt.Errorf("there is no function %q: set FN to one of %s", function, strings.Join(slices.Sorted(maps.Keys(Functions)), ", "))
	}
	return file("build/" + id + "/bootstrap"), nil
}

func (s *Stack) functionEnviron(more ...string) []string {
	return s.Environ(append(more, pairs("%s=%s", s.FunctionVariables())...)...)
}

// Invoke runs a built function once under rie, the Lambda runtime interface
// emulator, and returns its result. The function's log goes to log.
func (s *Stack) Invoke(ctx context.Context, rie, function string, event []byte, log io.Writer) ([]byte, error) {
	program, err := bootstrap(function)
	if err != nil {
		return nil, err
	}
	front, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	runtime, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	// Without both addresses the emulator listens on every interface.
	emulator := exec.Command(rie, "--log-level", "error", "--runtime-interface-emulator-address", front.String(), "--runtime-api-address", runtime.String(), program)
	emulator.Env = s.functionEnviron("AWS_LAMBDA_FUNCTION_TIMEOUT=60", "AWS_LAMBDA_FUNCTION_MEMORY_SIZE=128")
	emulator.Stdout, emulator.Stderr, emulator.WaitDelay = log, log, 5*time.Second
	if err := emulator.Start(); err != nil {
		return nil, err
	}
	defer func() {
		_ = emulator.Process.Signal(syscall.SIGTERM) // it stops the function in turn
		_ = emulator.Wait()
	}()
	listening := func() bool { c, err := net.Dial("tcp", front.String()); return err == nil && c.Close() == nil }
	if err := Until(ctx, 20*time.Second, listening); err != nil {
		return nil, fmt.Errorf("the runtime interface emulator did not start: %w", err)
	}
	result, err := Send(ctx, http.MethodPost, "http://"+front.String()+"/2015-03-31/functions/function/invocations", event)
	if err != nil {
		return nil, err
	}
	return result, functionError(result)
}

// functionError reads the body, since the emulator sets no header for an error.
func functionError(result []byte) error {
	var failure struct{ ErrorType, ErrorMessage string }
	if json.Unmarshal(result, &failure) == nil && failure.ErrorType != "" {
		return fmt.Errorf("the function failed: %s", failure.ErrorMessage)
	}
	return nil
}

// Send makes one HTTP request and returns the body of a successful reply.
func Send(ctx context.Context, method, url string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", reply.Status, bytes.TrimSpace(data))
	}
	return data, err
}
