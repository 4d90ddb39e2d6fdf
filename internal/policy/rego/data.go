package rego

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"go.yaml.in/yaml/v3"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

// loadData puts each data file's content at the path of its folder. The file's own name is no part of that.
func (c *compiled) loadData() {
	c.data = map[string]any{}
	for _, name := range c.Data.names() {
		if err := c.loadFile(name); err != nil {
			problem := fault.Problem{Location: location(dataField, name), Message: err.Error()}
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				text := c.Data[name]
				problem.Line = strings.Count(text[:min(len(text), int(syntax.Offset))], "\n") + 1
			} else {
				_, _ = fmt.Sscanf(problem.Message, "yaml: line %d:", &problem.Line) // not each error has a line
			}
			c.Problems = append(c.Problems, problem)
		}
	}
}

func (c *compiled) loadFile(name string) error {
	if err := checkEnding(dataField, name); err != nil {
		return err
	}
	text, read := []byte(c.Data[name]), readYAML
	if path.Ext(name) == ".json" || name == "" && json.Valid(text) {
		read = jsonval.Decode
	}
	value, err := read(text)
	if err != nil {
		return err
	}
	if folder := path.Dir(name); folder != "." {
		for _, key := range slices.Backward(strings.Split(folder, "/")) {
			value = map[string]any{key: value}
		}
	}
	object, isObject := value.(map[string]any)
	if !isObject {
		return fmt.Errorf("a data file that is in no folder must hold an object, and this has %s",
			jsonval.Describe(value))
	}
	return merge(c.data, object, dataField)
}

// merge adds one object to another. Where both have a key, both must have an object there.
func merge(into, more map[string]any, at string) error {
	for _, key := range slices.Sorted(maps.Keys(more)) {
		if _, isTaken := into[key]; !isTaken {
			into[key] = more[key]
			continue
		}
		old, oldIsObject := into[key].(map[string]any)
		added, addedIsObject := more[key].(map[string]any)
		if !oldIsObject || !addedIsObject {
			return fmt.Errorf("another file sets %s.%s too", at, key)
		}
		if err := merge(old, added, at+"."+key); err != nil {
			return err
		}
	}
	return nil
}

// readYAML reads a file's first document as YAML 1.1, as conftest does. OPA's own reader has 1.2, where yes is a text.
func readYAML(text []byte) (value any, err error) {
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil || root.IsZero() {
		return nil, err
	}
	respellBooleans(&root)
	if text, err = yaml.Marshal(&root); err != nil {
		return nil, err
	}
	unmarshal, args := topdown.GetBuiltin(ast.YAMLUnmarshal.Name), []*ast.Term{ast.StringTerm(string(text))}
	err = unmarshal(topdown.BuiltinContext{}, args, func(read *ast.Term) (err error) {
		value, err = ast.JSON(read.Value)
		return err
	})
	return value, err
}

func respellBooleans(node *yaml.Node) {
	var truth bool
	// The library takes the old spellings wherever it is asked for a boolean.
	if node.Kind == yaml.ScalarNode && node.Style == 0 && node.Tag == "!!str" && node.Decode(&truth) == nil {
		node.Tag, node.Value = "!!bool", fmt.Sprint(truth)
	} else if node.Tag == "!!merge" {
		node.Tag = "" // it would be written out
	}
	for _, inner := range node.Content {
		respellBooleans(inner)
	}
}

// readYAMLStream gives the only document of a text, or a list of them.
func readYAMLStream(text []byte) (any, error) {
	var documents []any
	for document := range bytes.SplitSeq(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\n---\n")) {
		value, err := readYAML(document)
		if err != nil {
			return nil, err
		}
		documents = append(documents, value)
	}
	if len(documents) == 1 {
		return documents[0], nil
	}
	return documents, nil
}
