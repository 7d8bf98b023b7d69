package template

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// read parses YAML or JSON. Its error is a *Finding.
func read(data []byte) (*node, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var root *yaml.Node
	var err error
	if json.Valid(data) {
		root, err = readJSON(data)
	} else {
		root, err = readYAML(data)
	}
	if err != nil {
		return nil, syntaxFault(data, err)
	}
	return builder{}.build(root)
}

func readYAML(data []byte) (*yaml.Node, error) {
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: 1}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case document.Content[0].Tag == "!!null":
		case root.Tag != "!!null":
			return nil, fmt.Errorf("yaml: line %d: a second document begins here: give each template its own file", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// readJSON does not go through the YAML parser, which refuses some valid JSON,
// such as an escaped surrogate pair.
func readJSON(data []byte) (*yaml.Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	open, line, offset := []*yaml.Node{{}}, 1, int64(0)
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0].Content[0], nil
		} else if err != nil {
			return nil, err
		}
		line, offset = line+bytes.Count(data[offset:decoder.InputOffset()], []byte("\n")), decoder.InputOffset()
		n, parent := &yaml.Node{Kind: yaml.ScalarNode, Line: line}, open[len(open)-1]
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			n.Kind, open = yaml.MappingNode, append(open, n)
		case json.Delim('['):
			n.Kind, open = yaml.SequenceNode, append(open, n)
		case nil:
			n.Tag = "!!null"
		default:
			n.Value = fmt.Sprint(token)
		}
		parent.Content = append(parent.Content, n)
	}
}

var yamlError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// slips are what editors and web pages leave in a file, with their cures. The
// parser's own words for them do not help.
var slips = []struct {
	form *regexp.Regexp
	cure string
}{
	{regexp.MustCompile("^```"), "this is a Markdown fence: remove it"},
	{regexp.MustCompile(`\x{a0}`), "this line has a no-break space: retype its spaces"},
	{regexp.MustCompile(`^\s*(//|/\*)`), "JSON has no comments, and YAML's begin with #: remove it"},
	{regexp.MustCompile(`^ *\t+[\w-]`), "this line is indented with a tab: use spaces"},
}

func syntaxFault(data []byte, err error) error {
	line, cause := 1, err.Error()
	if parts := yamlError.FindStringSubmatch(cause); parts != nil {
		line, _ = strconv.Atoi(parts[1])
		line, cause = max(line, 1), parts[2]
	}
	// The parser often trips a line or two after the slip.
	lines := bytes.SplitN(data, []byte("\n"), line+2)
	for i := max(line-3, 0); i <= line && i < len(lines)-1; i++ {
		for _, slip := range slips {
			if slip.form.Match(lines[i]) {
				return fault(i+1, "not valid YAML or JSON: %s", slip.cure)
			}
		}
	}
	return fault(line, "not valid YAML or JSON: %s", cause)
}
