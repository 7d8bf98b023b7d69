// Command chart draws the figures of make bench-peers as an SVG file.
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/belay-aws/belay/internal/sim/bench"
)

// The layout, in pixels.
const (
	width, margin       = 720, 20
	barsLeft, barsWidth = 170, 330
	rowHeight           = 24
)

var (
	panels = []struct{ key, title string }{{"one", "1 target"}, {"many", "200 targets"}}
	tools  = []struct{ key, name, note string }{
		{"belay", "Belay", ""},
		{"ansible", "Ansible", ""},
		{"cli", "AWS CLI waiter", ""},
		{"terraform", "Terraform", ", health never checked"},
		{"handler", "A handler per launch", ""},
	}
)

// The picture has a background of its own, since a page's theme need not be the system's.
const head = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<title>Overhead of Belay and other tools, in seconds</title>
<rect x="0.5" y="0.5" width="%[3]d" height="%[4]d" rx="6" fill="#ffffff" stroke="#d1d9e0"/>
`

type chart struct {
	bytes.Buffer
	figures map[string]float64
	y       int
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: chart FILE")
	}
	figures, err := bench.Figures()
	if err != nil {
		log.Fatal(err)
	}
	if _, ok := figures["one_peer_ratio"]; !ok {
		log.Fatal("there are no figures to draw: run make bench-peers")
	}
	if err := os.WriteFile(os.Args[1], draw(figures), 0o644); err != nil {
		log.Fatal(err)
	}
}

func draw(figures map[string]float64) []byte {
	c := &chart{figures: figures, y: margin + 12}
	c.text(margin, `font-size="16" font-weight="bold"`, "Time spent beyond the targets' health delay")
	c.y += 20
	c.text(margin, `fill="#59636e"`, "Mean seconds on the local stack, not on AWS. Shorter is better. Each panel has its own scale.")
	for _, panel := range panels {
		c.y += rowHeight + 12
		c.text(margin, `font-weight="bold"`, panel.title)
		c.bars(panel.key)
	}
	height := c.y + margin
	return fmt.Appendf(fmt.Appendf(nil, head, width, height, width-1, height-1), "%s</svg>\n", c)
}

func (c *chart) text(x int, attributes, text string) {
	fmt.Fprintf(c, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, c.y, attributes, text)
}

func (c *chart) bars(panel string) {
	figure := func(tool, name string) float64 { return c.figures[panel+"_"+tool+"_"+name] }
	var longest float64
	for _, t := range tools {
		longest = max(longest, figure(t.key, "overhead_s"))
	}
	for _, t := range tools {
		c.y += rowHeight
		seconds, colour, weight := figure(t.key, "overhead_s"), "#9198a1", `font-weight="normal"`
		label := fmt.Sprintf("%.1f s%s", seconds, t.note)
		if t.key == "belay" {
			colour, weight = "#0969da", `font-weight="bold"`
		}
		c.text(barsLeft-10, `text-anchor="end" `+weight, t.name)
		// A tool that gave up on targets has no time to compare.
		if failed := figure(t.key, "failed"); failed > 0 {
			c.text(barsLeft, weight, fmt.Sprintf("%.0f failed on throttling", failed))
			continue
		}
		length := max(1, seconds/longest*barsWidth)
		fmt.Fprintf(c, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"16\" fill=\"%s\"/>\n", barsLeft, c.y-13, length, colour)
		c.text(barsLeft+int(length)+6, weight, label)
	}
}
