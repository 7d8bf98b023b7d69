package spec

import (
	"cmp"

	"github.com/belay-aws/belay/internal/link"
)

// Attachment is Custom::BelayAttachment. One of Volume, NetworkInterface and
// Address is set.
type Attachment struct {
	Common
	Instance         string `is:"instance"`
	Volume           string `json:",omitempty" is:"volume"`
	NetworkInterface string `json:",omitempty" is:"interface"`
	Address          string `json:",omitempty" is:"address"`
	Device           string `json:",omitempty" is:"device"`
	DeviceIndex      int    `json:",omitempty" min:"0" max:"63"`
	OnConflict       string `oneof:"fail warn replace" default:"fail"`
	AllowStop        bool   `json:",omitempty"`
}

// Needs returns the hand-over capability, unless the resource only verifies.
func (a *Attachment) Needs() []link.Capability { return needs(a.Mode, link.Handover) }

func (a *Attachment) finish(p *parser) {
	p.require(at("Instance"), useRef)
	kind := p.oneOf(nil, "Volume", "NetworkInterface", "Address")
	p.only(nil, kind, attachOptions, "Device", "DeviceIndex")
	p.plug(nil, kind, a.Mode, &a.Device, &a.DeviceIndex)
}

// plug settles where on an instance a volume or an interface goes. Verifying
// has no default: any place will do.
func (p *parser) plug(path Path, kind, mode string, device *string, index *int) {
	switch {
	case mode == ModeVerify:
	case kind == "Volume":
		*device = cmp.Or(*device, "/dev/sdf")
	case kind == "NetworkInterface":
		if *index == 0 && p.surely(path.key("DeviceIndex")) {
			p.fail(path.key("DeviceIndex"), "0 is the instance's primary interface, which cannot be replaced: use 1 or more")
		}
		*index = cmp.Or(*index, 1)
	}
}

// AntiAffinity is Custom::BelayAntiAffinity.
type AntiAffinity struct {
	Common
	Instances      []string `is:"instance" limit:"100" blank:"refuse"`
	PlacementGroup string   `json:",omitempty" is:"placement"`
	AllowStop      bool     `json:",omitempty"`
}

// Needs returns the placement capability, unless the resource only verifies.
func (a *AntiAffinity) Needs() []link.Capability { return needs(a.Mode, link.Placement) }

func (a *AntiAffinity) finish(p *parser) {
	if !p.has(at("OnDelete")) {
		a.OnDelete = DeleteKeep
	}
	if len(a.Instances) < 2 && p.seen[at("Instances").index(0).String()] != possible {
		p.fail(at("Instances"), "has %d, but keeping instances apart takes at least two: list them, and %s", len(a.Instances), useRef)
	}
	unique(p, at("Instances"), a.Instances, bareID)
}
