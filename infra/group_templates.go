package infra

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
)

type choice struct {
	awsec2.ILaunchTemplate
	branches []awsec2.ILaunchTemplate
}

// ChooseTemplate is one of two launch templates, chosen at deployment by a
// condition. It is for the props of a Group, which sets up both.
func ChooseTemplate(scope constructs.Construct, id string, condition awscdk.CfnCondition, ifTrue, ifFalse awsec2.ILaunchTemplate) awsec2.ILaunchTemplate {
	either := func(a, b *string) *string {
		if a == nil || b == nil {
			return nil
		}
		return awscdk.Token_AsString(awscdk.Fn_ConditionIf(condition.LogicalId(), a, b), nil)
	}
	attributes := &awsec2.LaunchTemplateAttributes{
		LaunchTemplateId: either(ifTrue.LaunchTemplateId(), ifFalse.LaunchTemplateId()),
		VersionNumber:    either(ifTrue.VersionNumber(), ifFalse.VersionNumber()),
	}
	if (ifTrue.LaunchTemplateId() == nil) != (ifFalse.LaunchTemplateId() == nil) {
		refuse(scope, "%s: one launch template has an id and the other only a name: import it by its id", id)
		return ifTrue
	}
	if attributes.LaunchTemplateId == nil {
		attributes.LaunchTemplateName = either(ifTrue.LaunchTemplateName(), ifFalse.LaunchTemplateName())
	}
	chosen := awsec2.LaunchTemplate_FromLaunchTemplateAttributes(scope, &id, attributes)
	return choice{chosen, []awsec2.ILaunchTemplate{ifTrue, ifFalse}}
}

// collectTemplates notes every template that the group can use, and leaves in
// props only what CDK understands. It copies whatever it changes.
func (g *Group) collectTemplates(props *awsautoscaling.AutoScalingGroupProps) {
	props.LaunchTemplate = g.collect(props.LaunchTemplate)
	if props.MixedInstancesPolicy == nil {
		return
	}
	mixed := *props.MixedInstancesPolicy
	props.MixedInstancesPolicy = &mixed
	mixed.LaunchTemplate = g.collect(mixed.LaunchTemplate)
	if mixed.LaunchTemplateOverrides == nil {
		return
	}
	overrides := each(*mixed.LaunchTemplateOverrides, func(o *awsautoscaling.LaunchTemplateOverrides) *awsautoscaling.LaunchTemplateOverrides {
		override := *o
		override.LaunchTemplate = g.collect(o.LaunchTemplate)
		return &override
	})
	mixed.LaunchTemplateOverrides = &overrides
}

func (g *Group) collect(template awsec2.ILaunchTemplate) awsec2.ILaunchTemplate {
	if c, ok := template.(choice); ok {
		for _, branch := range c.branches {
			g.collect(branch)
		}
		return c.ILaunchTemplate
	}
	if template != nil && !slices.Contains(g.templates, template) {
		g.templates = append(g.templates, template)
	}
	return template
}

// Connections covers the security groups of every launch template that the
// group can use, where CDK's covers one.
func (g *Group) Connections() awsec2.Connections {
	if len(g.templates) == 0 {
		return g.AutoScalingGroup.Connections()
	}
	if g.connections == nil {
		g.connections = awsec2.NewConnections(nil)
		for _, template := range g.templates {
			g.connections.AddSecurityGroup(securityGroups(template)...)
		}
	}
	return g.connections
}

func securityGroups(template awsec2.ILaunchTemplate) []awsec2.ISecurityGroup {
	own, ok := template.(awsec2.LaunchTemplate)
	if !ok {
		return nil
	}
	// A template without a security group says so only by throwing.
	defer func() { _ = recover() }()
	return *own.Connections().SecurityGroups()
}
