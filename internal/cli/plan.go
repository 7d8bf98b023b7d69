package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-aws/belay/internal/cloud"
	"github.com/belay-aws/belay/internal/customresource"
	"github.com/belay-aws/belay/internal/launch"
	"github.com/belay-aws/belay/internal/ledger"
	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/spec"
	"github.com/belay-aws/belay/internal/template"
)

func (c *command) plan() *cobra.Command {
	var overrides overrides
	var stack string
	var all bool
	cmd := &cobra.Command{
		Use: "plan TEMPLATE", Short: "Show what deploying a template would attach, adopt, leave or remove",
		Example:           "  belay plan web.yaml --stack-name web --parameter-overrides TargetGroup=web Instances=web-1,web-2",
		ValidArgsFunction: templateFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			files, parameters, err := c.parameters(overrides, args)
			if err != nil {
				return err
			}
			if len(files) != 1 {
				return misuse("give one template, and its parameters after --parameter-overrides")
			}
			var checked checkReport
			t := checked.add(c, files[0], parameters)
			if err := declared(parameters, t); err != nil {
				return err
			}
			if checked.Errors > 0 {
				return errors.Join(c.show(checked), failIf(true))
			}
			r, err := c.planFor(cmd.Context(), t, strings.TrimSpace(stack), parameters)
			if err != nil {
				return err
			}
			r.all = all
			return errors.Join(c.show(r), failIf(slices.ContainsFunc(r.steps(), func(s step) bool { return s.Action == actFail })))
		},
	}
	overrides.register(cmd)
	cmd.Flags().StringVar(&stack, "stack-name", "", "the stack to create or update; without it, a new one")
	cmd.Flags().BoolVar(&all, "all", false, "list the links that are only kept, however many there are")
	return cmd
}

type planReport struct {
	Stack     string `json:",omitempty"`
	Region    string
	Exists    bool
	Resources []*planned `json:",omitempty"`
	all       bool
}

// planned is one resource's part of a plan. Its Change is create, update or delete.
type planned struct {
	LogicalID, Change string
	Warnings          []string `json:",omitempty"`
	Steps             []step   `json:",omitempty"`

	owner   *ledger.Owner
	request *ledger.Request
	// partial means that some members were left out for not being known.
	partial bool
	// id is what !GetAtt ResourceId will give, if the parent exists already.
	id string
}

func (c *command) planFor(ctx context.Context, t *template.Template, stack string, parameters map[string]any) (*planReport, error) {
	s, err := c.connect(ctx)
	if err == nil {
		err = s.configure(ctx)
	}
	if err != nil {
		return nil, err
	}
	d, err := s.deployment(ctx, t, stack, parameters)
	if err != nil {
		return nil, err
	}
	r := &planReport{Stack: stack, Region: s.Region, Exists: d.exists}
	if r.Resources, err = d.resolve(ctx); err != nil {
		return nil, err
	}
	r.Resources = append(r.Resources, d.removals(r.Resources)...)
	var proposals []launch.Proposal
	for _, p := range r.Resources {
		if p.request != nil {
			proposals = append(proposals, launch.Proposal{Owner: p.owner, Request: *p.request})
		}
	}
	steps, err := s.rehearse(ctx, proposals)
	for _, p := range r.Resources {
		p.Steps = append(steps[p.owner.ID], p.Steps...)
		for i, s := range p.Steps {
			if p.partial && s.Action == actRemove {
				p.Steps[i].Note = sentence("unless it is one of the unknown members", s.Note)
			}
		}
	}
	return r, err
}

// resolve builds each resource's request. One that takes another's ResourceId
// waits for that one, and what is still unknown in the end is planned around.
func (d *deployment) resolve(ctx context.Context) ([]*planned, error) {
	done := map[string]*planned{}
	for last := false; ; {
		resources := d.template.Resources(d.values)
		if d.err != nil {
			return nil, d.err
		}
		ready := slices.DeleteFunc(slices.Clone(resources), func(r template.Resource) bool {
			return done[r.LogicalID] != nil || !last && len(template.Unknowns(certain(r.Properties))) > 0
		})
		built, err := cloud.Gather(ready, func(r template.Resource) (*planned, error) { return d.build(ctx, r) })
		if err != nil {
			return nil, err
		}
		for _, p := range built {
			if done[p.LogicalID] = p; p.id != "" {
				d.known[p.LogicalID+".ResourceId"] = p.id
			}
		}
		if last {
			all := make([]*planned, len(resources))
			for i, r := range resources {
				all[i] = done[r.LogicalID]
			}
			return all, nil
		}
		last = len(built) == 0
	}
}

// certain returns properties without the unknown ones that change no link.
func certain(properties map[string]any) map[string]any {
	properties = maps.Clone(properties)
	maps.DeleteFunc(properties, func(key string, value any) bool {
		return slices.Contains([]string{"servicetoken", "servicetimeout", "timeout", "revision"}, strings.ToLower(key)) && len(template.Unknowns(value)) > 0
	})
	return properties
}

// withoutUnknownMembers takes the entries that are not known out of the lists of members.
func withoutUnknownMembers(properties map[string]any) (unknown []step) {
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		list, ok := properties[key].([]any)
		if !ok || !slices.Contains([]string{"targets", "routes"}, strings.ToLower(key)) {
			continue
		}
		known := []any{}
		for i, entry := range list {
			if len(template.Unknowns(entry)) == 0 {
				known = append(known, entry)
			} else {
				unknown = append(unknown, unknownStep(spec.Path{{Key: key}, {Index: i}}.String(), entry))
			}
		}
		properties[key] = known
	}
	return unknown
}

func unknownStep(what string, value any) step {
	sources := slices.Compact(slices.Sorted(slices.Values(template.Unknowns(value))))
	return step{Action: actUnknown, Member: what, Note: "not known until deploy" + prefixed(": ", link.Summarize(sources, ", "))}
}

func (d *deployment) build(ctx context.Context, r template.Resource) (*planned, error) {
	p := &planned{LogicalID: r.LogicalID, Change: "create", owner: d.owner(r.LogicalID)}
	if _, deployed := d.physical[r.LogicalID]; deployed {
		p.Change = "update"
	}
	properties := certain(r.Properties)
	p.Steps = withoutUnknownMembers(properties)
	p.partial = len(p.Steps) > 0
	if r.Doubt != "" {
		p.Steps = []step{unknownStep("the resource", spec.Unknown{Source: r.Doubt})}
		return p, nil
	}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if len(template.Unknowns(properties[key])) > 0 {
			p.Steps, p.partial = append(p.Steps, unknownStep(key, properties[key])), false
		}
	}
	if len(p.Steps) > 0 && !p.partial {
		return p, nil
	}
	err := d.request(ctx, p, r.Type, properties)
	refusal, refused := errors.AsType[*link.Problem](err)
	switch {
	case !refused || !refusal.Outlook.Final() || strings.Contains(refusal.Reason, "not authorized"):
		return p, err
	case refusal.Outlook == link.Missing && slices.ContainsFunc(r.DependsOn, func(other string) bool { return d.known[other] == "" }):
		p.Steps = append(p.Steps, step{Action: actUnknown, Member: "the resource", Note: "its DependsOn may yet make what is missing: " + refusal.Reason})
	default:
		p.Steps = append(p.Steps, step{Action: actFail, Member: "the resource", Note: refusal.Reason})
	}
	return p, nil
}

// request has the provider's own code resolve a resource.
func (d *deployment) request(ctx context.Context, p *planned, resourceType string, properties map[string]any) error {
	resource, err := d.Resources.Parse(resourceType, properties)
	if err != nil {
		return err
	}
	job := &customresource.Job{Resolver: d.Resources.Resolver, Engine: d.Engine, StackID: d.stackID, Owner: p.owner}
	request, err := patiently(ctx, func() (ledger.Request, error) {
		return d.Resources.Request(ctx, job, resourceType, resource, properties)
	})
	if err != nil {
		return err
	}
	p.request, p.Warnings = &request, request.Warnings
	if len(resource.Needs()) == 0 || len(p.owner.Held) > 0 { // otherwise it may be about to create its parent
		p.id = request.Data["ResourceId"]
	}
	return nil
}

// removals plans the deletion of the stack's resources that the template no longer has.
func (d *deployment) removals(staying []*planned) (removed []*planned) {
	stays := map[string]bool{}
	for _, p := range staying {
		stays[p.LogicalID] = true
	}
	for _, logicalID := range slices.Sorted(maps.Keys(d.physical)) {
		p := &planned{LogicalID: logicalID, Change: "delete", owner: d.owner(logicalID)}
		switch was := d.earlier[logicalID]; {
		case stays[logicalID] || len(p.owner.Held) == 0:
			continue
		case d.template.Generates:
			p.Steps = []step{unknownStep("the resource", spec.Unknown{Source: "whether the template still generates it"})}
		case was.Retained:
			p.Warnings = []string{"its DeletionPolicy keeps Belay from hearing of this, so its claims stay until belay release drops them"}
		default:
			request := customresource.Deletion(was.Type, was.Properties, p.owner)
			p.request = &request
		}
		removed = append(removed, p)
	}
	return removed
}

func (r *planReport) steps() (all []step) {
	for _, p := range r.Resources {
		all = append(all, p.Steps...)
	}
	return all
}

func (r *planReport) print(p *printer) {
	if r.Exists {
		p.styled(bold, "Updating stack %s in %s", r.Stack, r.Region)
	} else {
		p.styled(bold, "Creating a new stack%s in %s", prefixed(" ", r.Stack), r.Region)
	}
	for _, resource := range r.Resources {
		p.heading("%s (%s)", resource.LogicalID, resource.Change)
		printSteps(p, resource.Steps, r.all)
		for _, warning := range resource.Warnings {
			p.styled(yellow, "  warning: %s", warning)
		}
	}
	p.heading("Plan: %s", summary(r.steps()))
}

func summary(steps []step) string {
	if len(steps) == 0 {
		return "no links"
	}
	return tally(steps, func(s step) string { return s.Action })
}
