package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/belay-aws/belay/internal/template"
)

func (c *command) check() *cobra.Command {
	var overrides overrides
	var strict bool
	cmd := &cobra.Command{
		Use: "check TEMPLATE...", Short: "Validate the Belay resources in templates, offline",
		Example:           "  belay check stacks/*.yaml\n  cdk synth | belay check -",
		ValidArgsFunction: templateFiles,
		RunE: func(_ *cobra.Command, args []string) error {
			files, parameters, err := c.parameters(overrides, args)
			if err != nil {
				return err
			}
			if len(files) == 0 {
				return misuse("give at least one template, or - for standard input")
			}
			var r checkReport
			var parsed []*template.Template
			for _, file := range files {
				parsed = append(parsed, r.add(c, file, parameters))
			}
			if err := declared(parameters, parsed...); err != nil {
				return err
			}
			return errors.Join(c.show(r), failIf(r.Errors > 0 || strict && r.Warnings > 0))
		},
	}
	overrides.register(cmd)
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	return cmd
}

func templateFiles(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return []string{"yaml", "yml", "json", "template"}, cobra.ShellCompDirectiveFilterFileExt
}

// read returns a file, or standard input for -, up to just over the largest template.
func (c *command) read(name string) ([]byte, error) {
	from := c.In
	if name != "-" {
		if !filepath.IsAbs(name) {
			name = filepath.Join(c.Dir, name)
		}
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	}
	return io.ReadAll(io.LimitReader(from, template.MaxSize+1))
}

type checkReport struct {
	Templates, Resources, Errors, Warnings int
	Findings                               []finding `json:",omitempty"`
}

type finding struct {
	File string
	template.Finding
}

// add checks a file, and returns its template if it could be parsed.
func (r *checkReport) add(c *command, file string, parameters map[string]any) (t *template.Template) {
	data, err := c.read(file)
	if err == nil {
		t, err = template.Parse(data)
	}
	var findings []template.Finding
	if f, ok := errors.AsType[*template.Finding](err); ok {
		findings = append(findings, *f)
	} else if err != nil {
		if path, ok := errors.AsType[*fs.PathError](err); ok {
			err = path.Err
		}
		findings = append(findings, template.Finding{Line: 1, Severity: template.Error, Message: "cannot be read: " + err.Error()})
	} else {
		findings, r.Resources = t.Check(template.Values{Parameters: parameters}), r.Resources+t.Count()
	}
	r.Templates++
	for _, f := range findings {
		if r.Findings = append(r.Findings, finding{file, f}); f.Severity == template.Error {
			r.Errors++
		} else {
			r.Warnings++
		}
	}
	return t
}

func (r checkReport) print(p *printer) {
	for _, f := range r.Findings {
		p.styled(colors[f.Severity], "%s:%d: %s: %s", f.File, f.Line, f.Severity, f.Error())
	}
	p.line("%s in %s: %s, %s", count(r.Resources, "Belay resource"), count(r.Templates, "template"), count(r.Errors, "error"), count(r.Warnings, "warning"))
}
