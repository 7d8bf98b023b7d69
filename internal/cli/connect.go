package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/store"
)

// The provider's fixed names.
const (
	ledgerTable  = "belay-ledger"
	function     = "belay-customresource"
	failureQueue = "belay-failures"
)

// Target chooses an account and a Region. What is empty comes from the environment.
type Target struct{ Profile, Region, Endpoint string }

// Cloud is one account and Region.
type Cloud struct {
	Region  string
	Store   store.Store
	Clients *cloud.Clients
	Control Control
}

// Control is the calls that the command makes and the provider never does.
type Control interface {
	// Settings returns the provider's environment. (lambda:GetFunctionConfiguration)
	Settings(ctx context.Context) (map[string]string, error)
	// Invoke calls the provider and returns its result. (lambda:InvokeFunction)
	Invoke(ctx context.Context, event json.RawMessage) (json.RawMessage, error)
	// Resources returns a stack's physical ids by logical id. (cloudformation:ListStackResources)
	Resources(ctx context.Context, stackID string) (map[string]string, error)
	// Template returns a stack's template. (cloudformation:GetTemplate)
	Template(ctx context.Context, stackID string) (string, error)
	// Exports returns the Region's exports. (cloudformation:ListExports)
	Exports(ctx context.Context) ([]cfntypes.Export, error)
	// RuleState returns an event rule's state, or "" if it is missing. (events:DescribeRule)
	RuleState(ctx context.Context, name string) (string, error)
	// Failures counts the failure queue's messages. (sqs:GetQueueUrl, sqs:GetQueueAttributes)
	Failures(ctx context.Context) (int, error)
}

// Connect finds credentials and a Region as the AWS CLI does. It makes no call.
func Connect(ctx context.Context, target Target) (*Cloud, error) {
	var cfg aws.Config
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithSharedConfigProfile(target.Profile), config.WithRegion(target.Region), config.WithBaseEndpoint(target.Endpoint),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			o.Client, o.TokenProvider = roleClient{o.Client, &cfg}, askForCode
		}),
		// The provider's functions run for up to a minute.
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(70*time.Second).WithDialerOptions(func(d *net.Dialer) { d.Timeout = 5 * time.Second })),
	)
	if missing, ok := errors.AsType[config.SharedConfigProfileNotExistError](err); ok {
		return nil, misuse("there is no profile named %q: aws configure list-profiles lists them", missing.Profile)
	} else if err != nil {
		return nil, err
	}
	return &Cloud{
		Region: cfg.Region, Store: &store.Dynamo{Client: dynamodb.NewFromConfig(cfg), Table: ledgerTable}, Clients: cloud.New(cfg),
		Control: control{cfn.NewFromConfig(cfg), lambda.NewFromConfig(cfg), eventbridge.NewFromConfig(cfg), sqs.NewFromConfig(cfg)},
	}, nil
}

// roleClient assumes a profile's role at the configured endpoint. The SDK builds
// that client before it has read the endpoint, and would go to AWS itself.
type roleClient struct {
	stscreds.AssumeRoleAPIClient
	cfg *aws.Config
}

func (c roleClient) AssumeRole(ctx context.Context, in *sts.AssumeRoleInput, options ...func(*sts.Options)) (*sts.AssumeRoleOutput, error) {
	endpoint := func(o *sts.Options) { o.BaseEndpoint = cmp.Or(o.BaseEndpoint, c.cfg.BaseEndpoint) }
	return c.AssumeRoleAPIClient.AssumeRole(ctx, in, append(options, endpoint)...)
}

// askForCode keeps its question off standard output, unlike the SDK's own.
func askForCode() (code string, err error) {
	fmt.Fprint(os.Stderr, "MFA code: ")
	_, err = fmt.Scanln(&code)
	return code, err
}

type control struct {
	stacks *cfn.Client
	lambda *lambda.Client
	events *eventbridge.Client
	queues *sqs.Client
}

func (c control) Settings(ctx context.Context) (map[string]string, error) {
	out, err := c.lambda.GetFunctionConfiguration(ctx, &lambda.GetFunctionConfigurationInput{FunctionName: aws.String(function)})
	if err != nil || out.Environment == nil {
		return nil, err
	}
	return out.Environment.Variables, nil
}

func (c control) Invoke(ctx context.Context, event json.RawMessage) (json.RawMessage, error) {
	out, err := c.lambda.Invoke(ctx, &lambda.InvokeInput{FunctionName: aws.String(function), Payload: event})
	if err != nil {
		return nil, err
	}
	if out.FunctionError != nil {
		return nil, fmt.Errorf("%s failed with %s: run belay doctor", function, strings.TrimSpace(string(out.Payload)))
	}
	return out.Payload, nil
}

func (c control) Resources(ctx context.Context, stackID string) (map[string]string, error) {
	all, err := cloud.StackResources(ctx, c.stacks, stackID)
	ids := map[string]string{}
	for _, r := range all {
		if r.ResourceStatus != cfntypes.ResourceStatusDeleteComplete && r.ResourceStatus != cfntypes.ResourceStatusDeleteSkipped {
			ids[aws.ToString(r.LogicalResourceId)] = aws.ToString(r.PhysicalResourceId)
		}
	}
	return ids, err
}

func (c control) Template(ctx context.Context, stackID string) (string, error) {
	out, err := c.stacks.GetTemplate(ctx, &cfn.GetTemplateInput{StackName: &stackID, TemplateStage: cfntypes.TemplateStageOriginal})
	if err != nil {
		return "", err
	}
	return aws.ToString(out.TemplateBody), nil
}

func (c control) Exports(ctx context.Context) ([]cfntypes.Export, error) {
	return cloud.All(ctx, cfn.NewListExportsPaginator(c.stacks, &cfn.ListExportsInput{}),
		func(page *cfn.ListExportsOutput) []cfntypes.Export { return page.Exports })
}

func (c control) RuleState(ctx context.Context, name string) (string, error) {
	out, err := c.events.DescribeRule(ctx, &eventbridge.DescribeRuleInput{Name: &name})
	if cloud.Is(err, "ResourceNotFoundException") {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return string(out.State), nil
}

func (c control) Failures(ctx context.Context) (int, error) {
	const visible = sqstypes.QueueAttributeNameApproximateNumberOfMessages
	queue, err := c.queues.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: aws.String(failureQueue)})
	if err != nil {
		return 0, err
	}
	out, err := c.queues.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: queue.QueueUrl, AttributeNames: []sqstypes.QueueAttributeName{visible}})
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(out.Attributes[string(visible)])
}
