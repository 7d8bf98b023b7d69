package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	expr "github.com/aws/aws-sdk-go-v2/feature/dynamodb/expression"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// ShelfIndex is the table's keys-only index on the shelf attribute.
const ShelfIndex = "shelf"

// Dynamo is the Store on a DynamoDB table keyed by the strings pk and sk.
type Dynamo struct {
	Client *dynamodb.Client
	Table  string
}

type row struct {
	Partition string `dynamodbav:"pk"`
	Sort      string `dynamodbav:"sk"`
	Format    int    `dynamodbav:"format"`
	Version   string `dynamodbav:"version"`
	Counter   int64  `dynamodbav:"counter"`
	Shelf     string `dynamodbav:"shelf"`
	Expires   int64  `dynamodbav:"expires"`
	Data      []byte `dynamodbav:"data"`
}

type attributes = map[string]types.AttributeValue

func encodeKey(key Key) attributes {
	return attributes{"pk": &types.AttributeValueMemberS{Value: key.Partition}, "sk": &types.AttributeValueMemberS{Value: key.Sort}}
}

func decode(from attributes) (Item, error) {
	var r row
	err := attributevalue.UnmarshalMap(from, &r)
	item := Item{Key: Key{r.Partition, r.Sort}, Format: r.Format, Version: r.Version, Counter: r.Counter, Shelf: r.Shelf}
	if r.Expires != 0 {
		item.Expires = time.Unix(r.Expires, 0)
	}
	if err == nil && r.Data != nil {
		item.Data, err = unpack(r.Data)
	}
	if err != nil {
		return Item{}, fmt.Errorf("ledger item %s %s is unreadable: %w", r.Partition, r.Sort, err)
	}
	return item, nil
}

// Get implements Store.
func (d *Dynamo) Get(ctx context.Context, key Key) (Item, error) {
	out, err := d.Client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &d.Table, Key: encodeKey(key), ConsistentRead: aws.Bool(true)})
	if err != nil || len(out.Item) == 0 {
		return Item{Key: key}, err
	}
	return decode(out.Item)
}

// Query implements Store.
func (d *Dynamo) Query(ctx context.Context, partition string) ([]Item, error) {
	return d.query(ctx, &dynamodb.QueryInput{ConsistentRead: aws.Bool(true)}, "pk", partition)
}

// List implements Store.
func (d *Dynamo) List(ctx context.Context, shelf string) ([]Key, error) {
	items, err := d.query(ctx, &dynamodb.QueryInput{IndexName: aws.String(ShelfIndex)}, "shelf", shelf)
	var keys []Key
	for _, item := range items {
		keys = append(keys, item.Key)
	}
	slices.SortFunc(keys, compareKeys)
	return keys, err
}

func (d *Dynamo) query(ctx context.Context, in *dynamodb.QueryInput, name, value string) ([]Item, error) {
	e, err := expr.NewBuilder().WithKeyCondition(expr.Key(name).Equal(expr.Value(value))).Build()
	if err != nil {
		return nil, err
	}
	in.TableName, in.KeyConditionExpression = &d.Table, e.KeyCondition()
	in.ExpressionAttributeNames, in.ExpressionAttributeValues = e.Names(), e.Values()
	var items []Item
	for pages := dynamodb.NewQueryPaginator(d.Client, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, from := range page.Items {
			item, err := decode(from)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
	}
	return items, nil
}

// Put implements Store.
func (d *Dynamo) Put(ctx context.Context, item Item, expect Expect) error {
	update := expr.Set(expr.Name("format"), expr.Value(item.Format)).
		Set(expr.Name("version"), expr.Value(item.Version)).
		Set(expr.Name("data"), expr.Value(Pack(item.Data)))
	update = setIf(update, "shelf", item.Shelf, item.Shelf != "")
	update = setIf(update, "expires", item.Expires.Unix(), !item.Expires.IsZero())
	builder := expr.NewBuilder().WithUpdate(update)
	if !expect.Any {
		builder = builder.WithCondition(condition(expect))
	}
	_, err := d.update(ctx, item.Key, builder, types.ReturnValueNone)
	failed, ok := errors.AsType[*types.ConditionalCheckFailedException](err)
	if !ok {
		return err
	}
	// The SDK repeats a call whose reply was lost, and the repeat then trips
	// over the first one's write.
	if stored, ok := failed.Item["version"].(*types.AttributeValueMemberS); ok && stored.Value == item.Version {
		return nil
	}
	return ErrConflict
}

func setIf(update expr.UpdateBuilder, name string, value any, present bool) expr.UpdateBuilder {
	if present {
		return update.Set(expr.Name(name), expr.Value(value))
	}
	return update.Remove(expr.Name(name))
}

func condition(expect Expect) expr.ConditionBuilder {
	met := equals("version", expect.Version)
	if expect.Counter != nil {
		met = met.And(equals("counter", *expect.Counter))
	}
	return met
}

// equals compares an attribute, which is absent while it has its zero value.
func equals[T comparable](name string, value T) expr.ConditionBuilder {
	if value == *new(T) {
		return expr.AttributeNotExists(expr.Name(name))
	}
	return expr.Name(name).Equal(expr.Value(value))
}

// Bump implements Store.
func (d *Dynamo) Bump(ctx context.Context, key Key, shelf string) (Item, error) {
	update := expr.Add(expr.Name("counter"), expr.Value(1)).Set(expr.Name("shelf"), expr.Value(shelf)).Remove(expr.Name("expires"))
	out, err := d.update(ctx, key, expr.NewBuilder().WithUpdate(update), types.ReturnValueAllNew)
	if err != nil {
		return Item{}, err
	}
	return decode(out.Attributes)
}

func (d *Dynamo) update(ctx context.Context, key Key, builder expr.Builder, returns types.ReturnValue) (*dynamodb.UpdateItemOutput, error) {
	e, err := builder.Build()
	if err != nil {
		return nil, err
	}
	return d.Client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: &d.Table, Key: encodeKey(key),
		UpdateExpression: e.Update(), ConditionExpression: e.Condition(),
		ExpressionAttributeNames: e.Names(), ExpressionAttributeValues: e.Values(),
		ReturnValues: returns, ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	})
}

// Delete implements Store.
func (d *Dynamo) Delete(ctx context.Context, key Key, version string) error {
	e, err := expr.NewBuilder().WithCondition(equals("version", version)).Build()
	if err != nil {
		return err
	}
	_, err = d.Client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
		TableName: &d.Table, Key: encodeKey(key), ConditionExpression: e.Condition(),
		ExpressionAttributeNames: e.Names(), ExpressionAttributeValues: e.Values(),
	})
	if _, changed := errors.AsType[*types.ConditionalCheckFailedException](err); changed {
		return nil
	}
	return err
}
