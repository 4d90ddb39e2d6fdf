package rego

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"cmpd/internal/format/jsonval"
)

// The fields of a policy that a problem can be at.
const (
	regoField       = "rego"
	dataField       = "data"
	namespacesField = "namespaces"
)

// Endings has, for each field of a policy that holds files, how their names end.
func Endings() map[string][]string {
	return map[string][]string{regoField: {".rego"}, dataField: {".json", ".yaml", ".yml"}}
}

// Files are texts by their paths. A single one may be written alone, and then has the empty path.
type Files map[string]string

// DecodeValue reads a text, or a map of texts.
func (f *Files) DecodeValue(value any) error {
	switch value := value.(type) {
	case string:
		*f = Files{"": value}
		return nil
	case map[string]any:
		*f = Files{}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			text, isText := value[name].(string)
			switch {
			case !isText:
				return fmt.Errorf("%q must be a file's name with its text, and has %s; "+
					"to give one file alone, write it as text, after |", name, jsonval.Describe(value[name]))
			case name == "file" && len(value) == 1:
				return errors.New("only cmpd apply reads {file: PATH}; give the text here")
			case !fs.ValidPath(name):
				return fmt.Errorf("%q must be a path within the policy, such as lib/tags.rego", name)
			}
			(*f)[name] = text
		}
		return nil
	}
	return errors.New("this must be text, or a map from the names of files to their texts")
}

// MarshalJSON writes the files as they were given.
func (f Files) MarshalJSON() ([]byte, error) {
	if text, isAlone := f[""]; isAlone {
		return jsonval.Marshal(text)
	}
	return jsonval.Marshal(map[string]string(f))
}

// UnmarshalJSON reads what MarshalJSON writes.
func (f *Files) UnmarshalJSON(data []byte) error {
	var value any
	if err := json.Unmarshal(data, &value); err != nil || value == nil {
		return err
	}
	return f.DecodeValue(value)
}

// Schema describes both forms.
func (Files) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{
		{Type: huma.TypeString},
		{Type: huma.TypeObject, AdditionalProperties: &huma.Schema{Type: huma.TypeString}},
	}}
}

func (f Files) names() []string { return slices.Sorted(maps.Keys(f)) }

// location gives the place of a problem in one file of a field.
func location(field, name string) string { return strings.TrimSuffix(field+"."+name, ".") }

// checkEnding refuses a file that conftest would pass over.
func checkEnding(field, name string) error {
	if endings := Endings()[field]; name != "" && !slices.Contains(endings, path.Ext(name)) {
		return fmt.Errorf("the name of a file under %s must end in %s", field, strings.Join(endings, " or "))
	}
	return nil
}

func isTest(name string) bool { return strings.HasSuffix(name, "_test.rego") }
