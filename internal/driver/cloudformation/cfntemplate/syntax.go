package cfntemplate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"cmpd/internal/platform/fault"
)

const (
	// maxDepth and maxValues bound a template with its aliases written out. No real one comes near them.
	maxDepth  = 200
	maxValues = 500_000
)

// lineError is a mistake at a line of a file.
type lineError struct {
	line    int
	message string
}

func (e lineError) Error() string { return fmt.Sprintf("%d: %s", e.line, e.message) }

func errorAt(node *yaml.Node, format string, args ...any) error {
	return lineError{node.Line, fmt.Sprintf(format, args...)}
}

// parseTree reads JSON or YAML into one kind of tree, which keeps the lines and the order of keys.
func parseTree(name string, text []byte) (*yaml.Node, error) {
	isYAML := strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml")
	startsAsJSON := bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
	if strings.HasSuffix(name, ".json") || startsAsJSON && (!isYAML || json.Valid(text)) {
		return parseJSON(text)
	}
	return parseYAML(text)
}

var yamlPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// lineOfMistake gives the first line up to which the text has that error. The parser's own line is that of the block
// which holds the mistake, and may be hundreds above it.
func lineOfMistake(text []byte, mistake error) int {
	lines := bytes.SplitAfter(bytes.TrimRight(text, "\n"), []byte("\n"))
	return 1 + sort.Search(len(lines)-1, func(last int) bool {
		err := yaml.Unmarshal(bytes.Join(lines[:last+1], nil), new(yaml.Node))
		return err != nil && err.Error() == mistake.Error()
	})
}

func parseYAML(text []byte) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, lineError{lineOfMistake(text, err), yamlPrefix.ReplaceAllString(err.Error(), "")}
	}
	if len(document.Content) == 0 {
		return nil, lineError{1, "the file is empty"}
	}
	return document.Content[0], nil
}

// jsonReader is needed because a YAML parser refuses some JSON, such as a character written as two \u escapes.
type jsonReader struct {
	*json.Decoder
	text       []byte
	line, seen int
}

func parseJSON(text []byte) (*yaml.Node, error) {
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line += bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
		}
		return nil, lineError{line, err.Error()}
	}
	reader := &jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	reader.UseNumber()
	return reader.node()
}

// node gives io.EOF at the end of an object or a list.
func (r *jsonReader) node() (*yaml.Node, error) {
	token, err := r.Token()
	if err != nil {
		return nil, err
	}
	offset := int(r.InputOffset())
	r.line, r.seen = r.line+bytes.Count(r.text[r.seen:offset], []byte("\n")), offset
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line, Value: fmt.Sprint(token)}
	switch token {
	case json.Delim('}'), json.Delim(']'):
		return nil, io.EOF
	case json.Delim('{'):
		node.Kind = yaml.MappingNode
	case json.Delim('['):
		node.Kind = yaml.SequenceNode
	case nil:
		node.Value = "null"
	}
	if _, isText := token.(string); isText {
		node.Style = yaml.DoubleQuotedStyle
	}
	for node.Kind != yaml.ScalarNode {
		child, err := r.node()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	return node, nil
}

// converter turns a tree into a JSON value, with each short tag in its long form.
type converter struct {
	values, textBytes int
	hasAliases        bool
	warnings          []error
}

func (c *converter) convert(node *yaml.Node, depth int) (any, error) {
	c.values++
	c.textBytes += len(node.Value)
	switch {
	case depth > maxDepth:
		return nil, errorAt(node, "this is nested more than %d levels deep", maxDepth)
	case c.values > maxValues || c.textBytes > 4*MaxBytes:
		return nil, errorAt(node, "with its aliases written out, the template is too large")
	case node.Kind == yaml.AliasNode:
		c.hasAliases = true
		return c.convert(node.Alias, depth+1)
	}
	value, err := c.untagged(node, depth)
	if err != nil || !hasShortTag(node) {
		return value, err
	}
	name := node.Tag[1:]
	if node.Kind == yaml.ScalarNode {
		value = node.Value
	}
	if logicalID, attribute, ok := strings.Cut(node.Value, "."); ok && name == "GetAtt" {
		value = []any{logicalID, attribute}
	}
	if name != "Ref" && name != "Condition" {
		name = "Fn::" + name
	}
	return map[string]any{name: value}, nil
}

// knownTags has the intrinsic functions, those of conditions and rules, and those of AWS::LanguageExtensions.
var knownTags = strings.Fields(`
	!Base64 !Cidr !FindInMap !GetAtt !GetAZs !GetStackOutput !ImportValue !Join !Ref !Select !Split !Sub !Transform
	!And !Condition !Equals !If !Not !Or
	!Contains !EachMemberEquals !EachMemberIn !RefAll !ValueOf !ValueOfAll
	!Length !ToJsonString`)

func hasShortTag(node *yaml.Node) bool {
	return strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!")
}

// checkTags is no part of parsing, since a template that comes from AWS may have a function that is newer than cmpd.
func checkTags(node *yaml.Node) error {
	if hasShortTag(node) && !slices.Contains(knownTags, node.Tag) {
		return errorAt(node, "CloudFormation has no tag %s%s", node.Tag, fault.Suggest(node.Tag, knownTags))
	}
	for _, child := range node.Content {
		if err := checkTags(child); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) untagged(node *yaml.Node, depth int) (any, error) {
	switch node.Kind {
	case yaml.MappingNode:
		return c.object(node, depth)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if list[i], err = c.convert(item, depth+1); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	return scalar(node), nil
}

func (c *converter) object(node *yaml.Node, depth int) (any, error) {
	object := make(map[string]any, len(node.Content)/2)
	var merged []any
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		if key.Kind != yaml.ScalarNode {
			return nil, errorAt(key, "a key must be text")
		}
		c.textBytes += len(key.Value)
		value, err := c.convert(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if key.Tag == "!!merge" {
			merged, c.hasAliases = append(merged, asList(value)...), true
			continue
		}
		if _, repeated := object[key.Value]; repeated && len(c.warnings) < 10 {
			c.warnings = append(c.warnings, errorAt(key, "%s is given twice, and the last one counts", key.Value))
		}
		object[key.Value] = value
	}
	for _, defaults := range merged {
		for key, value := range asObject(defaults) {
			if _, given := object[key]; !given {
				object[key] = value
			}
		}
	}
	return object, nil
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,3})?$`)

// scalar follows YAML 1.1, as CloudFormation does, so a bare yes is true. A date, and a number that JSON can't spell,
// such as an account's id with a leading zero, stay text.
func scalar(node *yaml.Node) any {
	if node.Style&^yaml.TaggedStyle != 0 || node.Tag == "!!str" && node.Style == yaml.TaggedStyle {
		return node.Value
	}
	switch node.Value {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON":
		return true
	case "false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		return false
	}
	if jsonNumber.MatchString(node.Value) {
		return json.Number(node.Value)
	}
	return node.Value
}

func asObject(value any) map[string]any {
	object, _ := value.(map[string]any)
	return object
}

// asList takes a single value as a list of one.
func asList(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}

// locate gives the node of the key at a path or, where the path ends early, of the last key on the way.
func locate(node *yaml.Node, path ...string) (key, value *yaml.Node) {
	key, value = node, node
	for _, name := range path {
		parent := value
		for i := 0; parent.Kind == yaml.MappingNode && i+1 < len(parent.Content); i += 2 {
			if parent.Content[i].Value == name {
				key, value = parent.Content[i], parent.Content[i+1]
			}
		}
		if value == parent {
			break
		}
	}
	return key, value
}
