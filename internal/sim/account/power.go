package account

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
)

// Stop stops instances as a stranger would.
func (r *Region) Stop(ids ...string) error {
	_, err := r.Direct().EC2.StopInstances(context.Background(), &ec2.StopInstancesInput{InstanceIds: ids})
	return err
}

// Start starts instances as a stranger would.
func (r *Region) Start(ids ...string) error {
	_, err := r.Direct().EC2.StartInstances(context.Background(), &ec2.StartInstancesInput{InstanceIds: ids})
	return err
}

// FailStarts makes the next n starts of an instance find no capacity. With
// inGroup, only starts inside a placement group fail and count.
func (r *Region) FailStarts(id string, n int, inGroup bool) {
	defer r.a.lock(cause{})()
	r.machines[id].noCapacity, r.machines[id].onlyInGroup = n, inGroup
}

func (r *Region) stop(id string) { r.passThrough(id, stopping, stopped, r.a.opts.Timing.Stop) }

// power moves those of the instances that are in the state from, if vet passes them all.
func (r *Region) power(ids []string, from types.InstanceStateName, vet func(*types.Instance) error, move func(string)) ([]types.InstanceStateChange, error) {
	for _, id := range ids {
		instance, err := r.instances.need(&id)
		if err == nil {
			err = vet(instance)
		}
		if err != nil {
			return nil, err
		}
	}
	return mapped(ids, func(id string) types.InstanceStateChange {
		was := r.instances.get(id).State
		if was.Name == from {
			move(id)
		}
		return types.InstanceStateChange{InstanceId: &id, PreviousState: was, CurrentState: r.instances.get(id).State}
	}), nil
}

func (c ec2Client) StopInstances(ctx context.Context, in *ec2.StopInstancesInput, _ ...func(*ec2.Options)) (*ec2.StopInstancesOutput, error) {
	return serve(ctx, c.client, "StopInstances", in, func() (*ec2.StopInstancesOutput, error) {
		c.noteForce(in.Force)
		changes, err := c.power(in.InstanceIds, running, vetStop, c.stop)
		return &ec2.StopInstancesOutput{StoppingInstances: changes}, err
	})
}

func vetStop(i *types.Instance) error {
	switch state := stateOf(i); {
	case i.InstanceLifecycle == types.InstanceLifecycleTypeSpot:
		return refuse("UnsupportedOperation", "You can't stop the Spot Instance '%s' because it is associated with a one-time Spot Instance request.", *i.InstanceId)
	case i.RootDeviceType == types.DeviceTypeInstanceStore:
		return refuse("UnsupportedOperation", "The instance '%s' does not have an 'ebs' root device type and cannot be stopped.", *i.InstanceId)
	case state != running && state != stopping && state != stopped:
		return wrongState(*i.InstanceId, state)
	}
	return nil
}

func (c ec2Client) StartInstances(ctx context.Context, in *ec2.StartInstancesInput, _ ...func(*ec2.Options)) (*ec2.StartInstancesOutput, error) {
	return serve(ctx, c.client, "StartInstances", in, func() (*ec2.StartInstancesOutput, error) {
		starting := map[string]bool{}
		changes, err := c.power(in.InstanceIds, stopped, func(i *types.Instance) error { return c.vetStart(i, starting) }, c.boot)
		return &ec2.StartInstancesOutput{StartingInstances: changes}, err
	})
}

func (r *Region) vetStart(i *types.Instance, starting map[string]bool) error {
	id, state := *i.InstanceId, stateOf(i)
	if state != stopped {
		return pick(state == pending || state == running, nil, wrongState(id, state))
	}
	starting[id] = true
	m := r.machines[id]
	short := m.noCapacity > 0 && (!m.onlyInGroup || placementOf(i) != "")
	if short {
		m.noCapacity--
	}
	if short || r.crowded(i, starting) {
		return &smithy.GenericAPIError{Code: "InsufficientInstanceCapacity", Message: "Insufficient capacity.", Fault: smithy.FaultServer}
	}
	return nil
}
