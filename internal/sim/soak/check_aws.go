package soak

import (
	"time"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

// trails reports whether a Network Load Balancer was still sending connections to a member that Belay had removed.
func (r *record) trails(member account.Link, at time.Time) bool {
	return isMember(member) && byBelay(r.last(member, at)) &&
		r.w.Account.Region(member.Region).GetsConnections(r.idAt(member.Parent, at), member.Member, at)
}

// checkSuperseded wants the Delete of a superseded Create to be answered like any other.
func (c *checker) checkSuperseded(request *sim.Request) {
	c.Tally["Deletes of superseded Creates"]++
	if len(request.Replies()) == 0 && !c.ledgerDown(request.Deadline) {
		c.flag(2, request.Deadline, "the Delete of a superseded Create of %s was not answered", request.LogicalResourceID)
	}
}
