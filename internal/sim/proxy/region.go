package proxy

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
	"github.com/belay-aws/belay/internal/sim/account"
)

// errUpstream means that a call is MiniStack's to answer.
var errUpstream = errors.New("not a call for the model")

// A region joins the model's Region to MiniStack's.
type region struct {
	proxy    *Proxy
	model    *account.Region
	upstream aws.Config
	mirror   *mirror
	groups   *groups
	bus      *bus
	// services holds, by API version, the values whose SDK-shaped methods answer calls.
	services map[string][]reflect.Value
	signals  sync.Map // a chan signal by stack and logical id
}

func (p *Proxy) region(name string) *region {
	model := p.model.Region(name)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.regions[name] == nil {
		r := &region{proxy: p, model: model, upstream: p.upstream.Copy()}
		r.upstream.Region = name
		r.mirror, r.groups = newMirror(model, r.upstream), &groups{region: r, byName: map[string]*group{}}
		r.bus = newBus(r.upstream)
		s := model.Services()
		r.services = map[string][]reflect.Value{
			versionELB:         {methods(s.ELB)},
			versionELBv2:       {methods(s.ELBv2)},
			versionEC2:         {methods(s.EC2), methods(compute{r})},
			versionAutoScaling: {methods(s.AutoScaling), methods(r.groups)},
		}
		p.regions[name] = r
	}
	return p.regions[name]
}

// methods keeps the static type, which for an interface hides the model's builders.
func methods[T any](service T) reflect.Value { return reflect.ValueOf(&service).Elem() }

// nativeReads have filters that only MiniStack knows, which no call of Belay's uses.
var nativeReads = []string{"DescribeVpcs", "DescribeSubnets", "DescribeSecurityGroups", "DescribeInternetGateways"}

func (r *region) answer(ctx context.Context, form url.Values) (output smithy.Serializable, err error) {
	defer recoverAs(&err)
	action, version := form.Get("Action"), form.Get("Version")
	if version == versionCloudFormation {
		return r.stackCall(ctx, form)
	}
	for _, service := range r.services[version] {
		if method := service.MethodByName(action); method.IsValid() {
			output, err = r.call(ctx, method, form)
			if refusal, ok := errors.AsType[smithy.APIError](err); ok && slices.Contains(nativeReads, action) &&
				slices.Contains([]string{"InvalidParameterValue", "VPCIdNotSpecified"}, refusal.ErrorCode()) {
				break
			}
			return output, err
		}
	}
	return nil, errUpstream
}

func (r *region) call(ctx context.Context, method reflect.Value, form url.Values) (smithy.Serializable, error) {
	input := reflect.New(method.Type().In(1).Elem())
	if err := decode(form, input.Interface().(smithy.Serializable), form.Get("Version") == versionEC2); err != nil {
		return nil, refuse("InvalidParameterValue", "%v", err)
	}
	if form.Get("DryRun") == "true" {
		return nil, refuse("DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
	}
	if err := r.mirror.refresh(ctx, strings.HasSuffix(form.Get("Action"), "Health")); err != nil {
		return nil, err
	}
	// Half the latency is the way there, and half the way back.
	trip := r.proxy.timings().latency / 2
	time.Sleep(trip)
	defer time.Sleep(trip)
	results := method.Call([]reflect.Value{reflect.ValueOf(ctx), input})
	err, _ := results[1].Interface().(error)
	if err == nil {
		showEmptyLists(results[0].Elem())
	}
	return results[0].Interface().(smithy.Serializable), err
}

// showEmptyLists makes a reply name the lists that it has nothing in, as AWS's
// do. Programs in other languages count on finding them.
func showEmptyLists(output reflect.Value) {
	for _, field := range output.Fields() {
		if field.Kind() == reflect.Slice && field.IsNil() {
			field.Set(reflect.MakeSlice(field.Type(), 0, 0))
		}
	}
}

// recoverAs turns a builder's panic, such as for an unknown subnet, into its error.
func recoverAs(err *error) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = cause
	default:
		*err = fmt.Errorf("%v", cause)
	}
}

func refuse(code, format string, args ...any) error {
	return &smithy.GenericAPIError{Code: code, Message: fmt.Sprintf(format, args...)}
}

// must passes an error to recoverAs, as the model's builders do.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// optional reads a field that may be absent.
func optional[T any](value *T) T {
	if value == nil {
		return *new(T)
	}
	return *value
}
