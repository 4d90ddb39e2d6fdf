package defs

import (
	"errors"

	"github.com/danielgtaylor/huma/v2"

	"cmpd/internal/format/jsonval"
)

// NothingToKeep is the problem of a {set: true} with no value behind it.
const NothingToKeep = "{set: true} keeps a stored value, and there is none: give the value"

// Secret is a field that reads back as {set: true}. Its kind calls Keep in Prepare, and Mask in Mask.
type Secret struct {
	value string
	// kept stands for a value that is not shown.
	kept bool
}

// Reveal gives the value; empty if there is none.
func (s Secret) Reveal() string { return s.value }

// Keep puts the stored value in the place of {set: true}.
func (s *Secret) Keep(c *Checker, location string, stored Secret) {
	if !s.kept {
		return
	}
	*s = stored
	if stored.value == "" {
		c.Add(location, NothingToKeep)
	}
}

// Mask forgets the value.
func (s *Secret) Mask() { *s = Secret{kept: s.kept || s.value != ""} }

// DecodeValue reads text, or {set: true}.
func (s *Secret) DecodeValue(value any) error {
	text, isText := Scalar(value)
	*s = Secret{value: text, kept: IsKept(value)}
	if !isText && !s.kept {
		return errors.New("this must be text, or {set: true} to keep the stored value; {env: …} and {file: " +
			"…} are read by cmpd apply only")
	}
	return nil
}

// MarshalJSON gives the value, unless it has been masked.
func (s Secret) MarshalJSON() ([]byte, error) {
	if s.kept {
		return []byte(`{"set":true}`), nil
	}
	return jsonval.Marshal(s.value)
}

// UnmarshalJSON reads a stored value.
func (s *Secret) UnmarshalJSON(data []byte) error { return jsonval.Unmarshal(data, &s.value) }

// Schema describes a secret in the OpenAPI document.
func (Secret) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{
		{Type: huma.TypeString, WriteOnly: true},
		{
			Type:       huma.TypeObject,
			Properties: map[string]*huma.Schema{"set": {Type: huma.TypeBoolean, Enum: []any{true}}},
		},
	}}
}
