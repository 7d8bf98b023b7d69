package soak

import (
	"slices"
	"strings"
	"time"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

const inService = "InService"

// groupOn returns the link by which the Auto Scaling group would have a member's load balancer.
func groupOn(member account.Link) account.Link {
	return account.Link{Region: member.Region, Kind: account.KindGroup, Parent: member.Parent, Member: groupName}
}

// byDetachingGroup reports whether the group deregistered a member because Belay detached it.
func byDetachingGroup(c account.Change) bool {
	return isMember(c.Link) && c.Old == registered && c.Actor == account.AutoScaling && strings.HasPrefix(c.Action, "DetachLoadBalancer")
}

func (r *record) groupMembers() []string {
	return slices.DeleteFunc(slices.Clone(r.instances), func(server string) bool { return !slices.Contains(r.born[server], groupFleet) })
}

// groupHas reports whether the group had a member in service on its own load balancer throughout a span.
func (r *record) groupHas(member account.Link, from, to time.Time) bool {
	return r.always(from, to, func(at time.Time) bool {
		return r.last(groupOn(member), at).New == "attached" && r.lifecycle(serverOf(member), at) == inService
	})
}

// leftToGroup reports whether a member may have been the group's to remove at some time in a span.
func (r *record) leftToGroup(member account.Link, from, to time.Time) bool {
	return isMember(member) && slices.Contains(r.born[serverOf(member)], groupFleet) &&
		r.ever(from, to, func(at time.Time) bool { return r.last(groupOn(member), at).New != "" })
}

// groupServes reports whether the group had a healthy instance on a request's load
// balancer, and so was each that it had when the request began, even one still starting.
func (r *record) groupServes(a *ask, at time.Time) bool {
	serves := false
	for _, server := range r.groupMembers() {
		w := r.ruleWant(a, server)
		stayed := r.always(a.Sent.Add(-r.blind), latest(at, a.Sent).Add(r.blind), func(at time.Time) bool {
			return r.lifecycle(server, at) != "" && r.lifecycle(server, at) != "Detached" && !r.withdrawn(server, at)
		})
		healthy := r.healthy(w.Link, at)
		if stayed && !healthy {
			return false
		}
		serves = serves || healthy
	}
	return serves
}

// groupTroubled reports whether the group was empty, or had an instance that was
// starting, sick, down or meddled with, while a request waited for it.
func (r *record) groupTroubled(a *ask) bool {
	from, to := a.Sent.Add(-r.blind), a.answered
	members := r.groupMembers()
	empty := r.ever(from, to, func(at time.Time) bool {
		return !slices.ContainsFunc(members, func(server string) bool { return r.lifecycle(server, at) == inService })
	})
	return empty || slices.ContainsFunc(members, func(server string) bool {
		w := r.ruleWant(a, server)
		return r.ever(from, to, func(at time.Time) bool {
			lifecycle, last := r.lifecycle(server, at), r.last(w.Link, at)
			removed := last.Actor == account.Stranger && last.New != registered
			return isStarting(lifecycle) || lifecycle == inService && (r.departed(w, at) || r.sick(w, at) || removed)
		})
	})
}

// groupShared reports whether other claims named the group's instances on its load balancer in a span.
func (r *record) groupShared(group account.Link, from, to time.Time) bool {
	return slices.ContainsFunc(r.groupMembers(), func(server string) bool {
		return len(r.claimants(r.balancerAt(group).want(server, false).Link, registered, from, to)) > 0
	})
}

// scalingFailed reports whether a read of Auto Scaling had failed just before a write.
func (r *record) scalingFailed(write time.Time) bool {
	from := write.Add(-r.staleness(write))
	return slices.ContainsFunc(r.w.Calls(), func(call sim.Made) bool {
		return call.Service == "autoscaling" && !call.Write && call.Err != nil && call.Done.After(from) && call.Done.Before(write)
	})
}
