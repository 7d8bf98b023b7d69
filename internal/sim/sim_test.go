package sim_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/google/go-cmp/cmp"

	"github.com/belay-aws/belay/internal/sim"
)

// toy is a function's code in these tests, which are about the model alone.
type toy func(ctx context.Context, env sim.Env, payload json.RawMessage) (any, error)

// playing returns options under which one function is a toy and the others do nothing.
func playing(function sim.Function, code toy) sim.Options {
	return sim.Options{Provider: func(f sim.Function, env sim.Env) sim.Handler {
		return func(ctx context.Context, payload json.RawMessage) (any, error) {
			if f != function {
				return struct{}{}, nil
			}
			return code(ctx, env, payload)
		}
	}}
}

// obedient answers each request as its properties say: FailOn and IgnoreOn name
// a request type, and ID is the physical id.
func obedient(ctx context.Context, env sim.Env, payload json.RawMessage) (any, error) {
	var event cfn.Event
	if err := json.Unmarshal(payload, &event); err != nil {
		return nil, err
	}
	props, response := event.ResourceProperties, cfn.NewResponse(&event)
	response.Status, response.PhysicalResourceID, response.Data = cfn.StatusSuccess, fmt.Sprint(props["ID"]), props
	if event.RequestType == cfn.RequestDelete {
		response.PhysicalResourceID = event.PhysicalResourceID
	}
	switch string(event.RequestType) {
	case props["IgnoreOn"]:
		return struct{}{}, nil
	case props["FailOn"]:
		response.Status, response.Reason = cfn.StatusFailed, "as asked"
	}
	body, err := json.Marshal(response)
	return struct{}{}, errors.Join(err, put(ctx, env, event.ResponseURL, body))
}

func put(ctx context.Context, env sim.Env, url string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := env.Transport.RoundTrip(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return errors.Join(err, response.Body.Close())
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
