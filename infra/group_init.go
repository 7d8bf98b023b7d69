package infra

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/belay-aws/belay/infra/internal/boot"
)

const initKey = "AWS::CloudFormation::Init"

// Setup is what an instance needs in order to run init and report.
type Setup struct {
	// Commands go at the end of the user data. Without init they report "ok".
	Commands []*string
	// Statements go in a policy of the instance's role.
	Statements []awsiam.PolicyStatement
}

// Setup returns what to add to a launch template that the group cannot change,
// such as an imported one, given its operating system and role. The commands
// change whenever the init does; the template's new version then replaces the
// instances.
func (g *Group) Setup(os awsec2.OperatingSystemType, role awsiam.IRole) Setup {
	g.setUp = true
	// The commands may end up in another stack, so they spell out this one's name.
	return g.setup(machine{holder: g.resource(), os: os, role: role}, g.Stack().StackName())
}

// machine is one way in which the group launches an instance.
type machine struct {
	holder   awscdk.CfnResource // the resource whose metadata has the init
	os       awsec2.OperatingSystemType
	role     awsiam.IRole
	userData awsec2.UserData
}

// binding is the init as it was put on one holder.
type binding struct {
	machine
	fingerprint string
	statements  []awsiam.PolicyStatement
}

// setUpInstances gives each machine its permissions and, with init, its commands.
func (g *Group) setUpInstances() {
	// Init and the report both call AWS, and CDK's group does not wait for a way there.
	g.resource().Node().AddDependency(g.props.Vpc.SelectSubnets(g.props.VpcSubnets).InternetConnectivityEstablished)
	var done []awsec2.UserData
	for _, m := range g.machines() {
		setup := g.setup(m, awscdk.Aws_STACK_NAME())
		for _, statement := range setup.Statements {
			m.role.AddToPrincipalPolicy(statement)
		}
		if g.props.Init == nil || slices.Contains(done, m.userData) {
			continue
		}
		if m.userData != nil {
			m.userData.AddCommands(setup.Commands...)
			done = append(done, m.userData)
			continue
		}
		userData := awsec2.UserData_ForOperatingSystem(m.os)
		userData.AddCommands(setup.Commands...)
		m.holder.AddPropertyOverride(jsii.String("LaunchTemplateData.UserData"), awscdk.Fn_Base64(userData.Render()))
	}
}

// machines returns those that the group can change, and refuses the others if
// the rule would wait for a tag that they never set.
func (g *Group) machines() []machine {
	if len(g.templates) == 0 {
		return []machine{{g.resource(), g.OsType(), g.Role(), g.UserData()}}
	}
	var all []machine
	for _, template := range g.templates {
		own, ok := template.(awsec2.LaunchTemplate)
		switch {
		case ok && own.Role() != nil:
			all = append(all, machine{own.Node().DefaultChild().(awscdk.CfnResource), own.OsType(), own.Role(), own.UserData()})
		case g.awaitedTag() == "":
		case ok:
			refuse(g, "the launch template %s has no role, so its instances cannot report: give it a Role", *template.Node().Path())
		case !g.setUp:
			refuse(g, "the launch template %s is imported, so its instances would never report: "+
				"add the commands and statements of the group's Setup to it", *template.Node().Path())
		}
	}
	// One user data can name only one holder, and the group exists under any condition.
	for i := range all {
		for j := range i {
			if all[i].userData != nil && all[i].userData == all[j].userData {
				all[i].holder, all[j].holder = g.resource(), g.resource()
			}
		}
	}
	return all
}

// plainWord is safe as it stands in a shell, in PowerShell and in a policy.
var plainWord = regexp.MustCompile(`^[\w.:/@+-]+$`)

func (g *Group) setup(m machine, stackName *string) Setup {
	script := boot.Script{Windows: m.os == awsec2.OperatingSystemType_WINDOWS, Region: *g.Stack().Region(), Tag: g.reportTag()}
	if !plainWord.MatchString(script.Tag) {
		refuse(g, "ReadyTag %q goes into commands and a policy: use only letters, digits and _ . : / @ + -", script.Tag)
	}
	statements := []awsiam.PolicyStatement{g.tagItself()}
	switch {
	case g.props.Init == nil:
	case m.role == nil || !script.Windows && m.os != awsec2.OperatingSystemType_LINUX:
		refuse(g, "init for %s needs a role, and to know whether it runs on Linux or Windows: "+
			"give the launch template a MachineImage, or pass both to Setup", *m.holder.Node().Path())
	default:
		b := g.bind(m)
		script.Init, statements = g.initCommand(b, *stackName), append(statements, b.statements...)
	}
	return Setup{*jsii.Strings(script.Lines()...), statements}
}

// tagItself allows one tag, on the instance that asks and no other.
func (g *Group) tagItself() awsiam.PolicyStatement {
	instance := func(id string) *string {
		return g.Stack().FormatArn(&awscdk.ArnComponents{Service: jsii.String("ec2"), Resource: jsii.String("instance"), ResourceName: &id})
	}
	return awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Actions:   jsii.Strings("ec2:CreateTags"),
		Resources: &[]*string{instance("*")},
		Conditions: &properties{
			// The first key is the caller, and the variable is the instance being tagged.
			"ArnEquals":                 properties{"ec2:SourceInstanceARN": instance("${ec2:InstanceID}")},
			"ForAllValues:StringEquals": properties{"aws:TagKeys": []any{g.reportTag()}},
			"Null":                      properties{"aws:TagKeys": "false"},
		},
	})
}

var fingerprintLine = regexp.MustCompile(`# fingerprint: (\w+)`)

// bind has CDK put the init on the machine's holder. CDK also writes commands
// and a policy with which the instance would signal, so it gets stand-ins for
// the user data and the role, and only what init needs is taken from them.
func (g *Group) bind(m machine) binding {
	if b, ok := g.setups[m.holder]; ok {
		if b.os != m.os || b.role != m.role {
			refuse(g, "launch templates that are imported or share one UserData must have the same role and operating system: "+
				"define them in this app, each with its own UserData")
		}
		return b
	}
	b := binding{machine: m}
	if m.holder.GetMetadata(jsii.String(initKey)) != nil {
		refuse(g, "init is applied twice to %s: give each group its own launch template", *m.holder.Node().Path())
		return b
	}
	withScratch(g, func(scratch constructs.Construct) {
		role := awsiam.Role_FromRoleName(scratch, jsii.String("Role"), m.role.RoleName(), nil)
		userData := awsec2.UserData_ForOperatingSystem(m.os)
		g.props.Init.Attach(m.holder, &awsec2.AttachInitOptions{InstanceRole: role, Platform: m.os, UserData: userData})
		b.fingerprint = fingerprintLine.FindStringSubmatch(*userData.Render())[1]
		b.statements = initStatements((*role.Node().Children())[0].(awsiam.Policy))
	})
	g.setups[m.holder] = b
	return b
}

func initStatements(policy awsiam.Policy) []awsiam.PolicyStatement {
	var kept []awsiam.PolicyStatement
	for _, statement := range policy.Document().ToJSON().(properties)["Statement"].([]any) {
		s := awsiam.PolicyStatement_FromJson(statement)
		actions := slices.DeleteFunc(*s.Actions(), func(action *string) bool { return *action == "cloudformation:SignalResource" })
		kept = append(kept, s.Copy(&awsiam.PolicyStatementProps{Actions: &actions}))
	}
	return kept
}

func (g *Group) initCommand(b binding, stackName string) *boot.Init {
	o := cmp.Or(g.props.InitOptions, &awsautoscaling.ApplyCloudFormationInitOptions{})
	is := func(option *bool, fallback bool) bool { return *cmp.Or(option, &fallback) }
	init := &boot.Init{
		Stack: stackName, Resource: *b.holder.LogicalId(),
		ConfigSets:     each(*cmp.Or(o.ConfigSets, jsii.Strings("default")), func(name *string) string { return strings.TrimSpace(*name) }),
		IgnoreFailures: is(o.IgnoreFailures, false), PrintLog: is(o.PrintLog, true),
	}
	if is(o.EmbedFingerprint, true) {
		init.Fingerprint = b.fingerprint
	}
	if is(o.IncludeRole, false) {
		init.Role = *b.role.RoleName()
	}
	if is(o.IncludeUrl, false) {
		init.URL = "https://cloudformation." + *g.Stack().Region() + "." + *g.Stack().UrlSuffix()
	}
	g.checkConfigSets(b.holder, init.ConfigSets)
	return init
}

func (g *Group) checkConfigSets(holder awscdk.CfnResource, chosen []string) {
	metadata, _ := g.Stack().Resolve(holder.GetMetadata(jsii.String(initKey))).(properties)
	defined, _ := metadata["configSets"].(properties)
	names := strings.Join(slices.Sorted(maps.Keys(defined)), ", ")
	if len(chosen) == 0 {
		refuse(g, "InitOptions.ConfigSets is empty: choose from %s", names)
	}
	for _, name := range chosen {
		if _, ok := defined[name]; !ok && !isToken(name) {
			refuse(g, "the init has no config set %q: set InitOptions.ConfigSets to some of %s", name, names)
		}
	}
}
