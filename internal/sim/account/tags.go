package account

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// FailingTag with the value "failing" makes an instance fail its health checks.
const FailingTag = "local:health"

// tagged is a catalog of any type.
type tagged interface {
	keys() []string
	remove(id string, when time.Time)
	tagsAt(id string, when time.Time) (noun string, tags []types.Tag, found bool)
	retag(id string, when time.Time, tags []types.Tag)
}

func (c *catalog[T]) keys() []string { return c.ids }

func (c *catalog[T]) remove(id string, when time.Time) { c.put(id, when, nil) }

func (c *catalog[T]) tagsAt(id string, when time.Time) (string, []types.Tag, bool) {
	if found := c.at(id, when); found != nil {
		return c.noun, *c.tags(found), true
	}
	return "", nil, false
}

func (c *catalog[T]) retag(id string, when time.Time, tags []types.Tag) {
	c.edit(id, when, func(v *T) { *c.tags(v) = tags })
}

func (r *Region) catalogs() []tagged {
	return []tagged{
		&r.instances, &r.vpcs, &r.subnets, &r.securityGroups, &r.interfaces, &r.endpoints, &r.volumes,
		&r.addresses, &r.routeTables, &r.gateways, &r.nats, &r.otherGateways, &r.prefixLists,
	}
}

// Tag sets a tag on an EC2 resource.
func (r *Region) Tag(id, key, value string) error {
	defer r.meddle("CreateTags")()
	return r.editTags(id, func(tags map[string]string) { tags[key] = value })
}

// Untag removes a tag from an EC2 resource.
func (r *Region) Untag(id, key string) error {
	defer r.meddle("DeleteTags")()
	return r.editTags(id, func(tags map[string]string) { delete(tags, key) })
}

func (r *Region) editTags(id string, edit func(map[string]string)) error {
	for _, c := range r.catalogs() {
		noun, list, found := c.tagsAt(id, r.a.now)
		if !found {
			continue
		}
		old, tags := tagMap(list), tagMap(list)
		edit(tags)
		if maps.Equal(old, tags) {
			return nil
		}
		c.retag(id, r.a.stamp(), tagList(tags))
		r.tagsChanged(noun, id, old, tags)
		return nil
	}
	return refuse("InvalidID", "The ID '%s' is not valid", id)
}

func (r *Region) tagsChanged(noun, id string, old, tags map[string]string) {
	changed := without(sorted(slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(tags))), func(key string) bool {
		was, had := old[key]
		is, has := tags[key]
		return had == has && was == is
	})
	for _, key := range changed {
		r.note(KindTag, id, key, old[key], tags[key])
	}
	if slices.Contains(changed, FailingTag) {
		r.setFailing(id, tags[FailingTag] == "failing")
	}
	if len(changed) > 0 {
		r.emit("aws.tag", "Tag Change on Resource", object{
			"changed-tag-keys": changed, "tags": tags, "service": "ec2", "resource-type": noun, "version": r.next("tags " + id),
		}, r.arn("ec2", noun+"/"+id))
	}
}

func tagMap(tags []types.Tag) map[string]string {
	out := make(map[string]string, len(tags))
	for _, tag := range tags {
		out[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return out
}

func tagList(tags map[string]string) []types.Tag {
	return pairs(tags, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

// pairs lists a map in order of key, as one of the SDK's many key-value types.
func pairs[T any](values map[string]string, pair func(key, value *string) T) []T {
	return mapped(slices.Sorted(maps.Keys(values)), func(key string) T { return pair(&key, new(values[key])) })
}

func nameTag(name string) []types.Tag {
	if name == "" {
		return nil
	}
	return []types.Tag{{Key: new("Name"), Value: &name}}
}

// resourceTypes holds those that differ from a catalog's noun, by id prefix.
var resourceTypes = map[string]types.ResourceType{
	"sg": "security-group", "eipalloc": "elastic-ip", "nat": "natgateway", "tgw": "transit-gateway", "vgw": "vpn-gateway",
	"eigw": "egress-only-internet-gateway", "cagw": "carrier-gateway", "lgw": "local-gateway", "pcx": "vpc-peering-connection",
}

var tagSchema = &schema[types.TagDescription]{fields: fields[types.TagDescription]{
	"key":           func(v *types.TagDescription) []string { return one(v.Key) },
	"value":         func(v *types.TagDescription) []string { return one(v.Value) },
	"resource-id":   func(v *types.TagDescription) []string { return one(v.ResourceId) },
	"resource-type": func(v *types.TagDescription) []string { return one(&v.ResourceType) },
}}

func (c ec2Client) DescribeTags(ctx context.Context, in *ec2.DescribeTagsInput, _ ...func(*ec2.Options)) (*ec2.DescribeTagsOutput, error) {
	return serve(ctx, c.client, "DescribeTags", in, func() (*ec2.DescribeTagsOutput, error) {
		var filters []types.Filter
		for _, f := range in.Filters {
			if key, ok := strings.CutPrefix(aws.ToString(f.Name), "tag:"); ok {
				filters, f.Name = append(filters, types.Filter{Name: new("key"), Values: []string{key}}), new("value")
			}
			filters = append(filters, f)
		}
		passes, err := tagSchema.compile(filters)
		if err != nil {
			return nil, err
		}
		rows := c.tagRows(passes)
		found, next, err := page(c.a, slices.Sorted(maps.Keys(rows)), aws.ToInt32(in.MaxResults), in.NextToken,
			func(key string) *types.TagDescription { return new(rows[key]) })
		return &ec2.DescribeTagsOutput{Tags: found, NextToken: next}, err
	})
}

func (r *Region) tagRows(passes func(string, *types.TagDescription) bool) map[string]types.TagDescription {
	rows := map[string]types.TagDescription{}
	for _, c := range r.catalogs() {
		for _, id := range c.keys() {
			noun, tags, _ := c.tagsAt(id, r.a.asOf)
			prefix, _, _ := strings.Cut(id, "-")
			kind, differs := resourceTypes[prefix]
			for _, tag := range tags {
				row := types.TagDescription{ResourceId: &id, ResourceType: pick(differs, kind, types.ResourceType(noun)), Key: tag.Key, Value: tag.Value}
				if passes(id, &row) {
					rows[id+" "+*tag.Key] = row
				}
			}
		}
	}
	return rows
}
