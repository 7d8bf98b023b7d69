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

	"github.com/belay-aws/belay/infra/internal/definition"
)

const module = "github.com/belay-aws/belay"

// include fills stack from template.yaml, with assets for the files it names.
func include(stack awscdk.Stack, source string, parameters map[string]string) error {
	source, err := findSource(source)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(filepath.Join(source, "template.yaml"))
	if err != nil {
		return fmt.Errorf("cannot read the provider's template (%w): set SourceDir to a checkout of Belay", err)
	}
	def, err := definition.Settle(text, parameters)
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
	if err := os.WriteFile(file, def.Text, 0o644); err != nil {
		return err
	}
	ids := slices.Sorted(maps.Keys(def.Resources))
	// CDK's classes for SAM resources lag SAM and refuse valid ones, so those go in as they are.
	verbatim := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !strings.HasPrefix(def.Resources[id].Type, "AWS::Serverless::") })
	template := cloudformationinclude.NewCfnInclude(stack, jsii.String("Template"), &cloudformationinclude.CfnIncludeProps{
		TemplateFile: &file, DehydratedResources: jsii.Strings(verbatim...),
	})
	for _, id := range ids {
		resource := template.GetResource(&id)
		resource.OverrideLogicalId(&id) // CfnInclude does not do this for those
		var property, path string
		switch uris := def.Resources[id].Properties; {
		case uris.DefinitionURI != "":
			property, path = "DefinitionUri", filepath.Join(source, uris.DefinitionURI)
		case uris.CodeURI != "":
			property, path = "CodeUri", filepath.Join(work, id)
			err = build(stack, source, uris.CodeURI, path, def.Parameters["Architecture"])
		default:
			continue
		}
		if err != nil {
			return err
		}
		asset := awss3assets.NewAsset(stack, jsii.String(id+"Asset"), &awss3assets.AssetProps{Path: &path})
		resource.AddPropertyOverride(&property, properties{"Bucket": asset.S3BucketName(), "Key": asset.S3ObjectKey()})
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
