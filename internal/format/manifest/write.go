package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// WriteYAML writes JSON as YAML that Parse reads back the same.
func WriteYAML(out io.Writer, data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	node, err := yamlNode(decoder)
	if err != nil {
		return err
	}
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	if err := encoder.Encode(node); err != nil {
		return err
	}
	return encoder.Close()
}

// Other readers take these for booleans, though this library does not.
var oldBoolean = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)

// yamlNode reads one JSON value, with its keys in their order and its numbers as they are spelled.
func yamlNode(decoder *json.Decoder) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch value := token.(type) {
	case json.Delim:
		node := &yaml.Node{Kind: map[json.Delim]yaml.Kind{'{': yaml.MappingNode, '[': yaml.SequenceNode}[value]}
		for decoder.More() {
			child, err := yamlNode(decoder)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		// A secret's stand-in stays on its field's line, where the value that replaces it goes.
		if value == '{' && len(node.Content) == 2 && node.Content[0].Value == "set" && node.Content[1].Value == "true" {
			node.Style = yaml.FlowStyle
		}
		_, err = decoder.Token()
		return node, err
	case string:
		node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
		// The library's block style does not keep white space at the start of a text.
		if oldBoolean.MatchString(value) || value == "<<" || value != strings.TrimLeftFunc(value, unicode.IsSpace) {
			node.Style = yaml.DoubleQuotedStyle
		}
		return node, nil
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}, nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
}
