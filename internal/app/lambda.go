package app

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/store"
)

// Serve runs one of the App's handlers as a Lambda function.
func Serve(handler func(*App, context.Context, json.RawMessage) (any, error)) {
	debug.SetMemoryLimit(48 << 20) // the functions have 128 MB
	log := slog.New(slog.NewJSONHandler(os.Stdout, nil))
	cfg, err := config.LoadDefaultConfig(context.Background(),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(10*time.Second).WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConnsPerHost = 32 // the ledger is read and written many items at a time
		})),
		config.WithRetryer(func() aws.Retryer {
			// The engine does the waiting, and has other requests to serve meanwhile.
			return retry.NewStandard(func(o *retry.StandardOptions) { o.MaxBackoff, o.RateLimiter = time.Second, ratelimit.None })
		}),
	)
	if err != nil {
		log.Error("the AWS configuration cannot be loaded", "error", err)
		os.Exit(1)
	}
	settings := Configure(cfg.Region, os.Getenv)
	settings.Endpoint = aws.ToString(cfg.BaseEndpoint)
	a := New(Deps{
		Store:   &store.Dynamo{Client: dynamodb.NewFromConfig(cfg), Table: os.Getenv("BELAY_TABLE")},
		Clients: cloud.New(cfg), Transport: http.DefaultTransport, Log: log,
		Config: settings,
	})
	lambda.Start(func(ctx context.Context, event json.RawMessage) (any, error) { return handler(a, ctx, event) })
}

// Configure reads the provider's settings from a function's environment.
func Configure(region string, getenv func(string) string) Config {
	return Config{
		Account: getenv("BELAY_ACCOUNT"), Region: region, StateMachine: getenv("BELAY_STATE_MACHINE"),
		Capabilities: link.ParseCapabilities(getenv("BELAY_CAPABILITIES")), RequiredTag: getenv("BELAY_REQUIRED_TAG"),
	}
}
