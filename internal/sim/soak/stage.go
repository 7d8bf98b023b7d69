package soak

import (
	"sync"
	"time"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

const (
	awayRegion = "eu-west-1"
	// classicName is the same in both Regions, so a call to the wrong one does harm.
	classicName = "web"
	registered  = "registered"
	draining    = "draining"

	groupFleet    = 2
	groupName     = "asg"
	launchHook    = "up"
	terminateHook = "down"
	strangersHook = "theirs"
	hookTimeout   = 5 * time.Minute
)

// fleetTags are what each fleet's instances have. The group's are in the first fleet too.
var fleetTags = [fleets]struct{ key, value string }{{"fleet", "a"}, {"fleet", "b"}, {"aws:autoscaling:groupName", groupName}}

// stage is the account's resources, by the numbers that a history gives them.
type stage struct {
	w       *sim.World
	setting Setting
	built   time.Time
	// balancers are a Classic one and a target group at home, and the same away.
	balancers []balancer
	// table is the one that resources name, and otherTable a stranger's.
	table, otherTable string
	subnet            account.Link
	gateways          []string
	// movables are a volume, an interface and an address.
	movables []account.Link
	// instances are all those at home, oldest first, and born is the fleets that each began in.
	instances []string
	born      map[string][]int
	// interfaces gives the instance of each primary interface.
	interfaces map[string]string
	// warnings are when instances had a Spot warning.
	warnings map[string]time.Time

	mu sync.Mutex
	// scripts are the resources that have been deployed, by their properties.
	scripts map[string]Resource
}

type balancer struct {
	region  *account.Region
	vpc     account.VPC
	kind    account.Kind
	id      string
	servers []string
}

func newStage(w *sim.World, setting Setting) *stage {
	s := &stage{
		w: w, setting: setting, built: time.Now(), scripts: map[string]Resource{}, born: map[string][]int{},
		interfaces: map[string]string{}, warnings: map[string]time.Time{},
	}
	home, away, subnet := w.Home, w.Account.Region(awayRegion), w.VPC.Subnets[0]
	for _, fleet := range []int{0, 0, 1, -1} {
		s.enlist(home.AddInstances(1, s.spec(fleet)), fleet)
	}
	s.addBalancers(balancer{region: home, vpc: w.VPC, servers: s.instances[:servers:servers]})
	vpc := away.AddVPC(account.VPCSpec{})
	s.addBalancers(balancer{region: away, vpc: vpc, servers: away.AddInstances(servers, account.InstanceSpec{Subnets: vpc.Subnets})})

	s.table, s.otherTable = home.AddRouteTable(w.VPC.ID, "private"), home.AddRouteTable(w.VPC.ID, "other")
	s.subnet = account.Link{Region: w.Region, Kind: account.KindSubnet, Parent: w.VPC.Subnets[1]}
	s.gateways = []string{w.VPC.Gateway, home.AddNATGateway(subnet, "nat"), home.AddGateway("tgw", "transit")}
	s.movables = []account.Link{
		{Region: w.Region, Kind: account.KindVolume, Parent: home.AddVolume(w.VPC.Zones[0], nil)},
		{Region: w.Region, Kind: account.KindInterface, Parent: home.AddInterface(subnet, nil)},
		{Region: w.Region, Kind: account.KindAddress, Parent: home.AddAddress(nil)},
	}
	member := s.spec(0)
	member.Tags["aws:cloudformation:stack-id"], member.Tags["aws:cloudformation:logical-id"] = "fleet-stack", "Group"
	home.AddGroup(account.GroupSpec{Name: groupName, Instance: member, Hooks: []account.Hook{
		{Name: launchHook, Timeout: hookTimeout, Continue: true},
		{Name: terminateHook, Timeout: hookTimeout, Continue: true, Terminate: true},
		{Name: strangersHook, Timeout: time.Minute, Continue: true},
	}})
	return s
}

func (s *stage) spec(fleet int) account.InstanceSpec {
	spec := account.InstanceSpec{Subnets: s.w.VPC.Subnets[:1], Tags: map[string]string{}}
	if fleet >= 0 {
		spec.Tags[fleetTags[fleet].key] = fleetTags[fleet].value
	}
	return spec
}

func (s *stage) enlist(ids []string, fleets ...int) {
	for _, id := range ids {
		s.instances, s.born[id] = append(s.instances, id), fleets
		instance, _ := s.w.Home.Instance(id)
		s.interfaces[*instance.NetworkInterfaces[0].NetworkInterfaceId] = id
	}
}

func (s *stage) addBalancers(b balancer) {
	classic, group := b, b
	classic.kind, classic.id = account.KindClassic, s.addClassic(b)
	group.kind, group.id = account.KindTarget, b.region.AddTargetGroup(account.TargetGroupSpec{Name: "api", VPC: b.vpc.ID, Drain: seconds(s.setting.Drain)})
	s.balancers = append(s.balancers, classic, group)
}

func (s *stage) addClassic(b balancer) string {
	return b.region.AddClassic(account.ClassicSpec{Name: classicName, Subnets: b.vpc.Subnets, Drain: seconds(s.setting.Drain)})
}

// want is a server's place on the balancer, as the journal names it.
func (b balancer) want(server string, otherPort bool) want {
	link := account.Link{Region: b.region.Name(), Kind: b.kind, Parent: b.id, Member: server}
	switch {
	case b.kind == account.KindTarget && otherPort:
		link.Member += ":8080"
	case b.kind == account.KindTarget:
		link.Member += ":80"
	}
	return want{Link: link, value: registered, server: server}
}

func (s *stage) route(destination int) account.Link {
	return account.Link{Region: s.w.Region, Kind: account.KindRoute, Parent: s.table, Member: []string{"0.0.0.0/0", "172.16.0.0/16"}[destination%destinations]}
}
