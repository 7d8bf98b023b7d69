package spec

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

const useRef = "use !Ref to pass a resource's id"

// referenceKind is a sort of resource that a property names by id, ARN or name.
type referenceKind struct {
	noun     string
	prefixes string // of its ids; empty if it has none
	arn      string // a pattern for the "service:resource" of its ARNs
	keyword  string // a word that stands for one, in any letter case
	ip       bool   // whether an IP address names one
}

var references = map[string]referenceKind{
	"instance":  {noun: "an instance", prefixes: "i", arn: "ec2:instance/"},
	"volume":    {noun: "a volume", prefixes: "vol", arn: "ec2:volume/"},
	"interface": {noun: "a network interface", prefixes: "eni", arn: "ec2:network-interface/"},
	"address":   {noun: "an Elastic IP address", prefixes: "eipalloc", arn: "ec2:elastic-ip/", ip: true},
	"vpc":       {noun: "a VPC", prefixes: "vpc", arn: "ec2:vpc/"},
	"subnet":    {noun: "a subnet", prefixes: "subnet", arn: "ec2:subnet/"},
	"firewall":  {noun: "a security group", prefixes: "sg", arn: "ec2:security-group/"},
	"endpoint":  {noun: "a VPC endpoint", prefixes: "vpce", arn: "ec2:vpc-endpoint/"},
	"table":     {noun: "a route table", prefixes: "rtb", arn: "ec2:route-table/", keyword: MainTable},
	"placement": {noun: "a placement group", prefixes: "pg", arn: "ec2:placement-group/"},
	"classic":   {noun: "a Classic load balancer (for other load balancers, use TargetGroup)", arn: "elasticloadbalancing:loadbalancer/[^/]+$"},
	"group":     {noun: "a target group", arn: "elasticloadbalancing:targetgroup/"},
	"scaling":   {noun: "an Auto Scaling group", arn: "autoscaling:autoScalingGroup:"},
	"stack":     {noun: "a stack", arn: "cloudformation:stack/"},
	"profile":   {noun: "an instance profile", arn: "iam:instance-profile/"},
	"cert":      {noun: "a certificate", arn: "acm:certificate/|iam:server-certificate/"},
	"target": {
		noun: "an instance, an IP address, a Lambda function or an Application Load Balancer", prefixes: "i", ip: true,
		arn: "ec2:instance/|lambda:function:|elasticloadbalancing:loadbalancer/app/",
	},
	"hop": {
		noun: "a route's target", prefixes: "i eni igw eigw nat tgw vgw pcx lgw cagw vpce", keyword: LocalTarget,
		arn: "ec2:|networkmanager:core-network/|odb:",
	},
}

var arnPatterns = func() map[string]*regexp.Regexp {
	patterns := map[string]*regexp.Regexp{}
	for _, kind := range references {
		patterns[kind.arn] = regexp.MustCompile("^(?:" + kind.arn + ")")
	}
	return patterns
}()

var (
	// Shorter ids are taken for names: nat-a and sg-db are hexadecimal too.
	ec2ID   = regexp.MustCompile(`(?i)^(i|vol|eni|eipalloc|eipassoc|vpc|vpce|subnet|sg|rtb|rtbassoc|pg|pl|lt|ami|snap|igw|eigw|nat|tgw|vgw|pcx|lgw|cagw)-[0-9a-f]{8,17}$`)
	dnsName = regexp.MustCompile(`(?i)\.(amazonaws\.com(\.cn)?|(ec2|compute)\.internal)\.?$`)
	numeric = regexp.MustCompile(`^\d+(\.\d+){3}([:/]\d+)?$`)
)

func isARN(text string) bool { return arn.IsARN(text) }

func isIP(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

// reference normalises an id, an ARN or a name. Only AWS can tell whether a
// bare word is a name or a logical id that lacks its !Ref.
func (p *parser) reference(n node, kind referenceKind) (string, error) {
	text, ok := asText(n.value)
	wrong := func(what, cure string) (string, error) {
		return "", fmt.Errorf("received %s where the id of %s belongs: %s", what, kind.noun, cure)
	}
	if ip, err := netip.ParseAddr(text); err == nil && kind.ip && ip.Zone() == "" {
		return ip.Unmap().String(), nil
	}
	switch {
	case !ok || text == "":
		return wrong(describe(n.value), useRef)
	case len(text) > 2048 || strings.ContainsFunc(text, unicode.IsControl):
		return wrong(quote(text), "give one id, ARN or name, on one line")
	case strings.Contains(text, "${"), strings.HasPrefix(text, "!"):
		return wrong("the text "+quote(text), useRef+", outside quotes, or !Sub to fill in ${…}")
	case strings.HasPrefix(strings.ToLower(text), "arn:"):
		parsed, err := arn.Parse(text)
		if err != nil || !arnPatterns[kind.arn].MatchString(parsed.Service+":"+parsed.Resource) {
			return wrong("the ARN "+quote(text), "it is malformed or of another kind of resource; "+useRef)
		}
		if parsed.Region != "" {
			p.arns = append(p.arns, placedARN{n.path, parsed.Region})
		}
	case dnsName.MatchString(text):
		return wrong("the DNS name "+quote(text), useRef)
	case kind.ip && numeric.MatchString(text):
		return wrong(quote(text), "write a plain IP address, with no prefix length, port or leading zero")
	case isIP(text):
		return wrong("the IP address "+quote(text), useRef)
	case strings.EqualFold(text, kind.keyword):
		return kind.keyword, nil
	case kind.prefixes != "" && ec2ID.MatchString(text):
		text = strings.ToLower(text)
		if prefix, _, _ := strings.Cut(text, "-"); !slices.Contains(strings.Fields(kind.prefixes), prefix) {
			return wrong(quote(text), "that is another kind of resource, so check which one !Ref names")
		}
	}
	return text, nil
}
