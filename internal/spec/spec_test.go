package spec_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/spec"
)

// sample is a resource's type, without its prefix, then its properties in
// YAML's flow style. The word _x is an unknown value from source x, and __x an
// optional one.
type sample string

func (s sample) split(t testing.TB) (string, map[string]any) {
	t.Helper()
	name, body, _ := strings.Cut(string(s), " ")
	var properties map[string]any
	if err := yaml.Unmarshal([]byte("{"+body+"}"), &properties); err != nil {
		t.Fatal(err)
	}
	withUnknowns(properties)
	return "Custom::Belay" + name, properties
}

func withUnknowns(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key := range v {
			v[key] = withUnknowns(v[key])
		}
	case []any:
		for i := range v {
			v[i] = withUnknowns(v[i])
		}
	case string:
		if source, ok := strings.CutPrefix(v, "_"); ok {
			return spec.Unknown{Source: source, Optional: strings.HasPrefix(source, "_")}
		}
	}
	return value
}

func (s sample) parse(t testing.TB) spec.Resource {
	t.Helper()
	resource, err := spec.Parse(s.split(t))
	if err != nil {
		t.Fatalf("%s: %v", s, err)
	}
	return resource
}

const (
	targets  = "Targets TargetGroup: web, "
	rule     = "LaunchRule Match: {Stack: app}, "
	balancer = "LoadBalancer Name: web, "
	table    = "RouteTable RouteTable: public, "
)

// spellings pairs input as people type it with the same input, clean and with
// its defaults written out.
var spellings = map[string][2]sample{
	"targets have defaults": {targets + "Targets: [a]",
		targets + "Targets: [{Id: a, Mode: attach}], WaitFor: healthy, MinHealthyPercent: 100, Mode: attach, Drift: report, OnDelete: restore"},
	"names and words take any case": {"Targets targetgroup: web, ' TARGETS ': [], waitfor: Registered, region: US-East-1",
		targets + "Targets: [], WaitFor: registered, Region: us-east-1"},
	"ids are trimmed and lowered":  {targets + `Targets: [" I-0123ABCD\r\n"]`, targets + "Targets: [i-0123abcd]"},
	"numbers may be strings":       {targets + `Targets: [{Id: a, Port: " 80 "}], MinHealthyPercent: "50.0"`, targets + "Targets: [{Id: a, Port: 80}], MinHealthyPercent: 50"},
	"a list may have commas":       {targets + `Targets: "a, b,c,"`, targets + "Targets: [a, b, c]"},
	"a list may have lines":        {targets + `Targets: "a,\r\n\r\nb\r\n"`, targets + "Targets: [a, b]"},
	"a list may be a single value": {targets + "Targets: {Id: a}", targets + "Targets: [a]"},
	"addresses are canonical":      {targets + `Targets: ["2001:DB8:0::1"]`, targets + `Targets: ["2001:db8::1"]`},
	"members inherit the mode":     {targets + "Mode: verify, Targets: [a]", targets + "Mode: verify, Targets: [{Id: a, Mode: verify}]"},
	"empty options are unset":      {targets + `LoadBalancer: "", Region: " ", Timeout: "", Targets: [{Id: a, Port: ""}]`, targets + "Targets: [a]"},
	"the service token is ignored": {targets + "Targets: [], ServiceToken: x", targets + "Targets: []"},
	"durations may have units":     {targets + "Targets: [], Timeout: 10M", targets + "Targets: [], Timeout: 600"},
	"durations may be ISO 8601":    {targets + "Targets: [], Timeout: pt1m30s", targets + "Targets: [], Timeout: 90"},
	"booleans may be strings":      {rule + `Signal: "True"`, rule + "Signal: true"},
	"tags may be a list": {"LaunchRule Signal: true, Match: {Vpc: v, Tags: [{key: ' tier', value: 1}]}",
		`LaunchRule Signal: true, Match: {Vpc: v, Tags: {tier: "1"}}`},
	"a rule's links have defaults": {rule + "Attach: [{TargetGroup: g}, {Volume: v}, {NetworkInterface: {Tags: {a: b}}}]",
		rule + "OnFailure: abandon, Attach: [{TargetGroup: g, WaitFor: healthy}, {Volume: {Id: v}, Device: /dev/sdf, OnConflict: fail}," +
			"{NetworkInterface: {Tags: {a: b}}, DeviceIndex: 1}]"},
	"host bits are cleared": {table + "Routes: [{Destination: 100.64.0.18/18, Target: LOCAL}]",
		table + "Routes: [{Destination: 100.64.0.0/18, Target: local}], OnConflict: fail"},
	"main takes any case":       {"RouteTable RouteTable: Main, Vpc: v", "RouteTable RouteTable: main, Vpc: v"},
	"draining may be seconds":   {balancer + "ConnectionDraining: 1m", balancer + "ConnectionDraining: {Enabled: true, Timeout: 60}"},
	"draining may be a boolean": {balancer + `ConnectionDraining: "true"`, balancer + "ConnectionDraining: {Enabled: true, Timeout: 300}"},
	"no seconds is no draining": {balancer + "ConnectionDraining: 0", balancer + "ConnectionDraining: false"},
	"a health check has defaults": {balancer + `HealthCheck: {Target: "http:80/Up"}`,
		balancer + `HealthCheck: {Target: "HTTP:80/Up", Interval: 30, Timeout: 5, HealthyThreshold: 10, UnhealthyThreshold: 2}`},
	"a listener ends TLS": {balancer + "Listeners: {Protocol: HTTPS, LoadBalancerPort: 443, InstancePort: 80, SSLCertificateId: c}",
		balancer + "Listeners: [{Protocol: https, InstanceProtocol: http, LoadBalancerPort: 443, InstancePort: 80, SSLCertificateId: c}]"},
	"servers stay apart after delete": {`AntiAffinity Instances: "a,b"`, "AntiAffinity Instances: [a, b], OnDelete: keep"},
	"a volume has a default device":   {"Attachment Instance: a, Volume: v", "Attachment Instance: a, Volume: v, Device: /dev/sdf, OnConflict: fail"},
}

func TestInputAsTypedEqualsCleanInput(t *testing.T) {
	for name, pair := range spellings {
		t.Run(name, func(t *testing.T) {
			typed := pair[0].parse(t)
			if d := cmp.Diff(pair[1].parse(t), typed); d != "" {
				t.Errorf("(-clean +typed):\n%s", d)
			}
			survivesJSON(t, typed)
		})
	}
}

func survivesJSON(t *testing.T, resource spec.Resource) {
	t.Helper()
	data, err := json.Marshal(resource)
	if err != nil {
		t.Fatal(err)
	}
	back := reflect.New(reflect.TypeOf(resource).Elem()).Interface()
	if err := json.Unmarshal(data, back); err != nil {
		t.Fatal(err)
	}
	if d := cmp.Diff(resource, back); d != "" {
		t.Errorf("JSON changes the resource:\n%s", d)
	}
}

func TestEveryValueReachesItsField(t *testing.T) {
	got := sample(`LaunchRule ServiceTimeout: 60, Timeout: 2h, Region: eu-west-1, Drift: repair, OnDelete: keep, Revision: 7,
		Match: {Vpc: VPC-0123ABCD, Tags: {Tier: Web}, AutoScalingGroup: G, Stack: S, LogicalId: L, InstanceProfile: P},
		LaunchHook: in, TerminateHook: out, Signal: true, ReadyTag: Ready, OnFailure: continue,
		Attach: [{TargetGroup: Web, Port: 80, WaitFor: registered}, {Address: 192.0.2.1, OnConflict: replace},
		  {RouteTable: NAT-A, Destination: "::/0", DeviceIndex: 1, DisableSourceDestCheck: true, Mode: verify}]`).parse(t)
	want := &spec.LaunchRule{
		Common: spec.Common{ServiceTimeout: time.Minute, Timeout: 2 * time.Hour, Region: "eu-west-1", Mode: "attach", Drift: "repair", OnDelete: "keep", Revision: "7"},
		Match:  spec.Match{Vpc: "vpc-0123abcd", Tags: map[string]string{"Tier": "Web"}, AutoScalingGroup: "G", Stack: "S", LogicalID: "L", InstanceProfile: "P"},
		Attach: []spec.Attach{
			{TargetGroup: "Web", Port: 80, WaitFor: "registered", Mode: "attach"},
			{Address: &spec.Pick{ID: "192.0.2.1"}, OnConflict: "replace", Mode: "attach"},
			{RouteTable: "NAT-A", Destination: "::/0", DeviceIndex: 1, DisableSourceDestCheck: true, OnConflict: "fail", Mode: "verify"},
		},
		LaunchHook: "in", TerminateHook: "out", Signal: true, ReadyTag: "Ready", OnFailure: "continue",
	}
	if d := cmp.Diff(spec.Resource(want), got); d != "" {
		t.Errorf("(-want +got):\n%s", d)
	}
}

func TestUnknownValuesPassAndCountAsSet(t *testing.T) {
	for _, s := range []sample{
		"Targets TargetGroup: _g, Targets: _all, Timeout: _t, Region: _r, Mode: _m",
		"Targets LoadBalancer: __a, TargetGroup: __b, Targets: [_a, _b, __c, __c, _, _]",
		targets + "Targets: [{Id: a, Port: _p}, {Id: a, Port: _q}], ServiceTimeout: _s, Timeout: 1h",
		"LaunchRule Match: _m, Attach: _a",
		"LaunchRule Match: {Vpc: _v, Tags: {a: _b}}, Attach: [_a, {TargetGroup: _g, Mode: _m}], LaunchHook: _h",
		"LaunchRule Match: {Stack: _s, Vpc: v, Tags: [_t, {Key: _k, Value: v}]}, Signal: _s",
		rule + "Attach: [{Volume: _v}, {NetworkInterface: {Tags: _t}, DeviceIndex: _i}, {RouteTable: _t, Destination: _d}]",
		"LoadBalancer Name: _n, CreateIfMissing: true, Subnets: _s, Listeners: _l, HealthCheck: _h, ConnectionDraining: _d, Tags: _t",
		balancer + "Listeners: [_l, {Protocol: _p, LoadBalancerPort: _a, InstancePort: _b}], HealthCheck: {Target: _t, Interval: _i, Timeout: 60}",
		"RouteTable RouteTable: _t, CreateIfMissing: _c, Routes: [_r, _s, {Destination: _d, Target: _t}]",
		"Attachment Instance: _i, Volume: _v, Device: _d",
		"AntiAffinity Instances: _all",
	} {
		s.parse(t)
	}
}

func TestOnlyWritesNeedCapabilities(t *testing.T) {
	creatable := sample(balancer + "CreateIfMissing: true, Subnets: a, Listeners: _l")
	for s, want := range map[sample][]link.Capability{
		targets + "Targets: [a]":          nil,
		rule + "Attach: {TargetGroup: g}": nil,
		rule + "Attach: [{Volume: v}, {Address: a}, {RouteTable: t, Destination: 0.0.0.0/0}]": {link.Handover, link.Routes},
		rule + "Attach: [{Volume: v, Mode: verify}]":                                          nil,
		balancer:               nil,
		creatable:              {link.LoadBalancerCreation},
		table:                  {link.Routes},
		table + "Mode: verify": nil,
		table + "Mode: verify, Routes: {Destination: 0.0.0.0/0, Target: t, Mode: attach}": {link.Routes},
		"Attachment Instance: i, Address: a":                                              {link.Handover},
		"Attachment Instance: i, Address: a, Mode: verify":                                nil,
		"AntiAffinity Instances: [a, b]":                                                  {link.Placement},
		"AntiAffinity Instances: [a, b], Mode: verify":                                    nil,
	} {
		if d := cmp.Diff(want, s.parse(t).Needs()); d != "" {
			t.Errorf("%s (-want +got):\n%s", s, d)
		}
	}
}

func TestCommonPropertiesAreSalvagedFromInvalidOnes(t *testing.T) {
	for s, want := range map[sample]spec.Common{
		"Targets ondelete: KEEP, ServiceTimeout: '90', Timeout: soon, Region: [a], Mode: x, Nonsense: 1": {
			ServiceTimeout: 90 * time.Second, Mode: "attach", Drift: "report", OnDelete: "keep"},
		"AntiAffinity OnDelete: perhaps, Region: eu-west-1": {Region: "eu-west-1", Mode: "attach", Drift: "report"},
	} {
		_, properties := s.split(t)
		if d := cmp.Diff(want, spec.ParseCommon(properties)); d != "" {
			t.Errorf("%s (-want +got):\n%s", s, d)
		}
	}
}

func manyTargets(count int) map[string]any {
	members := make([]any, count)
	for i := range members {
		members[i] = fmt.Sprintf("i-%017x", i)
	}
	return map[string]any{"TargetGroup": "web", "Targets": members}
}

func TestAThousandTargetsIsTheLimit(t *testing.T) {
	if _, err := spec.Parse(spec.TypeTargets, manyTargets(1000)); err != nil {
		t.Error(err)
	}
	_, err := spec.Parse(spec.TypeTargets, manyTargets(1001))
	if want := "Targets: has 1001 entries, and the limit is 1000: list fewer"; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func BenchmarkAThousandTargets(b *testing.B) {
	properties := manyTargets(1000)
	for b.Loop() {
		if _, err := spec.Parse(spec.TypeTargets, properties); err != nil {
			b.Fatal(err)
		}
	}
}

// FuzzParse checks that any input gets a resource that can be stored, or
// problems, and is left as it was.
func FuzzParse(f *testing.F) {
	seed := func(s sample) {
		_, properties := s.split(f)
		data, _ := json.Marshal(properties)
		f.Add(data)
	}
	for _, pair := range spellings {
		seed(pair[0])
	}
	for _, mistake := range mistakes {
		seed(mistake.input)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var properties, original map[string]any
		if json.Unmarshal(data, &properties) != nil || json.Unmarshal(data, &original) != nil {
			return
		}
		spec.ParseCommon(properties)
		for _, resourceType := range spec.Types() {
			resource, err := spec.Parse(resourceType, properties)
			var problems spec.Problems
			switch {
			case err == nil:
				survivesJSON(t, resource)
			case !errors.As(err, &problems) || strings.HasPrefix(err.Error(), "the properties cannot be read"):
				t.Errorf("%s: %v", resourceType, err)
			}
		}
		if d := cmp.Diff(original, properties); d != "" {
			t.Errorf("the input changed:\n%s", d)
		}
	})
}
