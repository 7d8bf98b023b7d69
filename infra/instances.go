package infra

import (
	"cmp"

	ec2 "github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawsec2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/belay-aws/belay/internal/spec"
)

// AttachmentProps are the properties of Custom::BelayAttachment.
type AttachmentProps struct {
	Options
	Instance ec2.IInstanceRef
	// Set one of these three.
	Volume           ec2.IVolumeRef
	NetworkInterface ec2.INetworkInterfaceRef
	Address          ec2.IEIPRef

	// Device is for a volume. Default: /dev/sdf.
	Device string
	// DeviceIndex is for an interface. Default: 1.
	DeviceIndex *float64
	OnConflict  OnConflict
	// AllowStop lets Belay stop a running holder to take its volume or interface.
	AllowStop bool
}

// NewAttachment gives an instance a volume, an interface or an address, and
// hands it over when the instance is replaced. An address waits for the
// stack's gateways to be attached.
func NewAttachment(scope constructs.Construct, id string, props *AttachmentProps) *Resource {
	props = cmp.Or(props, &AttachmentProps{})
	r := &Resource{}
	r.define(scope, id, spec.TypeAttachment, props.Options, properties{
		"Instance": idOf(props.Instance),
		"Volume":   pick(props.Volume), "NetworkInterface": pick(props.NetworkInterface), "Address": pick(props.Address),
		"Device": props.Device, "DeviceIndex": props.DeviceIndex, "OnConflict": props.OnConflict, "AllowStop": props.AllowStop,
	})
	if props.Address != nil {
		r.afterGateways()
	}
	return r
}

// AntiAffinityProps are the properties of Custom::BelayAntiAffinity.
type AntiAffinityProps struct {
	Options
	Instances []ec2.IInstanceRef
	// PlacementGroup is a spread group. Default: one that Belay creates.
	PlacementGroup ec2.IPlacementGroupRef
	// AllowStop lets Belay move running instances, one at a time.
	AllowStop bool
}

// NewAntiAffinity keeps instances on separate hardware.
func NewAntiAffinity(scope constructs.Construct, id string, props *AntiAffinityProps) *Resource {
	props = cmp.Or(props, &AntiAffinityProps{})
	r := &Resource{}
	r.define(scope, id, spec.TypeAntiAffinity, props.Options, properties{
		"Instances": idsOf(props.Instances), "PlacementGroup": idOf(props.PlacementGroup), "AllowStop": props.AllowStop,
	})
	return r
}
