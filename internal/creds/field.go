package creds

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/danielgtaylor/huma/v2"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
)

// Field is one value of a credential, or the place where it lives. A value reads back as {set: true},
// which keeps it when applied again.
type Field struct {
	value    string
	external *External
	// kept stands for a value that is not shown.
	kept bool
}

// External is the place of a value in a secret store.
type External struct {
	Store string `json:"store"`
	Path  string `json:"path"`
	Key   string `json:"key"`
}

func (e External) String() string {
	return fmt.Sprintf("the key %q of %q in the secret store %s", e.Key, e.Path, e.Store)
}

func (f Field) isSet() bool { return f.value != "" || f.external != nil }

// DecodeValue reads text, {store, path, key} or {set: true}.
func (f *Field) DecodeValue(value any) error {
	if text, ok := defs.Scalar(value); ok {
		f.value = text
		return nil
	}
	if defs.IsKept(value) {
		f.kept = true
		return nil
	}
	object, _ := value.(map[string]any)
	if object["store"] == nil && object["path"] == nil && object["key"] == nil {
		return errors.New("this must be text, {store: …, path: …, key: …}, or {set: true} to keep the stored value; " +
			"{env: …} and {file: …} are read by cmpd apply only")
	}
	f.external = &External{}
	f.external.Store, _ = defs.Scalar(object["store"])
	f.external.Path, _ = defs.Scalar(object["path"])
	f.external.Key, _ = defs.Scalar(object["key"])
	if len(object) != 3 || f.external.Store == "" || f.external.Path == "" || f.external.Key == "" {
		return errors.New("a value in a secret store is named by store, path and key, and nothing else")
	}
	return checkPath(f.external.Path)
}

// checkPath keeps a path from leading to another of the store's routes.
func checkPath(path string) error {
	isOdd := func(segment string) bool {
		return segment == "" || segment == "." || segment == ".." || strings.ContainsFunc(segment, unicode.IsControl)
	}
	if slices.ContainsFunc(strings.Split(path, "/"), isOdd) {
		return errors.New(
			"a path is names joined by slashes, such as cloud/aws, with none at either end, and no . or .. among them")
	}
	return nil
}

// MarshalJSON gives the value, unless it has been masked.
// Of an external one it gives the place, even once it has been read.
func (f Field) MarshalJSON() ([]byte, error) {
	switch {
	case f.kept:
		return []byte(`{"set":true}`), nil
	case f.external != nil:
		return jsonval.Marshal(f.external)
	}
	return jsonval.Marshal(f.value)
}

// UnmarshalJSON reads a stored field.
func (f *Field) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("{")) {
		return jsonval.Unmarshal(data, &f.external)
	}
	return jsonval.Unmarshal(data, &f.value)
}

// Schema describes a field in the OpenAPI document.
func (Field) Schema(huma.Registry) *huma.Schema {
	text := func() *huma.Schema { return &huma.Schema{Type: huma.TypeString} }
	return &huma.Schema{OneOf: []*huma.Schema{
		{Type: huma.TypeString, WriteOnly: true},
		{
			Type: huma.TypeObject, Required: []string{"set"},
			Properties: map[string]*huma.Schema{"set": {Type: huma.TypeBoolean, Enum: []any{true}}},
		},
		{
			Type: huma.TypeObject, Required: []string{"store", "path", "key"},
			Properties: map[string]*huma.Schema{"store": text(), "path": text(), "key": text()},
		},
	}}
}

// toStore gives the field that is to be stored: the previous one, if this is {set: true}.
func (f Field) toStore(c *defs.Checker, location string, previous Field) Field {
	if !f.kept {
		return f
	}
	if !previous.isSet() {
		c.Add(location, defs.NothingToKeep)
	}
	return previous
}

func (f Field) masked() Field {
	if f.external != nil {
		return Field{external: f.external}
	}
	return Field{kept: f.value != ""}
}
