package cli

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-aws/belay/internal/launch"
)

func (c *command) graph() *cobra.Command {
	var flags viewFlags
	cmd := &cobra.Command{
		Use: "graph", Short: "Draw owners, parents and members as Mermaid",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.online(func(ctx context.Context, s *session, _ []string) error {
			parents, err := flags.survey(s).everything(ctx)
			if err != nil {
				return err
			}
			g := &graphReport{ids: map[[2]string]string{}}
			for _, parent := range parents {
				g.add(parent, flags.all || c.json())
			}
			return c.show(g)
		}),
	}
	flags.registerLive(cmd)
	return cmd
}

type graphReport struct {
	Nodes []graphNode `json:",omitempty"`
	Edges []graphEdge `json:",omitempty"`
	ids   map[[2]string]string
}

// graphNode's Kind is owner, parent or member. Its ID is made up, so no name is ever syntax.
type graphNode struct{ ID, Kind, Label string }

type graphEdge struct {
	From, To string
	Label    string `json:",omitempty"`
}

func (g *graphReport) node(kind, key, label string) string {
	id, ok := g.ids[[2]string{kind, key}]
	if !ok {
		id = fmt.Sprintf("n%d", len(g.Nodes))
		g.ids[[2]string{kind, key}], g.Nodes = id, append(g.Nodes, graphNode{id, kind, label})
	}
	return id
}

func (g *graphReport) add(v parentView, all bool) {
	if launch.IsRule(v.parent) { // a rule is an owner, even while it matches nothing
		g.node("owner", ownerName(v.parent.ID), ownerName(v.parent.ID))
		return
	}
	parent := g.node("parent", v.parent.Key(), v.Name)
	for _, holder := range v.holders() {
		g.Edges = append(g.Edges, graphEdge{From: g.node("owner", holder, holder), To: parent})
	}
	listed := v.listed(all)
	for _, l := range listed {
		edge, name := graphEdge{From: parent}, memberName(v.parent, l.Member, l.Value)
		if edge.To = g.node("member", v.Region+" "+name, name); !l.fine() {
			edge.Label = l.condition()
		}
		g.Edges = append(g.Edges, edge)
	}
	// Mermaid draws 500 edges at most, unless it is told otherwise.
	if hidden := len(v.Links) - len(listed); hidden > 0 {
		g.Edges = append(g.Edges, graphEdge{From: parent, To: g.node("member", v.parent.Key(), count(hidden, "member"))})
	}
}

// markup matches all that might be Mermaid, Markdown or HTML, and the colon of an icon such as fa:fa-user.
var markup = regexp.MustCompile(`[^\p{L}\p{N} .,/:()-]|:[a-zA-Z]`)

// label writes a text with Mermaid's numeric entities.
func label(text string) string {
	return `"` + markup.ReplaceAllStringFunc(plain(text), func(match string) string {
		runes := []rune(match)
		return fmt.Sprintf("#%d;%s", runes[0], string(runes[1:]))
	}) + `"`
}

var shapes = map[string]string{"owner": "([…])", "parent": "[[…]]", "member": "[…]"}

func (g *graphReport) print(p *printer) {
	p.line("flowchart LR")
	for _, n := range g.Nodes {
		p.line("  %s%s", n.ID, strings.Replace(shapes[n.Kind], "…", label(n.Label), 1))
	}
	for _, e := range g.Edges {
		if e.Label == "" {
			p.line("  %s --> %s", e.From, e.To)
		} else {
			p.line("  %s -.->|%s| %s", e.From, label(e.Label), e.To)
		}
	}
}
