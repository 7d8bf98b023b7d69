package template

import (
	"slices"
	"strings"

	"github.com/belay-aws/belay/internal/spec"
)

// mentions visits each parameter or resource that n refers to.
func mentions(n *node, visit func(name string, line int)) {
	n.walk(func(n *node) {
		switch function, argument := n.call(); function {
		case "Ref", "Fn::GetAtt":
			if argument.kind == sequence {
				argument = argument.at(0)
			}
			if name, _, _ := strings.Cut(argument.word(), "."); name != "" {
				visit(name, n.line)
			}
		case "Fn::Sub":
			format, own := substitution(argument)
			for _, match := range variable.FindAllStringSubmatch(format, -1) {
				whole := strings.TrimSpace(match[1])
				if name, _, _ := strings.Cut(whole, "."); own.get(whole) == nil && !strings.HasPrefix(name, "!") {
					visit(name, n.line)
				}
			}
		}
	})
}

var functions = []string{
	"Ref", "Fn::Base64", "Fn::Cidr", "Fn::FindInMap", "Fn::GetAtt", "Fn::GetAZs", "Fn::GetStackOutput", "Fn::If", "Fn::ImportValue",
	"Fn::Join", "Fn::Length", "Fn::Select", "Fn::Split", "Fn::Sub", "Fn::ToJsonString", "Fn::Transform",
}

// checkNames finds references to what the template does not have.
func (c *checker) checkNames() {
	properties := c.resource.get("Properties")
	// A transform may add resources, conditions and functions of its own.
	if c.root.get("Transform") != nil || c.Generates {
		return
	}
	missing := func(name string, line int) {
		if c.named[name] == nil && !c.HasParameter(name) && !strings.HasPrefix(name, "AWS::") {
			c.reportf(Error, line, "", "the template has no parameter or resource named %q: correct the name, or declare it", name)
		}
	}
	mentions(properties, missing)
	for _, other := range c.resource.get("DependsOn").list() {
		missing(other.text, other.line)
	}
	declared := func(condition *node) {
		if condition != nil && c.root.get("Conditions").get(condition.text) == nil {
			c.reportf(Error, condition.line, "", "the template has no condition named %q: correct the name, or declare it", condition.text)
		}
	}
	declared(c.resource.get("Condition"))
	properties.walk(func(n *node) {
		switch name, argument := n.call(); {
		case name == "Fn::If":
			declared(argument.at(0))
		case name != "" && !slices.Contains(functions, name):
			c.reportf(Error, n.line, "", "%q is not an intrinsic function: check its spelling and letter case", strings.TrimPrefix(name, "Fn::"))
		}
	})
}

// reference is a property that names a resource, and the types whose Ref does.
type reference struct {
	path  spec.Path
	value string
	types string
}

const (
	classicType  = "AWS::ElasticLoadBalancing::LoadBalancer"
	groupType    = "AWS::ElasticLoadBalancingV2::TargetGroup"
	scalingType  = "AWS::AutoScaling::AutoScalingGroup"
	instanceType = "AWS::EC2::Instance"
)

// references lists the properties that are most often given the wrong thing.
func references(parsed spec.Resource) (all []reference) {
	add := func(value, types string, path ...spec.Segment) {
		if value != "" {
			all = append(all, reference{path, value, types})
		}
	}
	key := func(name string) spec.Segment { return spec.Segment{Key: name} }
	switch r := parsed.(type) {
	case *spec.Targets:
		add(r.LoadBalancer, classicType, key("LoadBalancer"))
		add(r.TargetGroup, groupType, key("TargetGroup"))
		for i, t := range r.Targets {
			add(t.ID, instanceType+" or AWS::ElasticLoadBalancingV2::LoadBalancer", key("Targets"), spec.Segment{Index: i})
			add(t.AutoScalingGroup, scalingType, key("Targets"), spec.Segment{Index: i}, key("AutoScalingGroup"))
		}
	case *spec.LaunchRule:
		add(r.Match.Vpc, "AWS::EC2::VPC", key("Match"), key("Vpc"))
		add(r.Match.AutoScalingGroup, scalingType, key("Match"), key("AutoScalingGroup"))
		for i, a := range r.Attach {
			add(a.LoadBalancer, classicType, key("Attach"), spec.Segment{Index: i}, key("LoadBalancer"))
			add(a.TargetGroup, groupType, key("Attach"), spec.Segment{Index: i}, key("TargetGroup"))
		}
	case *spec.RouteTable:
		add(r.Vpc, "AWS::EC2::VPC", key("Vpc"))
		for i, subnet := range r.Subnets {
			add(subnet, "AWS::EC2::Subnet", key("Subnets"), spec.Segment{Index: i})
		}
	case *spec.Attachment:
		add(r.Instance, instanceType, key("Instance"))
		add(r.Volume, "AWS::EC2::Volume", key("Volume"))
		add(r.NetworkInterface, "AWS::EC2::NetworkInterface", key("NetworkInterface"))
	case *spec.AntiAffinity:
		for i, instance := range r.Instances {
			add(instance, instanceType, key("Instances"), spec.Segment{Index: i})
		}
	}
	return all
}

// referent returns the resource whose Ref a parsed value is, if it is one.
func (t *Template) referent(value string) *resource {
	if name, ok := strings.CutPrefix(value, "${"); ok {
		return t.named[strings.TrimSuffix(name, "}")]
	}
	return nil
}

// checkReferences finds a logical id that lacks its !Ref, and a !Ref to the wrong resource.
func (c *checker) checkReferences(e *evaluator, parsed spec.Resource) {
	for _, ref := range references(parsed) {
		report := func(severity, format string, args ...any) {
			c.reportf(severity, e.locate(c.resource, ref.path), ref.path.String(), format, args...)
		}
		fits := func(r *resource) bool { return r != nil && slices.Contains(strings.Split(ref.types, " or "), r.kind) }
		switch to := c.referent(ref.value); {
		case fits(c.named[ref.value]) || c.HasParameter(ref.value):
			report(Warning, "%q will be looked up in AWS as a name: to pass the template's %[1]s, write !Ref %[1]s", ref.value)
		case to == nil:
		case to.belay():
			report(Error, "!Ref %s is that resource's physical id, which names nothing in AWS: write !GetAtt %[1]s.ResourceId", to.id)
		case strings.HasPrefix(to.kind, "AWS::") && !fits(to) && !passesOn(to.kind):
			report(Error, "!Ref %s is an %s, but an %s belongs here: refer to one, or use the property that takes it", to.id, to.kind, ref.types)
		}
	}
}

// passesOn reports whether a type's Ref can be a name, an address or an ARN that Belay takes.
func passesOn(kind string) bool {
	return kind == "AWS::CloudFormation::CustomResource" || kind == "AWS::EC2::EIP" ||
		strings.HasPrefix(kind, "AWS::Lambda::") || strings.HasPrefix(kind, "AWS::Serverless::")
}
