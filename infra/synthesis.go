package infra

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

type validation struct{ problems func() []string }

// Validate implements constructs.IValidation.
func (v *validation) Validate() *[]*string { return jsii.Strings(v.problems()...) }

// validate makes synthesis fail with the problems, under the construct's path.
func validate(c constructs.IConstruct, problems func() []string) {
	c.Node().AddValidation(&validation{problems})
}

// refuse makes synthesis fail with one message.
func refuse(c constructs.IConstruct, format string, args ...any) {
	validate(c, func() []string { return []string{fmt.Sprintf(format, args...)} })
}

type aspect struct{ run func() }

// Visit implements awscdk.IAspect.
func (a *aspect) Visit(constructs.IConstruct) { a.run() }

// later runs f once, when the app is complete, so that the order in which
// constructs were added does not matter. It runs before the app's own aspects,
// which therefore see what it adds.
func later(c constructs.IConstruct, f func()) {
	priority := *awscdk.AspectPriority_MUTATING() - 1
	awscdk.Aspects_Of(c).Add(&aspect{sync.OnceFunc(f)}, &awscdk.AspectOptions{Priority: &priority})
}

// withScratch lends a scope whose constructs never reach the template.
func withScratch(parent constructs.Construct, use func(scratch constructs.Construct)) {
	id := jsii.String("Scratch")
	use(constructs.NewConstruct(parent, id))
	parent.Node().TryRemoveChild(id)
}

func isToken(text string) bool { return *awscdk.Token_IsUnresolved(text) }

// spell returns a resolved value as JSON.
func spell(value any) string {
	text, _ := json.Marshal(value) // it came from JSON
	return string(text)
}
