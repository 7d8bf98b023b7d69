package cloud

import (
	"slices"
	"strings"
)

// This file decides which of AWS's refusals pass by themselves. Such a call is made
// again until its request's deadline.

// refusal is an error code and, where one code has many meanings, a part of the message.
type refusal struct{ code, text string }

// busy are the refusals of a resource that is in the middle of something else.
var busy = []refusal{
	{code: "InstanceRefreshInProgress"},
	{code: "ScalingActivityInProgress"},
	{"ValidationError", "Load Balancers/Target Groups at once"},
}

// unready are the refusals of a write that has come before AWS has caught up with
// an earlier one. Belay reads each of these resources before it writes, so one
// that is really missing, or really in the way, is found out by the next read.
var unready = []refusal{
	{code: "InvalidInstanceID.NotFound"},
	{code: "InvalidVolume.NotFound"},
	{code: "InvalidNetworkInterfaceID.NotFound"},
	{code: "InvalidAllocationID.NotFound"},
	{code: "InvalidRouteTableID.NotFound"},
	{code: "InvalidSubnetID.NotFound"},
	{code: "IncorrectInstanceState"},
	{code: "InvalidInstanceState"},
	{code: "IncorrectState"},
	{code: "VolumeInUse"},
	{code: "InvalidNetworkInterface.InUse"},
	{code: "InvalidAttachment.NotFound"},
	{code: "InvalidAttachmentID.NotFound"},
	{code: "Resource.AlreadyAssociated"},
	{code: "DuplicateListener"},
	{"InvalidConfigurationRequest", "multiple subnets in the same"},
}

func isAmong(err error, refusals []refusal) bool {
	return slices.ContainsFunc(refusals, func(r refusal) bool { return Code(err) == r.code && strings.Contains(Cause(err), r.text) })
}

// Passing reports whether AWS refused a call for a reason that passes by itself.
func Passing(err error) bool { return isAmong(err, busy) || isAmong(err, unready) }

// NotFound reports whether EC2 said that something does not exist. That is final
// for a resource which Belay remembers, and has not just read.
func NotFound(err error) bool { return strings.HasSuffix(Code(err), ".NotFound") }
