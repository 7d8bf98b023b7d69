package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/belay-aws/belay/internal/sim/live"
	"github.com/belay-aws/belay/internal/sim/local"
)

// caller loads the credentials and Region that the AWS CLI would use.
func caller(ctx context.Context) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx)
	if err == nil && cfg.Region == "" {
		err = errors.New("no Region is set: set AWS_REGION, or AWS_PROFILE to a profile that has one")
	}
	return cfg, err
}

func smoke(ctx context.Context, _ []string) error {
	cfg, err := caller(ctx)
	if err != nil {
		return err
	}
	if err := installed(ctx, cfg); err != nil {
		return err
	}
	return live.Run(ctx, os.Stdout, func(t live.T) {
		s := live.AWS(t, cfg)
		if stack, err := local.Find(); err == nil && stack.Endpoint == aws.ToString(cfg.BaseEndpoint) {
			s = live.On(t, stack)
		}
		t.Logf("Running in %s. The names of the stacks begin with %s", cfg.Region, s.Name(""))
		live.Tour(s, 3)
	})
}

// installed checks for the provider before anything that costs money is made.
func installed(ctx context.Context, cfg aws.Config) error {
	for pages := cfn.NewListExportsPaginator(cfn.NewFromConfig(cfg), nil); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(page.Exports, func(e cfntypes.Export) bool { return aws.ToString(e.Name) == "BelayServiceToken" }) {
			return nil
		}
	}
	return fmt.Errorf("the provider is not installed in %s: run make deploy first", cfg.Region)
}

// ledger prints ReuseLedger=true if the table exists and the stack does not
// hold it. Creating the table again would fail the install.
func ledger(ctx context.Context, args []string) error {
	cfg, err := caller(ctx)
	if err != nil {
		return err
	}
	_, err = dynamodb.NewFromConfig(cfg).DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: new("belay-ledger")})
	if _, absent := errors.AsType[*types.ResourceNotFoundException](err); absent {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = cfn.NewFromConfig(cfg).DescribeStackResource(ctx, &cfn.DescribeStackResourceInput{StackName: &args[0], LogicalResourceId: new("Ledger")})
	if err == nil || !strings.Contains(err.Error(), "does not exist") {
		return err
	}
	say("Using the table belay-ledger of an earlier install")
	fmt.Println("ReuseLedger=true")
	return nil
}
