package customresource

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/link"
)

// distinct refuses two spellings of one thing, which only show once both are resolved.
func distinct(property string, resolved []string) error {
	positions := make(map[string]int, len(resolved))
	for i, id := range resolved {
		if first, twice := positions[id]; twice {
			return link.Fail("%s[%d] and %[1]s[%[3]d] are both %s: remove one", property, first, i, id)
		}
		positions[id] = i
	}
	return nil
}

func subnetIDs(subnets []types.Subnet) (ids []string) {
	for _, s := range subnets {
		ids = append(ids, aws.ToString(s.SubnetId))
	}
	return ids
}
