//go:build cdk

package infra_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	scaling "github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	elbv2 "github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"

	"github.com/belay-aws/belay/infra"
	"github.com/belay-aws/belay/internal/spec"
)

const (
	launchTemplate = "AWS::EC2::LaunchTemplate"
	userData       = "Properties/LaunchTemplateData/UserData"
	initMetadata   = "Metadata/AWS::CloudFormation::Init"
)

func (f *fixture) role(id string) awsiam.IRole {
	return awsiam.NewRole(f.stack, &id, &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(str("ec2.amazonaws.com"), nil)})
}

func (f *fixture) template(id string, edits ...func(*awsec2.LaunchTemplateProps)) awsec2.LaunchTemplate {
	props := &awsec2.LaunchTemplateProps{
		InstanceType: awsec2.NewInstanceType(str("t3.small")), MachineImage: f.image(), Role: f.role(id + "Role"),
		SecurityGroup: awsec2.NewSecurityGroup(f.stack, str(id+"Firewall"), &awsec2.SecurityGroupProps{Vpc: f.vpc}),
	}
	for _, edit := range edits {
		edit(props)
	}
	return awsec2.NewLaunchTemplate(f.stack, &id, props)
}

func (f *fixture) importedTemplate() awsec2.ILaunchTemplate {
	return awsec2.LaunchTemplate_FromLaunchTemplateAttributes(f.stack, str("Theirs"), &awsec2.LaunchTemplateAttributes{
		LaunchTemplateName: str("theirs"), VersionNumber: str("3"),
	})
}

func (f *fixture) either(a, b awsec2.ILaunchTemplate) awsec2.ILaunchTemplate {
	condition := awscdk.NewCfnCondition(f.stack, str("Production"), &awscdk.CfnConditionProps{
		Expression: awscdk.Fn_ConditionEquals(awscdk.Aws_REGION(), "us-east-1"),
	})
	return infra.ChooseTemplate(f.stack, "Either", condition, a, b)
}

func uses(template awsec2.ILaunchTemplate) edit {
	return func(p *infra.GroupProps) { p.LaunchTemplate = template }
}

func withUserData(data awsec2.UserData) func(*awsec2.LaunchTemplateProps) {
	return func(p *awsec2.LaunchTemplateProps) { p.UserData = data }
}

func TestInitGoesOnEveryTemplateThatTheGroupCanUse(t *testing.T) {
	for name, tt := range map[string]struct {
		edit  func(*fixture, *infra.GroupProps)
		count int
	}{
		"its own":    {func(*fixture, *infra.GroupProps) {}, 1},
		"one of two": {func(f *fixture, p *infra.GroupProps) { p.LaunchTemplate = f.either(f.template("A"), f.template("B")) }, 2},
		"mixed instances": {func(f *fixture, p *infra.GroupProps) {
			base, size := f.template("Base"), awsec2.NewInstanceType(str("t3.large"))
			p.MixedInstancesPolicy = &scaling.MixedInstancesPolicy{LaunchTemplate: base, LaunchTemplateOverrides: &[]*scaling.LaunchTemplateOverrides{
				{InstanceType: size}, {InstanceType: size, LaunchTemplate: base},
				{InstanceType: size, LaunchTemplate: f.either(f.template("A"), f.template("B", func(p *awsec2.LaunchTemplateProps) { p.SecurityGroup = nil }))},
			}}
			p.Attach = []infra.Attach{{TargetGroup: f.targetGroup()}}
			f.listen(p.Attach[0].TargetGroup.(elbv2.IApplicationTargetGroup))
		}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.group(func(p *infra.GroupProps) { tt.edit(f, p) })
			template := f.synth()
			if len(template.ids(launchTemplate)) != tt.count || len(template.ids(policy)) != tt.count {
				t.Fatalf("want %d templates and policies in %s", tt.count, template)
			}
			for _, id := range template.ids(launchTemplate) {
				template.at("Resources/" + id + "/" + initMetadata).has("hello")
				template.at("Resources/"+id+"/"+userData).has("--resource '"+id+"' -c 'default'", "Key=belay:ready")
				template.the(group).at("Properties").has(id)
			}
		})
	}
}

func TestAConditionChoosesTheTemplateAndItsVersion(t *testing.T) {
	f := newFixture(t)
	f.group(uses(f.either(f.template("A"), f.template("B"))))
	template := f.synth()
	ids := template.ids(launchTemplate)
	template.the(group).at("Properties/LaunchTemplate").is(`{LaunchTemplateId: {Fn::If: [Production, {Ref: %s}, {Ref: %s}]},
		Version: {Fn::If: [Production, {Fn::GetAtt: [%[1]s, LatestVersionNumber]}, {Fn::GetAtt: [%[2]s, LatestVersionNumber]}]}}`, ids[0], ids[1])
}

func TestInitRunsLastInAGroupThatMakesItsOwnTemplate(t *testing.T) {
	f := newFixture(t)
	g := f.group(noInit, func(p *infra.GroupProps) {
		p.MachineImage, p.InstanceType = f.image(), awsec2.NewInstanceType(str("t3.small"))
	})
	g.ApplyCloudFormationInit(initWith("hello"), nil)
	g.AddUserData(str("install cfn-bootstrap"))
	template := f.synth()
	template.has(`install cfn-bootstrap\n# init fingerprint`, "--resource '"+template.id(group))
	template.the(group).has("hello", "AutoScalingRollingUpdate")
}

func TestTemplatesThatShareUserDataRunInitOnce(t *testing.T) {
	f := newFixture(t)
	role, shared := f.role("Role"), withUserData(awsec2.UserData_ForLinux(nil))
	same := func(p *awsec2.LaunchTemplateProps) { p.Role = role }
	f.group(uses(f.either(f.template("A", shared, same), f.template("B", shared, same))))
	template := f.synth()
	template.the(group).at(initMetadata).has("hello")
	if n := strings.Count(template.String(), "--resource '"+template.id(group)); n != 2 {
		t.Errorf("two templates run init %d times", n)
	}
}

func TestWindowsReportsThroughPowerShell(t *testing.T) {
	f := newFixture(t)
	f.group(uses(f.template("Windows", func(p *awsec2.LaunchTemplateProps) {
		p.MachineImage = awsec2.MachineImage_LatestWindows(awsec2.WindowsVersion_WINDOWS_SERVER_2022_ENGLISH_FULL_BASE, nil)
	})))
	template := f.synth()
	template.the(launchTemplate).at(userData).has("<powershell>", "cfn-init.exe", "New-EC2Tag", "</powershell>")
	template.lacks("cfn-signal")
}

func TestInitOptionsReachTheCommand(t *testing.T) {
	f := newFixture(t)
	config := awsec2.NewInitConfig(&[]awsec2.InitElement{awsec2.InitCommand_ShellCommand(str("true"), nil)})
	f.group(func(p *infra.GroupProps) {
		p.ReadyTag = "up"
		p.Init = awsec2.CloudFormationInit_FromConfigSets(&awsec2.ConfigSetProps{
			Configs: &map[string]awsec2.InitConfig{"a": config}, ConfigSets: &map[string]*[]*string{"base": jsii.Strings("a"), "web": jsii.Strings("a")},
		})
		p.InitOptions = &scaling.ApplyCloudFormationInitOptions{
			ConfigSets: jsii.Strings("base", "web"), IncludeRole: jsii.Bool(true), IncludeUrl: jsii.Bool(true),
			IgnoreFailures: jsii.Bool(true), PrintLog: jsii.Bool(false), EmbedFingerprint: jsii.Bool(false),
		}
	})
	template := f.synth()
	script := template.the(launchTemplate).at(userData)
	script.has("-c 'base,web'", "--role", "--url", "Key=up")
	for _, unwanted := range []string{"exited with", "cfn-init.log", "fingerprint"} {
		script.lacks(unwanted)
	}
	template.the(policy).has(`"aws:TagKeys":["up"]`)
	template.the(spec.TypeLaunchRule).at("Properties/ReadyTag").is("up")
}

func TestAnInstanceMaySetOneTagOnItselfAndSendsNoSignal(t *testing.T) {
	const arn = `{Fn::Join: ["", ["arn:", {Ref: "AWS::Partition"}, ":ec2:", {Ref: "AWS::Region"}, ":", {Ref: "AWS::AccountId"}, `
	const tag = `{Effect: Allow, Action: "ec2:CreateTags", Resource: ` + arn + `":instance/*"]]}, Condition: {
		ArnEquals: {"ec2:SourceInstanceARN": ` + arn + `":instance/${ec2:InstanceID}"]]}},
		"ForAllValues:StringEquals": {"aws:TagKeys": ["belay:ready"]}, "Null": {"aws:TagKeys": "false"}}}`
	t.Run("with init", func(t *testing.T) {
		f := newFixture(t)
		f.group()
		template := f.synth()
		template.the(policy).at("Properties/PolicyDocument/Statement").is(
			`[%s, {Effect: Allow, Action: "cloudformation:DescribeStackResource", Resource: {Ref: "AWS::StackId"}}]`, tag)
		template.lacks("cfn-signal")
	})
	t.Run("with signals alone", func(t *testing.T) {
		f := newFixture(t)
		f.group(noInit)
		template := f.synth()
		template.the(policy).at("Properties/PolicyDocument/Statement").is("[%s]", tag)
		template.the(spec.TypeLaunchRule).has(`"Signal":true`)
		template.lacks("ReadyTag") // nothing would set it
	})
}

func TestOnlyAChangeToTheInitChangesTheTemplate(t *testing.T) {
	asset := filepath.Join(t.TempDir(), "app.conf")
	script := func(content, assetContent string) string {
		if err := os.WriteFile(asset, []byte(assetContent), 0o600); err != nil {
			t.Fatal(err)
		}
		f := newFixture(t)
		f.group(uses(f.either(f.template("A"), f.template("B"))), func(p *infra.GroupProps) {
			p.Init = initWith(content)
			p.Init.AddConfig(str("files"), awsec2.NewInitConfig(&[]awsec2.InitElement{awsec2.InitFile_FromAsset(str("/app.conf"), &asset, nil)}))
		})
		template := f.synth()
		for i, id := range template.ids(launchTemplate) {
			template.at("Resources/" + id + "/Metadata/AWS::CloudFormation::Authentication").has(template.ids("AWS::IAM::Role")[i])
			template.at("Resources/" + template.ids(policy)[i]).has("s3:GetObject")
		}
		return template.at("Resources/" + template.ids(launchTemplate)[1] + "/" + userData).String()
	}
	first := script("a", "a")
	if first != script("a", "a") || first == script("b", "a") || first == script("a", "b") {
		t.Error("the user data does not follow the init's content")
	}
}

func TestAnImportedTemplateGetsCommandsAndPermissionsToAdd(t *testing.T) {
	f := newFixture(t)
	role := awsiam.Role_FromRoleName(f.stack, str("Role"), str("theirs"), nil)
	setup := f.group(uses(f.importedTemplate())).Setup(awsec2.OperatingSystemType_LINUX, role)
	template := f.synth()
	template.the(group).at(initMetadata).has("hello")
	template.lacks(policy)
	part{t, f.stack.Resolve(setup.Commands)}.has("# init fingerprint", "--stack 'App' --resource '"+template.id(group)+"'", "Key=belay:ready")
	document := awsiam.NewPolicyDocument(&awsiam.PolicyDocumentProps{Statements: &setup.Statements})
	statements := part{t, f.stack.Resolve(document)}
	statements.has("ec2:CreateTags", "cloudformation:DescribeStackResource")
	statements.lacks("SignalResource")
}
