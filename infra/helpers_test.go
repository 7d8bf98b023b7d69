//go:build cdk

package infra_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/jsii-runtime-go"
	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

var (
	str = jsii.String
	num = jsii.Number[float64]
)

func minutes(n float64) awscdk.Duration { return awscdk.Duration_Minutes(&n) }

// fixture is an app with one stack, and a VPC that adds nothing to it.
type fixture struct {
	*testing.T
	app   awscdk.App
	stack awscdk.Stack
	vpc   awsec2.IVpc
}

func newFixture(t *testing.T) *fixture {
	app := awscdk.NewApp(&awscdk.AppProps{Outdir: str(t.TempDir()), Context: &map[string]any{"aws:cdk:bundling-stacks": []any{}}})
	stack := awscdk.NewStack(app, str("App"), nil)
	return &fixture{t, app, stack, awsec2.Vpc_FromVpcAttributes(stack, str("Vpc"), &awsec2.VpcAttributes{
		VpcId: str("vpc-0123abcd"), VpcCidrBlock: str("10.0.0.0/16"), AvailabilityZones: stack.AvailabilityZones(),
		PrivateSubnetIds: jsii.Strings("subnet-0000000a", "subnet-0000000b"), PrivateSubnetRouteTableIds: jsii.Strings("rtb-0000000a", "rtb-0000000b"),
	})}
}

func (f *fixture) image() awsec2.IMachineImage {
	return awsec2.MachineImage_LatestAmazonLinux2023(nil)
}

func (f *fixture) instance(id string) awsec2.Instance {
	return awsec2.NewInstance(f.stack, &id, &awsec2.InstanceProps{Vpc: f.vpc, InstanceType: awsec2.NewInstanceType(str("t3.small")), MachineImage: f.image()})
}

// refuses checks that synthesis fails with a message that has the text.
func (f *fixture) refuses(text string) {
	f.Helper()
	defer func() {
		f.Helper()
		if got := fmt.Sprint(recover()); !strings.Contains(got, text) {
			f.Errorf("synthesis said %s\nwant … %s …", got, text)
		}
	}()
	f.app.Synth(nil)
}

// part is a piece of a synthesised template.
type part struct {
	*testing.T
	value any
}

func (f *fixture) synth() part { return f.synthOf(f.stack) }

func (f *fixture) synthOf(stack awscdk.Stack) part {
	return part{f.T, f.app.Synth(nil).GetStackArtifact(stack.ArtifactId()).Template()}
}

// at follows keys that are separated by slashes.
func (p part) at(path string) part {
	for key := range strings.SplitSeq(path, "/") {
		object, _ := p.value.(map[string]any)
		p.value = object[key]
	}
	return p
}

// ids returns the logical ids of the resources of a type, sorted.
func (p part) ids(resourceType string) []string {
	var ids []string
	for id := range p.at("Resources").value.(map[string]any) {
		if p.at("Resources/"+id+"/Type").value == resourceType {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (p part) id(resourceType string) string {
	p.Helper()
	ids := p.ids(resourceType)
	if len(ids) != 1 {
		p.Fatalf("want one %s, got %v", resourceType, ids)
	}
	return ids[0]
}

// the returns the only resource of a type.
func (p part) the(resourceType string) part {
	p.Helper()
	return p.at("Resources/" + p.id(resourceType))
}

func (p part) String() string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(p.value); err != nil {
		p.Fatal(err)
	}
	return text.String()
}

// is compares the part with YAML.
func (p part) is(format string, args ...any) {
	p.Helper()
	want := part{T: p.T}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &want.value); err != nil {
		p.Fatal(err)
	}
	if d := cmp.Diff(want.String(), p.String()); d != "" {
		p.Errorf("(-want +got):\n%s", d)
	}
}

// has checks that the part, as JSON, has each text.
func (p part) has(texts ...string) {
	p.Helper()
	for _, text := range texts {
		if !strings.Contains(p.String(), text) {
			p.Errorf("no %s in %s", text, p)
		}
	}
}

func (p part) lacks(text string) {
	p.Helper()
	if strings.Contains(p.String(), text) {
		p.Errorf("unwanted %s in %s", text, p)
	}
}
