package cli

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/belay-aws/belay/internal/template"
)

// overrides are the values of --parameter-overrides.
type overrides []string

func (o *overrides) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar((*[]string)(o), "parameter-overrides", nil, "the template's parameters, as `Key=Value...` or file://FILE")
}

var assignment = regexp.MustCompile(`(?s)^\s*(?:ParameterKey=([A-Za-z0-9]+),ParameterValue|([A-Za-z0-9]+)\s*)=(.*)$`)

// parameters separates files from parameters. As in the AWS CLI, several may
// follow one --parameter-overrides.
func (c *command) parameters(given overrides, args []string) (files []string, values map[string]any, err error) {
	var pairs []string
	for _, override := range given {
		more := []string{override}
		if file, ok := strings.CutPrefix(override, "file://"); ok {
			if more, err = c.parameterFile(file); err != nil {
				return nil, nil, misuse("%s: %v", file, err)
			}
		}
		pairs = append(pairs, more...)
	}
	for _, arg := range args {
		if len(given) > 0 && assignment.MatchString(arg) {
			pairs = append(pairs, arg)
		} else {
			files = append(files, arg)
		}
	}
	values = map[string]any{}
	for _, pair := range pairs {
		parts := assignment.FindStringSubmatch(pair)
		if parts == nil {
			return nil, nil, misuse("%q is not a parameter: write Key=Value", pair)
		}
		values[parts[1]+parts[2]] = parts[3]
	}
	return files, values, nil
}

// parameterFile reads the forms that `aws cloudformation deploy` takes.
func (c *command) parameterFile(name string) (pairs []string, err error) {
	data, err := c.read(name)
	if err != nil {
		return nil, err
	}
	var listed []struct {
		Key   string  `yaml:"ParameterKey"`
		Value *string `yaml:"ParameterValue"`
	}
	var mapped struct {
		Parameters map[string]string `yaml:"Parameters"`
	}
	switch {
	case yaml.Unmarshal(data, &listed) == nil:
		for _, p := range listed {
			if p.Value != nil { // otherwise it says UsePreviousValue
				pairs = append(pairs, p.Key+"="+*p.Value)
			}
		}
	case yaml.Unmarshal(data, &mapped) == nil && mapped.Parameters != nil:
		for key, value := range mapped.Parameters {
			pairs = append(pairs, key+"="+value)
		}
	case yaml.Unmarshal(data, &pairs) != nil:
		return nil, misuse(`write ["Key=Value"], [{"ParameterKey": …, "ParameterValue": …}] or {"Parameters": {…}}`)
	}
	return pairs, nil
}

// declared refuses a parameter that no template has, since a misspelt one would
// silently leave the default in force.
func declared(parameters map[string]any, templates ...*template.Template) error {
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if !slices.ContainsFunc(templates, func(t *template.Template) bool { return t == nil || t.HasParameter(name) }) {
			return misuse("the template has no parameter named %s: check its spelling and letter case", name)
		}
	}
	return nil
}
