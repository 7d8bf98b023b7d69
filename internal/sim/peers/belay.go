package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/belay-aws/belay/internal/sim/live"
	"github.com/belay-aws/belay/internal/sim/local"
	"github.com/belay-aws/belay/internal/spec"
)

const belayKey = "belay"

// belay sends the deployed provider what CloudFormation would.
func belay(s *live.Session) tool {
	functions := lambda.NewFromConfig(s.Config)
	request := func(ctx context.Context, kind cfn.RequestType, j job) error {
		return ask(ctx, functions, cfn.Event{
			RequestType: kind, RequestID: rand.Text(), ResourceType: spec.TypeTargets, LogicalResourceID: "Targets",
			StackID: fmt.Sprintf("arn:aws:cloudformation:%s:%s:stack/%s/%d", local.Region, local.Account, j.Name("peers"), len(j.ids)),
			// The targets are left for empty, which removes every tool's alike.
			ResourceProperties: map[string]any{"TargetGroup": j.network.TargetGroup, "Targets": j.ids, "OnDelete": spec.DeleteKeep},
		})
	}
	return tool{
		key: belayKey, role: verifier,
		prepare: func(j job) func(context.Context) error {
			return func(ctx context.Context) error { return request(ctx, cfn.RequestCreate, j) }
		},
		forget: func(j job) { s.Check(request(s.Context(), cfn.RequestDelete, j)) },
	}
}

// ask invokes the provider, and returns when its answer arrives at the ResponseURL.
func ask(ctx context.Context, functions *lambda.Client, event cfn.Event) error {
	answers := make(chan error, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var answer cfn.Response
		err := json.NewDecoder(r.Body).Decode(&answer)
		if err == nil && answer.Status != cfn.StatusSuccess {
			err = fmt.Errorf("%s: %s", answer.Status, answer.Reason)
		}
		select {
		case answers <- err:
		default: // the first answer counts
		}
	}))
	defer server.Close()
	event.ResponseURL = server.URL + "/" + event.RequestID
	payload, err := json.Marshal(event)
	if err != nil {
		return err
	}
	_, err = functions.Invoke(ctx, &lambda.InvokeInput{FunctionName: new("belay-customresource"), InvocationType: types.InvocationTypeEvent, Payload: payload})
	if err != nil {
		return err
	}
	select {
	case err = <-answers:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
