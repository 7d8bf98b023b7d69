package soak

import (
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/belay-aws/belay/internal/sim/account"
)

// furnish builds a link that has long been there.
func (s *stage) furnish(step Step) {
	if b := s.balancers[step.Parent]; step.Op == Register {
		b.region.AddMembers(b.id, b.servers[step.Server])
	} else {
		s.meddle(step)
	}
}

// server picks a step's server. At home, later instances take the higher numbers.
func (s *stage) server(step Step) string {
	b := s.balancers[step.Parent]
	if newest := len(s.instances) + step.Server - servers; b.region == s.w.Home && newest >= servers {
		return s.instances[newest]
	}
	return b.servers[step.Server]
}

// meddle does what a stranger or AWS does. What AWS refuses does not happen.
func (s *stage) meddle(step Step) {
	b, server, home := s.balancers[step.Parent], s.server(step), s.w.Home
	switch step.Op {
	case Register:
		_ = b.region.Register(b.id, server)
	case Deregister:
		b.region.Deregister(b.id, server)
	case Recreate:
		s.addClassic(b)
	case Sicken, Cure:
		b.region.SetFailing(server, step.Op == Sicken)
	case Terminate:
		b.region.Terminate(server)
	case Stop:
		_ = b.region.Stop(server)
	case Start:
		for _, id := range s.instances {
			_ = home.Start(id)
		}
	case Launch:
		s.enlist(home.Launch(1+step.Server/3, s.spec(step.Server%2)), step.Server%2)
	case Retag:
		_ = b.region.Tag(server, "fleet", fleetTags[time.Now().Unix()%2].value)
	case ScaleOut:
		s.enlist(home.ScaleOut(groupName, 1+step.Server/3), 0, groupFleet)
	case ScaleIn:
		if members := home.GroupMembers(groupName); len(members) > 0 {
			home.ScaleIn(groupName, members[step.Server%len(members)])
		}
	case Reroute:
		_ = home.SetRoute(s.table, s.route(step.Parent).Member, s.gateways[step.Server%gateways])
	case Unroute:
		_ = home.SetRoute(s.table, s.route(step.Parent).Member, "")
	case Associate:
		home.Associate(s.subnet.Parent, []string{s.otherTable, s.otherTable, s.table, ""}[step.Server])
	case Interrupt:
		if _, again := s.warnings[server]; !again {
			s.warnings[server] = time.Now()
			b.region.Interrupt(server)
		}
	case Occupy:
		s.occupy(s.movables[step.Parent%len(s.movables)], s.instances[step.Server%(servers-1)])
	}
}

func (s *stage) occupy(movable account.Link, server string) {
	ctx, client := s.w.T.Context(), s.w.Home.Direct().EC2
	switch id := &movable.Parent; movable.Kind {
	case account.KindVolume:
		_, _ = client.AttachVolume(ctx, &ec2.AttachVolumeInput{VolumeId: id, InstanceId: &server, Device: new("/dev/sdf")})
	case account.KindInterface:
		_, _ = client.AttachNetworkInterface(ctx, &ec2.AttachNetworkInterfaceInput{NetworkInterfaceId: id, InstanceId: &server, DeviceIndex: new(int32(1))})
	default:
		_, _ = client.AssociateAddress(ctx, &ec2.AssociateAddressInput{AllocationId: id, InstanceId: &server})
	}
}
