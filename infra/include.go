package infra

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3assets"
	"github.com/aws/aws-cdk-go/awscdk/v2/cloudformationinclude"
	"github.com/aws/jsii-runtime-go"
	"go.yaml.in/yaml/v3"
)

const module = "github.com/belay-aws/belay"

// definition is what including template.yaml has to know about it.
type definition struct {
	Parameters map[string]struct {
		Default       string   `yaml:"Default"`
		AllowedValues []string `yaml:"AllowedValues"`
	} `yaml:"Parameters"`
	Resources map[string]struct {
		Properties struct {
			CodeURI       string `yaml:"CodeUri"`
			DefinitionURI string `yaml:"DefinitionUri"`
		} `yaml:"Properties"`
	} `yaml:"Resources"`
}

// include fills stack from template.yaml, with assets for the files it names.
func include(stack awscdk.Stack, source string, parameters map[string]string) error {
	source, err := findSource(source)
	if err != nil {
		return err
	}
	def, text, err := readTemplate(filepath.Join(source, "template.yaml"), parameters)
	if err != nil {
		return err
	}
	work, err := filepath.Abs(filepath.Join(*awscdk.Stage_Of(stack).Outdir(), "belay."+*stack.Node().Addr()))
	if err != nil {
		return err
	}
	file := filepath.Join(work, "template.yaml")
	if err := os.MkdirAll(work, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(file, text, 0o644); err != nil {
		return err
	}
	template := cloudformationinclude.NewCfnInclude(stack, jsii.String("Template"), &cloudformationinclude.CfnIncludeProps{TemplateFile: &file})
	for _, id := range slices.Sorted(maps.Keys(def.Resources)) {
		var property, path string
		switch uris := def.Resources[id].Properties; {
		case uris.DefinitionURI != "":
			property, path = "DefinitionUri", filepath.Join(source, uris.DefinitionURI)
		case uris.CodeURI != "":
			property, path = "CodeUri", filepath.Join(work, id)
			err = build(stack, source, uris.CodeURI, path, parameters["Architecture"])
		default:
			continue
		}
		if err != nil {
			return err
		}
		asset := awss3assets.NewAsset(stack, jsii.String(id+"Asset"), &awss3assets.AssetProps{Path: &path})
		template.GetResource(&id).AddPropertyOverride(&property, properties{"Bucket": asset.S3BucketName(), "Key": asset.S3ObjectKey()})
	}
	return nil
}

func findSource(dir string) (string, error) {
	if dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := runGo(nil, "list", "-m", "-f", "{{.Dir}}", module)
	if err != nil || dir == "" {
		cause := cmp.Or(err, fmt.Errorf("%s is vendored", module))
		return "", fmt.Errorf("cannot find Belay's source (%w): run the app in its Go module, or set SourceDir to a checkout", cause)
	}
	return dir, nil
}

// readTemplate returns the template with values in place of its parameters,
// and fills the defaults into values. Parameters would not do: `cdk deploy`
// keeps their previous values whatever the app says, and CfnInclude's own
// substitution does not reach Globals.
func readTemplate(file string, values map[string]string) (definition, []byte, error) {
	var def definition
	var sections map[string]yaml.Node
	text, err := os.ReadFile(file)
	if err == nil {
		err = cmp.Or(yaml.Unmarshal(text, &def), yaml.Unmarshal(text, &sections))
	}
	if err != nil {
		return def, nil, fmt.Errorf("cannot read the provider's template (%w): set SourceDir to a checkout of Belay", err)
	}
	for name, parameter := range def.Parameters {
		values[name] = cmp.Or(values[name], parameter.Default)
		if allowed := parameter.AllowedValues; allowed != nil && !slices.Contains(allowed, values[name]) {
			return def, nil, fmt.Errorf("%s cannot be %s: use one of %s", name, values[name], strings.Join(allowed, ", "))
		}
	}
	delete(sections, "Parameters")
	for name, section := range sections {
		substitute(&section, values, name == "Conditions")
	}
	text, err = yaml.Marshal(sections)
	return def, text, err
}

func substitute(node *yaml.Node, values map[string]string, inCondition bool) {
	if value, ok := values[node.Value]; ok && node.Tag == "!Ref" {
		// A condition cannot refer to a resource, and only asks whether there is a value.
		if inCondition && isToken(value) {
			value = "given"
		}
		*node = yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: value}
	}
	for _, child := range node.Content {
		substitute(child, values, inCondition)
	}
}

// build compiles one function into dir, with Belay's own go.mod rather than the app's.
func build(stack awscdk.Stack, source, pkg, dir, architecture string) error {
	// Commands that do not deploy this stack, such as `cdk list`, need no code.
	if !*stack.BundlingRequired() {
		return os.MkdirAll(dir, 0o755)
	}
	env := []string{"GOOS=linux", "GOARCH=" + strings.Replace(architecture, "x86_64", "amd64", 1), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-mod=readonly"}
	_, err := runGo(env, "build", "-C", source, "-trimpath", "-buildvcs=false", "-tags=lambda.norpc", "-ldflags=-s -w",
		"-o", filepath.Join(dir, "bootstrap"), "./"+pkg)
	if err != nil {
		return fmt.Errorf("cannot build %s: %w", pkg, err)
	}
	return nil
}

func runGo(env []string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.Command("go", args...)
	command.Env, command.Stderr = append(os.Environ(), env...), &stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}
