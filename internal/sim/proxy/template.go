package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/smithy-go"
	"go.yaml.in/yaml/v3"
)

// MiniStack's CloudFormation cannot make the resources that the model holds.
// So on the way in, each of them becomes a custom resource of the function
// below, which MiniStack runs by posting its events back to the proxy.
const resourceFunction = "local-stack-resources"

func (r *region) stackCall(ctx context.Context, form url.Values) (smithy.Serializable, error) {
	switch form.Get("Action") {
	case "SignalResource":
		if r.signal(form) {
			return &cfn.SignalResourceOutput{}, nil
		}
	case "CreateStack", "UpdateStack", "CreateChangeSet":
		r.rewrite(ctx, form)
	case "ExecuteChangeSet": // the mirror follows stacks by name
		if set, err := r.mirror.stacks.DescribeChangeSet(ctx, &cfn.DescribeChangeSetInput{ChangeSetName: new(form.Get("ChangeSetName"))}); err == nil && !form.Has("StackName") {
			form.Set("StackName", optional(set.StackName))
		}
	}
	return nil, errUpstream
}

// rewrite changes the request's template, if it has a resource of the model's.
func (r *region) rewrite(ctx context.Context, form url.Values) {
	var document yaml.Node
	if yaml.Unmarshal(r.templateOf(form), &document) != nil || len(document.Content) == 0 {
		return // MiniStack says what is wrong with it
	}
	root, changed := document.Content[0], false
	for _, resource := range child(root, "Resources").Content {
		kind := child(resource, "Type")
		if provisioners[customType(kind.Value)] == nil || !strings.HasPrefix(kind.Value, "AWS::") {
			continue
		}
		kind.Value, changed = customType(kind.Value), true
		if child(resource, "Properties").IsZero() {
			set(resource, "Properties", &yaml.Node{Kind: yaml.MappingNode})
		}
		properties := child(resource, "Properties")
		set(properties, "ServiceToken", text("arn:aws:lambda:"+r.upstream.Region+":"+r.proxy.model.ID()+":function:"+resourceFunction))
		for _, policy := range []string{"CreationPolicy", "UpdatePolicy"} {
			if value := child(resource, policy); !value.IsZero() {
				set(properties, policy, value)
			}
		}
	}
	if changed {
		root.Style = 0 // or MiniStack would take it for JSON
		form.Set("TemplateBody", string(must(yaml.Marshal(root))))
		form.Del("TemplateURL")
		r.createFunction(ctx)
	}
}

func customType(native string) string {
	return "Custom::" + strings.ReplaceAll(strings.TrimPrefix(native, "AWS::"), "::", "-")
}

// templateOf reads a TemplateURL from MiniStack's S3, whatever host it names.
func (r *region) templateOf(form url.Values) []byte {
	if !form.Has("TemplateURL") {
		return []byte(form.Get("TemplateBody"))
	}
	address := must(url.Parse(form.Get("TemplateURL")))
	object := address.EscapedPath()
	if bucket, _, hosted := strings.Cut(address.Host, ".s3."); hosted {
		object = "/" + bucket + object
	}
	reply := must(http.Get(*r.upstream.BaseEndpoint + "/" + strings.TrimPrefix(object, "/")))
	defer reply.Body.Close()
	return must(io.ReadAll(reply.Body))
}

func (r *region) createFunction(ctx context.Context) {
	self := ctx.Value(http.LocalAddrContextKey).(net.Addr)
	_, err := lambda.NewFromConfig(r.upstream).CreateFunction(ctx, &lambda.CreateFunctionInput{
		FunctionName: new(resourceFunction), Role: new("arn:aws:iam::" + r.proxy.model.ID() + ":role/" + resourceFunction),
		Runtime: types.RuntimeProvidedal2023, Handler: new("bootstrap"), Timeout: new(int32(30)), Code: &types.FunctionCode{ZipFile: emptyZip},
		Environment: &types.Environment{Variables: map[string]string{
			"MINISTACK_LAMBDA_PROXY_URL": "http://" + self.String() + "/_local/resources/" + r.upstream.Region,
		}},
	})
	if _, exists := errors.AsType[*types.ResourceConflictException](err); err != nil && !exists {
		panic(err)
	}
}

var emptyZip = append([]byte("PK\x05\x06"), make([]byte, 18)...)

// child returns a mapping's value, or a zero node.
func child(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if len(pair) == 2 && pair[0].Value == key {
			return pair[1]
		}
	}
	return &yaml.Node{}
}

func set(mapping *yaml.Node, key string, value *yaml.Node) {
	mapping.Content = append(mapping.Content, text(key), value)
}

func text(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }
