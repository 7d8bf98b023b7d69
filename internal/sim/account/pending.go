package account

import "github.com/aws/aws-sdk-go-v2/service/ec2/types"

// GroupEvent says that a member of an Auto Scaling group entered a lifecycle state.
type GroupEvent struct{ Region, Group, Instance, State string }

type group struct{}
type groupMember struct{}

func (*groupMember) notice(types.InstanceStateName) {}
func (r *Region) reviewRoutes()                     {}
func (r *Region) addMainTable(*types.Vpc) string    { return r.newID("rtb") }
func localRanges(v *types.Vpc) []string             { return one(v.CidrBlock) }
func (r *Region) newAttachment(string, int32, types.AttachmentStatus) *types.NetworkInterfaceAttachment {
	return nil
}
func (r *Region) storeInterface(*types.NetworkInterface)                         {}
func (r *Region) freeInterface(string, bool)                                     {}
func (r *Region) moveVolume(string, string, string, types.VolumeAttachmentState) {}
