//go:build moto

// Package moto_test runs the Classic and route scenarios against moto, whose
// reading of AWS owes nothing to this project's model. The provider runs as in
// the model tier, but its EC2 and Classic clients are the SDK's own.
package moto_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/local"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var endpoint string

func TestMain(m *testing.M) {
	if err := withMoto(func() { m.Run() }); err != nil {
		fmt.Fprintln(os.Stderr, "moto did not start; run make test-moto:", err)
		os.Exit(1)
	}
}

func withMoto(run func()) error {
	address, err := local.FreeAddress()
	if err != nil {
		return err
	}
	endpoint = "http://" + address.String()
	server := exec.Command(os.Getenv("MOTO"), "--host", "127.0.0.1", "--port", strconv.Itoa(address.Port))
	server.Env = (&local.Stack{Endpoint: endpoint}).Environ("MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	if err := server.Start(); err != nil {
		return err
	}
	defer func() { _ = errors.Join(server.Process.Kill(), server.Wait()) }()
	listening := func() bool { c, err := net.Dial("tcp", address.String()); return err == nil && c.Close() == nil }
	if err := local.Until(context.Background(), time.Minute, listening); err != nil {
		return err
	}
	run()
	return nil
}

// wire carries calls to moto, and counts the writes. Virtual time stands still
// while a connection is open, so none is kept.
type wire struct{ writes atomic.Int32 }

func (w *wire) Do(r *http.Request) (*http.Response, error) {
	if !strings.HasPrefix(awsmiddleware.GetOperationName(r.Context()), "Describe") {
		w.writes.Add(1)
	}
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
}

// dated moves load balancers' creation times from moto's clock to the virtual
// one: each was made when it was first read.
type dated struct {
	cloud.ELB
	virtual sync.Map
}

func (d *dated) DescribeLoadBalancers(ctx context.Context, in *elb.DescribeLoadBalancersInput, options ...func(*elb.Options)) (*elb.DescribeLoadBalancersOutput, error) {
	out, err := d.ELB.DescribeLoadBalancers(ctx, in, options...)
	if err != nil {
		return nil, err
	}
	for _, balancer := range out.LoadBalancerDescriptions {
		created, _ := d.virtual.LoadOrStore(balancer.CreatedTime.UnixNano(), time.Now())
		*balancer.CreatedTime = created.(time.Time)
	}
	return out, nil
}

// A scene is the provider, and a new VPC on moto with a subnet in each of two zones.
type scene struct {
	*sim.World
	ctx context.Context
	// ec2 and elb are someone else's clients.
	ec2     *ec2.Client
	elb     *elb.Client
	belay   wire
	vpc     string
	subnets []string
}

func onMoto(t *testing.T, scenario func(*scene)) {
	sim.Run(t, sim.Options{Config: sim.Config{Capabilities: sim.AllCapabilities}}, func(w *sim.World) {
		s := &scene{World: w, ctx: w.T.Context()}
		config := func(through *wire) aws.Config {
			cfg := local.Config(endpoint)
			cfg.HTTPClient = through
			return cfg
		}
		provider := cloud.New(config(&s.belay))
		classic := &dated{ELB: provider.ELB(w.Region)}
		w.Clients.EC2, w.Clients.ELB = provider.EC2, func(string) cloud.ELB { return classic }
		s.ec2, s.elb = ec2.NewFromConfig(config(new(wire))), elb.NewFromConfig(config(new(wire)))
		s.vpc = *must(s.ec2.CreateVpc(s.ctx, &ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16")})).Vpc.VpcId
		s.subnets = []string{s.subnet("a", 0), s.subnet("b", 1)}
		scenario(s)
	})
}

// must is for the calls that set a scene or look at it.
func must[T any](out T, err error) T {
	if err != nil {
		panic(err)
	}
	return out
}

func named(kind types.ResourceType, name string) []types.TagSpecification {
	return []types.TagSpecification{{ResourceType: kind, Tags: []types.Tag{{Key: new("Name"), Value: &name}}}}
}

// subnet makes one that is named after its zone and number, such as b1.
func (s *scene) subnet(zone string, number int) string {
	return *must(s.ec2.CreateSubnet(s.ctx, &ec2.CreateSubnetInput{
		VpcId: &s.vpc, CidrBlock: new(fmt.Sprintf("10.0.%d.0/24", number)), AvailabilityZone: new(s.Region + zone),
		TagSpecifications: named(types.ResourceTypeSubnet, fmt.Sprint(zone, number)),
	})).Subnet.SubnetId
}

func (s *scene) server(name string) string {
	return *must(s.ec2.RunInstances(s.ctx, &ec2.RunInstancesInput{
		ImageId: new("ami-12345678"), MinCount: aws.Int32(1), MaxCount: aws.Int32(1), SubnetId: &s.subnets[0],
		TagSpecifications: named(types.ResourceTypeInstance, name),
	})).Instances[0].InstanceId
}

func with(props, more sim.Props) sim.Props {
	maps.Copy(props, more)
	return props
}

// ends checks an operation's status, and texts in its reason or else its warnings.
func (s *scene) ends(r sim.Result, status string, texts ...string) {
	s.T.Helper()
	said := r.Reason + r.Reply().Attr("Warnings")
	if r.Status != status || len(texts) == 0 && said != "" {
		s.T.Fatalf("want %s, got %s: %s", status, r.Status, said)
	}
	for _, text := range texts {
		if !strings.Contains(said, text) {
			s.T.Fatalf("want %q in %q", text, said)
		}
	}
}

// same compares, with lists of strings in any order.
func (s *scene) same(what string, got, want any) {
	s.T.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		s.T.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (s *scene) writesNothing(during func()) {
	s.T.Helper()
	before := s.belay.writes.Load()
	during()
	s.same("writes", s.belay.writes.Load(), before)
}

// The statuses that operations end in.
const (
	created    = "CREATE_COMPLETE"
	refused    = "ROLLBACK_COMPLETE"
	updated    = "UPDATE_COMPLETE"
	rolledBack = "UPDATE_ROLLBACK_COMPLETE"
	deleted    = "DELETE_COMPLETE"
)
