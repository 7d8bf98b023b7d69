//go:build emulator

package store_test

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/belay-aws/belay/internal/sim/local"
	"github.com/belay-aws/belay/internal/store"
)

// The table is a copy of the deployed one, so template.yaml's keys and index
// are under test too.
func TestDynamoKeepsTheContract(t *testing.T) {
	stack, err := local.Find()
	if err != nil {
		t.Fatal(err)
	}
	client, name := dynamodb.NewFromConfig(local.Config(stack.Endpoint)), "contract-"+rand.Text()
	deployed, err := client.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: new("belay-ledger")})
	if err != nil {
		t.Fatal(err)
	}
	like := deployed.Table
	table := &dynamodb.CreateTableInput{TableName: &name, BillingMode: types.BillingModePayPerRequest, AttributeDefinitions: like.AttributeDefinitions, KeySchema: like.KeySchema}
	for _, index := range like.GlobalSecondaryIndexes {
		table.GlobalSecondaryIndexes = append(table.GlobalSecondaryIndexes, types.GlobalSecondaryIndex{IndexName: index.IndexName, KeySchema: index.KeySchema, Projection: index.Projection})
	}
	if _, err := client.CreateTable(t.Context(), table); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = client.DeleteTable(context.Background(), &dynamodb.DeleteTableInput{TableName: &name}) })
	contract(t, &store.Dynamo{Client: client, Table: name})
}
