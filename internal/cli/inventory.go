package cli

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/spf13/cobra"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/kind/classic"
	"github.com/belay-aws/belay/internal/kind/targetgroup"
	"github.com/belay-aws/belay/internal/link"
)

func (c *command) inventory() *cobra.Command {
	var everywhere bool
	cmd := &cobra.Command{
		Use: "inventory", Short: "List load balancers, target groups and their members; needs no provider",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.online(func(ctx context.Context, s *session, _ []string) error {
			r, err := s.inventory(ctx, everywhere)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if err := c.show(r); err != nil || slices.ContainsFunc(r.Regions, func(r *regionView) bool { return !r.Refused }) {
				return err
			}
			return &exit{exitUnable, "no Region could be read"}
		}),
	}
	cmd.Flags().BoolVar(&everywhere, "all-regions", false, "read every Region that the account has enabled")
	return cmd
}

type inventoryReport struct{ Regions []*regionView }

type regionView struct {
	Region string
	// Refused means that nothing could be listed there. Errors are what could not be read.
	Refused   bool            `json:",omitempty"`
	Errors    []string        `json:",omitempty"`
	Balancers []*balancerView `json:",omitempty"`
}

// balancerView's Type is classic, application, network, gateway or targetgroup.
type balancerView struct {
	Type, Name, ID string
	Vpc, DNSName   string       `json:",omitempty"`
	Behind         []string     `json:",omitempty"`
	Error          string       `json:",omitempty"`
	Members        []memberView `json:",omitempty"`

	parent link.Parent
	// listed are a Classic load balancer's instances, some of which its health leaves out.
	listed []string
}

type memberView struct {
	Member, State string
	Name, Reason  string `json:",omitempty"`
}

func (s *session) inventory(ctx context.Context, everywhere bool) (r inventoryReport, err error) {
	names := []string{s.Region}
	if everywhere {
		out, err := s.Clients.EC2(s.Region).DescribeRegions(ctx, &ec2.DescribeRegionsInput{})
		if err != nil {
			return r, err
		}
		names = nil
		for _, region := range out.Regions {
			names = append(names, aws.ToString(region.RegionName))
		}
		slices.Sort(names)
	}
	var reading sync.WaitGroup // each Region has rate limits of its own, so all go at once
	for _, name := range names {
		region := &regionView{Region: name}
		r.Regions = append(r.Regions, region)
		reading.Go(func() { s.readRegion(ctx, region) })
	}
	reading.Wait()
	return r, nil
}

type lister func(ctx context.Context, region string) ([]*balancerView, error)

func (s *session) readRegion(ctx context.Context, r *regionView) {
	lists, failures := []lister{s.listClassic, s.listBalancers, s.listGroups}, make([]error, 3)
	found, _ := cloud.Gather([]int{0, 1, 2}, func(i int) (views []*balancerView, _ error) {
		views, failures[i] = patiently(ctx, func() ([]*balancerView, error) { return lists[i](ctx, r.Region) })
		slices.SortFunc(views, func(a, b *balancerView) int { return cmp.Compare(a.Name, b.Name) })
		return views, cloud.Each(views, func(b *balancerView) error { s.readMembers(ctx, b); return nil })
	})
	r.Balancers, r.Refused = slices.Concat(found...), !slices.Contains(failures, nil)
	for _, err := range append(failures, s.nameMembers(ctx, r)) {
		if err != nil && !slices.Contains(r.Errors, cloud.Cause(err)) {
			r.Errors = append(r.Errors, cloud.Cause(err))
		}
	}
}

func (s *session) listClassic(ctx context.Context, region string) ([]*balancerView, error) {
	pages := elb.NewDescribeLoadBalancersPaginator(s.Clients.ELB(region), &elb.DescribeLoadBalancersInput{})
	return cloud.All(ctx, pages, func(page *elb.DescribeLoadBalancersOutput) []*balancerView {
		return each(page.LoadBalancerDescriptions, func(b elbtypes.LoadBalancerDescription) *balancerView {
			name := aws.ToString(b.LoadBalancerName)
			return &balancerView{
				Type: classic.Name, Name: name, ID: name, Vpc: aws.ToString(b.VPCId), DNSName: aws.ToString(b.DNSName), parent: classic.Parent(region, b),
				listed: each(b.Instances, func(i elbtypes.Instance) string { return aws.ToString(i.InstanceId) }),
			}
		})
	})
}

func (s *session) listBalancers(ctx context.Context, region string) ([]*balancerView, error) {
	pages := elbv2.NewDescribeLoadBalancersPaginator(s.Clients.ELBv2(region), &elbv2.DescribeLoadBalancersInput{})
	return cloud.All(ctx, pages, func(page *elbv2.DescribeLoadBalancersOutput) []*balancerView {
		return each(page.LoadBalancers, func(b elbv2types.LoadBalancer) *balancerView {
			return &balancerView{
				Type: string(b.Type), Name: aws.ToString(b.LoadBalancerName), ID: aws.ToString(b.LoadBalancerArn),
				Vpc: aws.ToString(b.VpcId), DNSName: aws.ToString(b.DNSName),
			}
		})
	})
}

func (s *session) listGroups(ctx context.Context, region string) ([]*balancerView, error) {
	pages := elbv2.NewDescribeTargetGroupsPaginator(s.Clients.ELBv2(region), &elbv2.DescribeTargetGroupsInput{})
	return cloud.All(ctx, pages, func(page *elbv2.DescribeTargetGroupsOutput) []*balancerView {
		return each(page.TargetGroups, func(g elbv2types.TargetGroup) *balancerView {
			return &balancerView{
				Type: targetgroup.Name, Name: aws.ToString(g.TargetGroupName), ID: aws.ToString(g.TargetGroupArn),
				Vpc: aws.ToString(g.VpcId), Behind: g.LoadBalancerArns, parent: targetgroup.Parent(region, g),
			}
		})
	})
}

func each[T, R any](items []T, convert func(T) R) []R {
	var all []R
	for _, item := range items {
		all = append(all, convert(item))
	}
	return all
}

// readMembers reads health as the provider does.
func (s *session) readMembers(ctx context.Context, b *balancerView) {
	kind, ok := s.Engine.Kinds[b.parent.Kind]
	if !ok || b.Type == classic.Name && len(b.listed) == 0 {
		return
	}
	listed := each(b.listed, func(id string) link.Tracked { return link.Tracked{Link: link.Link{Slot: id}} })
	view, err := patiently(ctx, func() (link.View, error) { return kind.Observe(ctx, b.parent, listed) })
	if err != nil {
		b.Error = cloud.Cause(err)
	}
	slots := slices.Concat(slices.Collect(maps.Keys(view.Slots)), b.listed)
	for _, slot := range slices.Compact(slices.Sorted(slices.Values(slots))) {
		seen := view.Slots[slot]
		b.Members = append(b.Members, memberView{Member: slot, State: cmp.Or(string(seen.State), "unreported"), Reason: seen.Reason})
	}
}

// nameMembers adds Name tags, and marks the instances that no longer exist.
func (s *session) nameMembers(ctx context.Context, r *regionView) error {
	members := map[string][]*memberView{}
	for _, b := range r.Balancers {
		for i := range b.Members {
			if id, _ := targetgroup.Member(b.Members[i].Member); cloud.IsInstance(id) {
				members[id] = append(members[id], &b.Members[i])
			}
		}
	}
	batches := slices.Collect(slices.Chunk(slices.Sorted(maps.Keys(members)), cloud.MaxFilterValues))
	return cloud.Each(batches, func(ids []string) error {
		found, err := patiently(ctx, func() (map[string]ec2types.Instance, error) { return s.Clients.Instances(ctx, r.Region, ids) })
		if err != nil {
			return err
		}
		for _, id := range ids {
			for _, m := range members[id] {
				m.Name = cloud.Tag(found[id].Tags, "Name")
				if state := found[id].State; state == nil || state.Name == ec2types.InstanceStateNameTerminated {
					m.State, m.Reason = "stale", "the instance no longer exists"
				}
			}
		}
		return nil
	})
}

func (r inventoryReport) print(p *printer) {
	var empty []string
	for _, region := range r.Regions {
		switch {
		case region.Refused:
			p.heading("%s: refused", region.Region)
		case len(region.Balancers)+len(region.Errors) == 0:
			empty = append(empty, region.Region)
		default:
			p.heading("%s", region.Region)
		}
		for _, text := range region.Errors {
			p.styled(red, "  %s", text)
		}
		for _, b := range region.Balancers {
			b.print(p)
		}
	}
	if len(empty) > 0 {
		p.gap()
		p.line("No load balancers or target groups in %s", strings.Join(empty, ", "))
	}
}

func (b *balancerView) print(p *printer) {
	noun := b.Type + " load balancer"
	if b.Type == targetgroup.Name {
		noun = "target group"
	}
	behind := each(b.Behind, func(arn string) string { return path.Base(path.Dir(arn)) })
	p.line("  %s %s%s", noun, b.Name, prefixed(": ", sentence(
		b.Vpc, prefixed("behind ", strings.Join(behind, ", ")), tally(b.Members, func(m memberView) string { return m.State }), prefixed("not read: ", b.Error))))
	p.table("    ", nil, each(b.Members, func(m memberView) []string { return []string{m.Member, m.Name, m.State, m.Reason} }))
}
