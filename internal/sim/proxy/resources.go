package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/belay-aws/belay/internal/sim/account"
	"github.com/go-viper/mapstructure/v2"
)

// A request is CloudFormation's, for a resource that rewrite has made custom.
type request struct {
	cfn.Event
	*region
	data map[string]any // for Fn::GetAtt
}

// A provisioner returns the resource's physical id, and panics with any error.
type provisioner func(context.Context, *request) string

var provisioners = map[string]provisioner{
	customType("AWS::AutoScaling::AutoScalingGroup"): provisionGroup,
	customType("AWS::AutoScaling::LifecycleHook"):    provisionHook,
	customType("AWS::EC2::Instance"):                 replaceable(createInstance),
	customType("AWS::EC2::Volume"):                   replaceable(createVolume),
	customType("AWS::EC2::NetworkInterface"):         replaceable(createInterface),
	customType("AWS::EC2::EIP"):                      provisionAddress,
}

// provision answers later, as a group may wait minutes for its signals.
func (r *region) provision(ctx context.Context, body io.Reader) {
	var event cfn.Event
	if err := json.NewDecoder(body).Decode(&event); err != nil {
		log.Printf("unreadable resource request: %v", err)
		return
	}
	answer := cfn.LambdaWrap(func(ctx context.Context, event cfn.Event) (id string, data map[string]any, err error) {
		defer recoverAs(&err)
		if err := r.mirror.refresh(ctx, false); err != nil {
			return "", nil, err
		}
		data = map[string]any{}
		return provisioners[event.ResourceType](ctx, &request{event, r, data}), data, nil
	})
	go func() { _, _ = answer(ctx, event) }() // it logs its own failures
}

// properties decodes the stringified properties that match fields of T.
func properties[T any](from map[string]any) (to T) {
	if err := mapstructure.WeakDecode(from, &to); err != nil {
		panic(err)
	}
	return to
}

func (q *request) stackTags() map[string]string {
	return map[string]string{
		"aws:cloudformation:stack-name": stackName(q.StackID), "aws:cloudformation:stack-id": q.StackID,
		"aws:cloudformation:logical-id": q.LogicalResourceID,
	}
}

func (q *request) tags() map[string]string {
	tags := q.stackTags()
	addTags(tags, properties[struct{ Tags []types.Tag }](q.ResourceProperties).Tags)
	return tags
}

// placing holds the properties that an EC2 resource cannot change in place.
type placing struct {
	SubnetID, AvailabilityZone, ImageID, InstanceType, IamInstanceProfile, PlacementGroupName string
}

// replaceable provisions an EC2 resource: a change to its placing makes a new one.
func replaceable(create func(context.Context, *request, placing) string) provisioner {
	return func(ctx context.Context, q *request) string {
		id, now := q.PhysicalResourceID, properties[placing](q.ResourceProperties)
		switch {
		case q.RequestType == cfn.RequestDelete && q.model.State(id) != "":
			q.model.Terminate(id)
			waitUntil(ctx, func() bool { return q.model.State(id) != types.InstanceStateNameShuttingDown })
			return id
		case q.RequestType == cfn.RequestDelete:
			q.model.Remove(id)
			return id
		case q.RequestType == cfn.RequestCreate || now != properties[placing](q.OldResourceProperties):
			id = create(ctx, q, now)
		}
		for key, value := range q.tags() {
			must(id, q.model.Tag(id, key, value))
		}
		q.data["Id"], q.data["InstanceId"], q.data["VolumeId"] = id, id, id
		if instance, ok := q.model.Instance(id); ok {
			q.data["PrivateIp"], q.data["AvailabilityZone"] = instance.PrivateIpAddress, instance.Placement.AvailabilityZone
		}
		return id
	}
}

func waitUntil(ctx context.Context, done func() bool) {
	for !done() && ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond)
	}
}

func createInstance(ctx context.Context, q *request, p placing) string {
	if p.SubnetID == "" {
		p.SubnetID = q.defaultSubnet(ctx, p.AvailabilityZone)
	}
	return q.model.Launch(1, account.InstanceSpec{
		Subnets: []string{p.SubnetID}, Type: p.InstanceType, Profile: p.IamInstanceProfile, PlacementGroup: p.PlacementGroupName, Tags: q.tags(),
	})[0]
}

func createVolume(_ context.Context, q *request, p placing) string {
	return q.model.AddVolume(p.AvailabilityZone, nil)
}

func createInterface(_ context.Context, q *request, p placing) string {
	return q.model.AddInterface(p.SubnetID, nil)
}

// provisionAddress has the public address for a physical id, as on AWS.
func provisionAddress(ctx context.Context, q *request) string {
	if q.RequestType == cfn.RequestCreate {
		q.PhysicalResourceID = *compute{q.region}.address(ctx, q.model.AddAddress(q.tags())).PublicIp
	}
	for _, address := range must(q.model.Direct().EC2.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{})).Addresses {
		if *address.PublicIp != q.PhysicalResourceID {
			continue
		}
		q.data["AllocationId"], q.data["PublicIp"] = address.AllocationId, address.PublicIp
		if q.RequestType == cfn.RequestDelete {
			q.model.Remove(*address.AllocationId)
		}
	}
	return q.PhysicalResourceID
}

func provisionHook(ctx context.Context, q *request) string {
	in := properties[autoscaling.PutLifecycleHookInput](q.ResourceProperties)
	in.LifecycleHookName = cmp.Or(in.LifecycleHookName, &q.LogicalResourceID)
	if q.RequestType == cfn.RequestDelete { // its group may be gone already
		_, _ = q.groups.DeleteLifecycleHook(ctx, &autoscaling.DeleteLifecycleHookInput{AutoScalingGroupName: in.AutoScalingGroupName, LifecycleHookName: in.LifecycleHookName})
	} else {
		must(q.groups.PutLifecycleHook(ctx, &in))
	}
	return *in.LifecycleHookName
}
