package manifest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Aliases can make a small file stand for an endless value.
const (
	maxNodes = 1_000_000
	maxDepth = 100
)

var (
	jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
	// neverText matches the fields that are maps, and may have env or file for a key.
	neverText = regexp.MustCompile(`^(|fields|env|arguments|attributes)$|^attributes\..*\.values$|\]\.when$|` +
		`(^|\.)(variables|labels|filters?|headers|provider_versions|set|outputs|parameters)$`)
	// ownName matches the members of fields and env, whose names are the user's.
	ownName  = regexp.MustCompile(`^(fields|env)\.[^.]+$`)
	capitals = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`)
	// userData matches where a value of any shape may stand, so that {env: prod} is the user's own object.
	// There, only a name in capitals or a path that starts with ./ is read.
	userData = regexp.MustCompile(`(^|\.)(parameters|set|outputs)[.[]|^fields\..*\.(default|value|options)\b`)
)

type converter struct {
	file    string
	outside *Outside
	places  map[string]place
	budget  *int
}

func (c converter) errorAt(node *yaml.Node, format string, args ...any) error {
	return &LineError{c.file, node.Line, fmt.Sprintf(format, args...)}
}

func (c converter) value(path string, node *yaml.Node, depth int) (any, error) {
	*c.budget--
	if *c.budget < 0 || depth > maxDepth {
		return nil, c.errorAt(node, "the file has more than %d values, or is nested more than %d deep",
			maxNodes, maxDepth)
	}
	if c.namesFiles(path, node) {
		return c.readFiles(path, node)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return c.value(path, node.Alias, depth+1)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			itemPath := fmt.Sprintf("%s[%d]", path, i)
			c.places[itemPath] = place{line: item.Line}
			var err error
			if items[i], err = c.value(itemPath, item, depth+1); err != nil {
				return nil, err
			}
		}
		return items, nil
	case yaml.MappingNode:
		if c.isOutside(path, node) {
			return c.readOutside(path, node)
		}
		return c.object(path, node, depth)
	}
	// Only in a block are the lines of the text those of the file.
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		c.places[path] = place{line: c.places[path].line, text: &textStart{c.file, node.Line}}
	}
	return scalar(node), nil
}

// scalar keeps the author's spelling: only what JSON would write the same way is a number or a
// boolean, so that 007, 1.10 and no can still become the text that they were.
func scalar(node *yaml.Node) any {
	plain := node.Style == 0
	switch {
	case node.Tag == "!!null":
		return nil
	case plain && (node.Value == "true" || node.Value == "false"):
		return node.Value == "true"
	case plain && jsonNumber.MatchString(node.Value):
		return json.Number(node.Value)
	}
	return node.Value
}

func (c converter) object(path string, node *yaml.Node, depth int) (any, error) {
	object := map[string]any{}
	own := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key, valueNode := node.Content[i], node.Content[i+1]
		if key.Tag == "!!merge" {
			if err := c.merge(object, path, valueNode, depth); err != nil {
				return nil, err
			}
			continue
		}
		if key.Kind != yaml.ScalarNode {
			return nil, c.errorAt(key, "a key must be text; quote a value that starts with {")
		}
		if first, twice := own[key.Value]; twice {
			return nil, c.errorAt(key, "%q is already set on line %d; is a --- missing between two definitions?",
				key.Value, first)
		}
		own[key.Value] = key.Line
		fieldPath := strings.TrimPrefix(path+"."+key.Value, ".")
		c.places[fieldPath] = place{line: key.Line}
		var err error
		if object[key.Value], err = c.value(fieldPath, valueNode, depth+1); err != nil {
			return nil, err
		}
	}
	return object, nil
}

// merge adds the keys of `<<: *anchor` that the object lacks.
func (c converter) merge(object map[string]any, path string, node *yaml.Node, depth int) error {
	value, err := c.value(path, node, depth+1)
	if err != nil {
		return err
	}
	sources, isList := value.([]any)
	if !isList {
		sources = []any{value}
	}
	for _, source := range sources {
		fields, ok := source.(map[string]any)
		if !ok {
			return c.errorAt(node, "<< takes an object, or a list of objects")
		}
		for key, field := range fields {
			if _, set := object[key]; !set {
				object[key] = field
			}
		}
	}
	return nil
}

func (c converter) isOutside(path string, node *yaml.Node) bool {
	if c.outside == nil || len(node.Content) != 2 || node.Content[1].Kind != yaml.ScalarNode {
		return false
	}
	key, name := node.Content[0].Value, node.Content[1].Value
	switch {
	case userData.MatchString(path):
		return key == "env" && capitals.MatchString(name) || key == "file" && strings.HasPrefix(name, "./")
	case neverText.MatchString(path) && !ownName.MatchString(path):
		return false
	}
	return key == "env" || key == "file"
}

func (c converter) readOutside(path string, node *yaml.Node) (any, error) {
	name := node.Content[1].Value
	if node.Content[0].Value == "env" {
		value, ok := c.outside.Env(name)
		if !ok {
			return nil, c.errorAt(node, "%s: the environment variable %s is not set", path, name)
		}
		return value, nil
	}
	data, shown, err := c.outside.File(name)
	if err != nil {
		return nil, c.errorAt(node, "%s: %s", path, err)
	}
	return c.takeFile(path, node, File{Shown: shown, Data: data}), nil
}
