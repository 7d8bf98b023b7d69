package template

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-aws/belay/internal/spec"
)

// longestText is more than any property takes, and stops nested functions from
// doubling a text without end.
const longestText = 1 << 17

// noValue is AWS::NoValue, which removes the key or entry that holds it.
type noValue struct{}

// evaluator turns nodes into what spec.Parse takes.
type evaluator struct {
	*Template
	Values
	truths map[string]truth
	// undecided are the conditions that an Fn::If asked about in vain.
	undecided []string
	// defaulted is whether a parameter's default was passed over.
	defaulted bool
}

func (t *Template) evaluator(values Values) *evaluator {
	return &evaluator{Template: t, Values: values, truths: map[string]truth{}}
}

func (e *evaluator) value(n *node) any {
	if name, argument := n.call(); name != "" {
		return e.function(name, argument)
	}
	if n.get("Fn::Transform") != nil {
		return spec.Unknown{Source: "Fn::Transform", Optional: true}
	}
	return convert(n, e.value)
}

// literal is for Mappings, where CloudFormation evaluates nothing.
func literal(n *node) any { return convert(n, literal) }

func convert(n *node, inner func(*node) any) any {
	switch {
	case n == nil || n.kind == null:
		return nil
	case n.kind == scalar:
		return text(n.text)
	case n.kind == sequence:
		list := make([]any, 0, len(n.items))
		for _, item := range n.items {
			if value := inner(item); value != (noValue{}) {
				list = append(list, value)
			}
		}
		return list
	}
	fields := make(map[string]any, len(n.keys))
	for i, key := range n.keys {
		if value := inner(n.items[i]); value != (noValue{}) {
			fields[key.text] = value
		}
	}
	return fields
}

// text returns a text, unless it is a dynamic reference.
func text(s string) any {
	if strings.Contains(s, "{{resolve:") {
		return spec.Unknown{Source: s}
	}
	return s
}

func (e *evaluator) function(name string, argument *node) any {
	switch name {
	case "Ref":
		if target, ok := e.value(argument).(string); ok {
			return e.ref(target)
		}
		return spec.Unknown{}
	case "Fn::If":
		return e.choose(argument)
	case "Fn::Sub":
		return e.sub(argument)
	}
	value := e.value(argument)
	args, _ := value.([]any)
	var result any
	switch {
	case name == "Fn::GetAtt":
		if args != nil {
			value = join(".", args)
		}
		if attribute, ok := value.(string); ok {
			return e.lookup(attribute)
		}
	case name == "Fn::ImportValue":
		if export, ok := value.(string); ok {
			return e.lookup("ImportValue " + export)
		}
	case name == "Fn::FindInMap":
		result = e.findInMap(args)
	case len(args) == 2:
		result = pure(name, args[0], args[1])
	}
	if result != nil {
		return result
	}
	return unknown(strings.TrimPrefix(name, "Fn::") + " " + spell(value))
}

// pure evaluates a function of two arguments, or returns nil.
func pure(name string, first, second any) any {
	word, known := first.(string)
	list, isList := second.([]any)
	whole, isText := second.(string)
	switch i, err := strconv.Atoi(word); {
	case !known:
	case name == "Fn::Join" && isList:
		return join(word, list)
	case name == "Fn::Select" && err == nil && i >= 0 && i < len(list):
		return list[i]
	case name == "Fn::Split" && isText && word != "":
		return split(whole, word, func(s string) string { return s })
	}
	return nil
}

func split(whole, separator string, clean func(string) string) (list []any) {
	for part := range strings.SplitSeq(whole, separator) {
		list = append(list, clean(part))
	}
	return list
}

// join is Fn::Join. One unknown among empty texts stays the same unknown.
func join(separator string, parts []any) any {
	var out strings.Builder
	var unknowns []any
	for i, part := range parts {
		if i > 0 {
			out.WriteString(separator)
		}
		if _, known := part.(string); !known {
			unknowns = append(unknowns, part)
		}
		if out.WriteString(spell(part)); out.Len() > longestText {
			return spec.Unknown{}
		}
	}
	if len(unknowns) == 0 {
		return text(out.String())
	}
	if only, ok := unknowns[0].(spec.Unknown); ok && out.String() == spell(only) {
		return only
	}
	return unknown(out.String())
}

// spell words a value so that equal values, known or not, read the same.
func spell(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case spec.Unknown:
		return "${" + v.Source + "}"
	case []any:
		parts := make([]string, len(v))
		for i, part := range v {
			parts[i] = spell(part)
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return fmt.Sprint(value)
}

// unknown names a value after its source, unless part of that has no name.
func unknown(source string) spec.Unknown {
	if len(source) > longestText || strings.Contains(source, "${}") {
		return spec.Unknown{}
	}
	return spec.Unknown{Source: source}
}

func (e *evaluator) lookup(name string) any {
	if e.Lookup != nil {
		if value, ok := e.Lookup(name); ok {
			return value
		}
	}
	return spec.Unknown{Source: name}
}

func (e *evaluator) ref(name string) any {
	parameter := e.root.get("Parameters").get(name)
	switch {
	case name == "AWS::NoValue":
		return noValue{}
	case parameter == nil:
		return e.lookup(name)
	}
	kind, fallback := parameter.get("Type").word(), parameter.get("Default")
	value, given := e.Parameters[name]
	if !given && fallback != nil && e.Defaults {
		value = fallback.text
	}
	word, known := value.(string)
	switch {
	case strings.HasPrefix(kind, "AWS::SSM::Parameter::Value"):
		return spec.Unknown{Source: name}
	case !known:
		e.defaulted = e.defaulted || !given && fallback.word() != ""
		// An empty default is how a template leaves a property unset.
		return spec.Unknown{Source: name, Optional: fallback != nil && fallback.text == ""}
	case kind == "CommaDelimitedList" || strings.HasPrefix(kind, "List<"):
		return split(word, ",", strings.TrimSpace)
	}
	return text(word)
}

var variable = regexp.MustCompile(`\$\{([^}]*)\}`)

// substitution returns the text of an Fn::Sub and its own variables.
func substitution(argument *node) (string, *node) {
	if argument.kind == sequence {
		return argument.at(0).word(), argument.at(1)
	}
	return argument.text, nil
}

func (e *evaluator) sub(argument *node) any {
	format, own := substitution(argument)
	if format == "" {
		return spec.Unknown{}
	}
	variables, _ := convert(own, e.value).(map[string]any)
	var parts []any
	end := 0
	for _, at := range variable.FindAllStringSubmatchIndex(format, -1) {
		name := strings.TrimSpace(format[at[2]:at[3]])
		value, ok := variables[name]
		if escaped, is := strings.CutPrefix(name, "!"); is {
			value = "${" + escaped + "}"
		} else if !ok {
			value = e.ref(name)
		}
		parts, end = append(parts, format[end:at[0]], value), at[1]
	}
	return join("", append(parts, format[end:]))
}

func (e *evaluator) findInMap(args []any) any {
	if len(args) < 3 {
		return nil
	}
	n := e.root.get("Mappings")
	for _, arg := range args[:3] {
		key, known := arg.(string)
		if !known {
			return nil
		}
		n = n.get(key)
	}
	if options, ok := args[len(args)-1].(map[string]any); ok && n == nil {
		return options["DefaultValue"]
	}
	return literal(n)
}

// choose is Fn::If.
func (e *evaluator) choose(argument *node) any {
	name := argument.at(0).word()
	switch e.condition(name) {
	case yes:
		return e.value(argument.at(1))
	case no:
		return e.value(argument.at(2))
	}
	if !slices.Contains(e.undecided, name) {
		e.undecided = append(e.undecided, name)
	}
	return spec.Unknown{Source: "If " + name, Optional: true}
}
