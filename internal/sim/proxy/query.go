package proxy

import (
	"cmp"
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/traits"
)

// A field is a form's dotted keys as a tree: Filter.1.Name=x is three deep.
type field struct {
	text     string
	children map[string]*field
}

func parseForm(form url.Values) *field {
	root := &field{children: map[string]*field{}}
	for key := range form {
		at := root
		for part := range strings.SplitSeq(key, ".") {
			if at.children[part] == nil {
				at.children[part] = &field{children: map[string]*field{}}
			}
			at = at.children[part]
		}
		at.text = form.Get(key)
	}
	return root
}

// decode fills an SDK input from a request in the query protocol, or in EC2's
// dialect of it. The SDK's schema of the input supplies the names.
func decode(form url.Values, input smithy.Serializable, ec2 bool) error {
	var probe xmlWriter
	input.Serialize(&probe)
	return parseForm(form).fill(reflect.ValueOf(input), probe.root, ec2)
}

func (f *field) fill(v reflect.Value, schema *smithy.Schema, ec2 bool) error {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return f.fill(v.Elem(), schema, ec2)
	case reflect.Struct:
		return f.fillStruct(v, schema, ec2)
	case reflect.Slice:
		return f.fillList(v, schema, ec2)
	case reflect.String:
		v.SetString(f.text)
		return nil
	default:
		_, err := fmt.Sscan(f.text, v.Addr().Interface())
		return err
	}
}

func (f *field) fillStruct(v reflect.Value, schema *smithy.Schema, ec2 bool) error {
	for name, member := range schema.Members() {
		key := wireName(member)
		if ec2 {
			key = ec2Name(member)
		}
		if child := f.children[key]; child != nil {
			if err := child.fill(v.FieldByName(capitalize(name)), member, ec2); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	return nil
}

func (f *field) fillList(v reflect.Value, schema *smithy.Schema, ec2 bool) error {
	if schema.Type() == smithy.ShapeTypeBlob {
		v.SetBytes([]byte(f.text))
		return nil
	}
	items := cmp.Or(f.children[wireName(schema.ListMember())], f).children
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i := range len(items) {
		item := items[strconv.Itoa(i+1)]
		if item == nil {
			return fmt.Errorf("item %d is missing", i+1)
		}
		if err := item.fill(v.Index(i), schema.ListMember(), ec2); err != nil {
			return err
		}
	}
	return nil
}

func wireName(member *smithy.Schema) string {
	if name, ok := smithy.SchemaDirectTrait[*traits.XMLName](member); ok {
		return name.Name
	}
	return member.MemberName()
}

func ec2Name(member *smithy.Schema) string {
	if name, ok := smithy.SchemaTrait[*traits.EC2QueryName](member); ok {
		return name.Name
	}
	return capitalize(wireName(member))
}

func capitalize(name string) string { return strings.ToUpper(name[:1]) + name[1:] }
