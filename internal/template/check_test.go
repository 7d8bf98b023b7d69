package template_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-aws/belay/internal/template"
)

// expand fills in what every resource repeats, on the same line.
var expand = strings.NewReplacer(
	"TARGETS", "Type: Custom::BelayTargets, Properties: {ServiceToken: !ImportValue BelayServiceToken",
	"RULE", "Type: Custom::BelayLaunchRule, Properties: {ServiceToken: !ImportValue BelayServiceToken",
	"GROUP", "Type: AWS::AutoScaling::AutoScalingGroup, CreationPolicy: {ResourceSignal: {Count: 1}}",
	"\t", "",
).Replace

// check returns a line for each finding, or for the reason that the text cannot be parsed.
func check(text string) (lines []string) {
	t, err := template.Parse([]byte(text))
	var findings []template.Finding
	if f, ok := errors.AsType[*template.Finding](err); ok {
		findings = append(findings, *f)
	} else {
		findings = t.Check(template.Values{})
	}
	for _, f := range findings {
		lines = append(lines, fmt.Sprintf("%d %s %s", f.Line, f.Severity, f.Error()))
	}
	return lines
}

var cases = map[string]struct{ text, want string }{
	"one instance by Ref and by Sub is listed twice": {`Resources:
	  A: {Type: AWS::EC2::Instance}
	  W: {TARGETS, TargetGroup: web, Targets: [!Ref A, !Sub "${A}"]}}`, `^3 error W.Targets\[1\].*listed 2 times`},
	"one attribute in two spellings is listed twice": {`Resources:
	  A: {Type: AWS::EC2::Instance}
	  W: {TARGETS, TargetGroup: web, Targets: [!GetAtt A.PrivateIp, {"Fn::GetAtt": [A, PrivateIp]}]}}`, `listed 2 times`},
	"different entries of one list are different": {`Parameters: {L: {Type: CommaDelimitedList}}
	Resources:
	  W: {TARGETS, TargetGroup: web, Targets: [!Select [0, !Ref L], !Select [1, !Ref L]]}}`, ``},
	"known texts are evaluated": {`Mappings: {M: {a: {ids: "x;y"}}}
	Resources:
	  W: {TARGETS, TargetGroup: web, Targets: [!Select [1, !Split [";", !FindInMap [M, a, ids]]], !Join ["", [y]]]}}`, `"y" is listed 2 times`},
	"each branch of a condition is checked": {`Parameters: {P: {Type: String}}
	Conditions: {C: !Equals [!Ref P, a]}
	Resources:
	  W: {TARGETS, TargetGroup: web, Targets: [], Timeout: !If [C, 5m, soon]}}`, `^4 error W.Timeout.*\(when C is false\)$`},
	"properties that exclude each other by a condition pass": {`Parameters: {P: {Type: String}}
	Conditions: {C: !Equals [!Ref P, a], D: !Not [!Condition C]}
	Resources:
	  W: {TARGETS, Targets: [], TargetGroup: !If [C, a, !Ref AWS::NoValue], LoadBalancer: !If [D, b, !Ref AWS::NoValue]}}`, ``},
	"a resource's own condition holds inside it": {`Parameters: {P: {Type: String}}
	Conditions: {C: !Equals [!Ref P, a], D: !And [!Condition C, !Equals [!Ref AWS::Region, b]]}
	Resources:
	  W: {Condition: D, TARGETS, Targets: [], TargetGroup: !If [C, a, !Ref AWS::NoValue]}}`, ``},
	"an entry keeps its line after NoValue": {`Resources:
	  W: {TARGETS, TargetGroup: web, Targets: [!Ref AWS::NoValue,
	    a,
	    {Id: b, Port: 0}]}}`, `^4 error W.Targets\[1\].Port`},
	"an empty default may leave a property unset": {`Parameters: {A: {Type: String, Default: ""}, B: {Type: String, Default: ""}}
	Resources:
	  W: {TARGETS, Targets: [], TargetGroup: !Ref A, LoadBalancer: !Ref B}}`, ``},
	"a bad default is a warning": {`Parameters: {T: {Type: String, Default: soon}}
	Resources:
	  W: {TARGETS, Targets: [], TargetGroup: web, Timeout: !Ref T}}`, `^3 warning W.Timeout.*defaults\)$`},
	"a dynamic reference is unknown": {`Resources:
	  W: {TARGETS, Targets: [], TargetGroup: web, Timeout: "{{resolve:ssm:timeout}}"}}`, ``},
	"a misspelt type is named": {`Resources:
	  W: {Type: Custom::BelayTarget, Properties: {ServiceToken: x}}`, `did you mean Custom::BelayTargets`},
	"the token is required": {`Resources:
	  W: {Type: Custom::BelayTargets, Properties: {TargetGroup: web, Targets: []}}`, `W.ServiceToken: is required`},
	"a property outside Properties is found": {`Resources:
	  W: {TARGETS, Targets: [], TargetGroup: web}, Timeout: 5m}`, `"Timeout" is not an attribute`},
	"a Ref to nothing is found": {`Resources:
	  W: {TARGETS, Targets: [!Ref Gone], TargetGroup: web}}`, `no parameter or resource named "Gone"`},
	"a transform may add what is referred to": {`Transform: AWS::Serverless-2016-10-31
	Resources:
	  W: {TARGETS, Targets: [!Ref FunctionAliaslive], TargetGroup: web}}`, ``},
	"a misspelt function is found": {`Resources:
	  W: {TARGETS, Targets: [!ref A], TargetGroup: web}}`, `"ref" is not an intrinsic function`},
	"an application load balancer is no Classic one": {`Resources:
	  L: {Type: AWS::ElasticLoadBalancingV2::LoadBalancer}
	  W: {TARGETS, Targets: [], LoadBalancer: !Ref L}}`, `W.LoadBalancer: !Ref L is an AWS::ElasticLoadBalancingV2`},
	"a Belay resource is passed by its ResourceId": {`Resources:
	  L: {Type: Custom::BelayLoadBalancer, Properties: {ServiceToken: x, Name: a}}
	  W: {TARGETS, Targets: [], LoadBalancer: !Ref L}}`, `write !GetAtt L.ResourceId`},
	"a loop's resources are checked": {`Transform: AWS::LanguageExtensions
	Resources:
	  Fn::ForEach::All: [N, [a, b], {"W${N}": {TARGETS, Targets: [!Ref N], TargetGroup: web, Mode: x}}}]`, `W\$\{N\}.Mode`},
	"a rule may not wait on its group through another resource": {`Resources:
	  G: {GROUP}
	  T: {Type: AWS::ElasticLoadBalancingV2::TargetGroup, DependsOn: G}
	  R: {RULE, Match: {Stack: !Ref AWS::StackName, LogicalId: G}, Signal: true, Attach: [{TargetGroup: !Ref T}]}}`, `error R.Match.LogicalId: the rule waits for G through T`},
	"a rule may not wait on the group whose hook it completes": {`Resources:
	  G: {Type: AWS::AutoScaling::AutoScalingGroup, Properties: {LifecycleHookSpecificationList: [{LifecycleHookName: h}]}}
	  R: {RULE, Match: {AutoScalingGroup: !Ref G}, LaunchHook: h}}`, `error .*complete the hook h`},
	"a rule that nobody waits for may follow its group": {`Resources:
	  G: {GROUP}
	  R: {RULE, Match: {AutoScalingGroup: !Ref G}, Attach: [{TargetGroup: web}]}}`, ``},
	"a group should depend on the rule that signals it": {`Resources:
	  G: {GROUP}
	  R: {RULE, Match: {Stack: !Ref AWS::StackName, LogicalId: G}, Signal: true}}`, `warning .*give it DependsOn: R`},
	"a group after its rule passes": {`Resources:
	  G: {GROUP, DependsOn: [R]}
	  R: {RULE, Match: {Stack: !Ref AWS::StackName, LogicalId: G}, Signal: true}}`, ``},
	"another stack's group is not this one's": {`Resources:
	  G: {GROUP}
	  R: {DependsOn: G, RULE, Match: {Stack: other, LogicalId: G}, Signal: true}}`, ``},
	"a key given twice names both lines":    {"Resources:\n  A: {}\n  A: {}", `^3 error the key "A" is also on line 2`},
	"a no-break space is named":             {"Resources:\u00a0\n  A: {}\n", `^1 error .*no-break space`},
	"a Markdown fence is named":             {"```yaml\nResources: {}\n```\n", `^1 error .*Markdown fence`},
	"a comment in JSON is named":            {"{\n  // web\n  \"Resources\": {}\n}\n", `^2 error .*JSON has no comments`},
	"an empty file is no template":          {"", `not a CloudFormation template`},
	"a second document is refused":          {"Resources: {}\n---\nResources: {}", `second document`},
	"an alias inside its anchor is refused": {"Resources: &a {A: *a}", `inside its own anchor`},
	"aliases cannot multiply without end":   {bomb(), `once aliases are expanded`},
	"conditions may go round in a circle": {`Conditions: {A: !Not [!Condition B], B: !Not [!Condition A]}
	Resources:
	  W: {TARGETS, Targets: [], TargetGroup: !If [A, a, b]}}`, ``},
}

func bomb() string {
	text := "a0: &a0 [x, x]\n"
	for i := range 40 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	return text
}

func TestCheck(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			got := check(expand(c.text))
			if c.want == "" && got != nil || c.want != "" && (len(got) != 1 || !regexp.MustCompile(c.want).MatchString(got[0])) {
				t.Errorf("want one finding like %q, or none if that is empty; got %q", c.want, got)
			}
		})
	}
}

const plain = `Resources:
  A:
    Type: AWS::EC2::Instance
  Web:
    Type: Custom::BelayTargets
    Properties:
      ServiceToken: !ImportValue BelayServiceToken
      TargetGroup: web
      MinHealthyPercent: 150
      Targets:
        - !Ref A
        - !Ref A
`

const asJSON = "{\n\t" + `"Description": "\ud83d\ude00 a\/b", "Resources": {
	"A": {"Type": "AWS::EC2::Instance"},
	"Web": {
		"Type": "Custom::BelayTargets",
		"Properties": {
			"ServiceToken": {"Fn::ImportValue": "BelayServiceToken"},
			"TargetGroup": "web", "Region": null,
			"MinHealthyPercent": 150,
			"Targets": [
				{"Ref": "A"},
				{"Ref": "A"}]}}}}`

const anchored = `Metadata: {base: &base {ServiceToken: !ImportValue BelayServiceToken, TargetGroup: other}}
Resources:
  A: {Type: AWS::EC2::Instance}
  Web:
    Type: Custom::BelayTargets
    Properties:
      TargetGroup: web
      <<: *base
      MinHealthyPercent: "150"
      Targets: [
        !Ref A,
        &a {Ref: A}]
Outputs: {A: {Value: *a}}
`

func TestOrdinaryVariantsGiveTheSameFindingsOnTheSameLines(t *testing.T) {
	want := check(plain)
	if len(want) != 2 || !strings.HasPrefix(want[0], "9 ") || !strings.HasPrefix(want[1], "12 ") {
		t.Fatalf("the plain template gives %q", want)
	}
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(plain)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for name, text := range map[string]string{
		"CRLF":                   strings.ReplaceAll(plain, "\n", "\r\n"),
		"byte order mark":        "\ufeff" + plain,
		"UTF-16":                 wide,
		"comments":               strings.ReplaceAll(plain, "\n", "  # Ref: B\n"),
		"long form":              strings.ReplaceAll(plain, "!Ref", "Ref:"),
		"closing marker":         plain + "---\n",
		"anchors":                anchored,
		"JSON":                   asJSON,
		"JSON with BOM and CRLF": "\ufeff" + strings.ReplaceAll(asJSON, "\n", "\r\n"),
	} {
		if diff := cmp.Diff(want, check(text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAResourceKeepsItsIDOnlyIfNothingItRefersToChanges(t *testing.T) {
	parsed, err := template.Parse([]byte(`{Parameters: {Image: {Type: String}}, Resources: {
  Launch: {Type: a, Properties: {Image: !Ref Image}}, Server: {Type: b, Properties: {From: !Ref Launch}}, Group: {Type: c}}}`))
	if err != nil {
		t.Fatal(err)
	}
	image := func(id string) template.Values { return template.Values{Parameters: map[string]any{"Image": id}} }
	want := map[string]bool{"Launch": false, "Server": false, "Group": true}
	if diff := cmp.Diff(want, parsed.Unchanged(image("new"), parsed, image("old"))); diff != "" {
		t.Error(diff)
	}
}

func FuzzAnyFileGetsFindingsWithLines(f *testing.F) {
	for _, c := range cases {
		f.Add(expand(c.text))
	}
	for _, text := range []string{plain, asJSON, anchored} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, line := range check(text) {
			if strings.HasPrefix(line, "0 ") {
				t.Errorf("a finding has no line: %s", line)
			}
		}
		if parsed, err := template.Parse([]byte(text)); err == nil {
			values := template.Values{Defaults: true}
			parsed.Unchanged(values, parsed, values)
			if got := len(parsed.Resources(values)); got > parsed.Count() {
				t.Errorf("%d resources of %d", got, parsed.Count())
			}
		}
	})
}
