package users

import (
	"errors"

	"github.com/danielgtaylor/huma/v2"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
)

// SignInSecret is a password or a client secret. Like a defs.Secret, it reads back as {set: true}. Unlike one, it can
// be stored in another form than it is given in, and {set: false} removes it.
type SignInSecret struct {
	// given is what a document says. It is never encoded, so only what Prepare puts in stored reaches the database.
	given  string
	stored string
	// kept stands for a value that is not shown.
	kept bool
}

// DecodeValue reads text, {set: true} or {set: false}.
func (s *SignInSecret) DecodeValue(value any) error {
	object, _ := value.(map[string]any)
	s.given, _ = defs.Scalar(value)
	s.kept = defs.IsKept(value)
	if s.given != "" || s.kept || len(object) == 1 && object["set"] == false {
		return nil
	}
	return errors.New(
		"this must be text that is not empty, {set: true} to keep the stored value, or {set: false} for none")
}

// MarshalJSON gives what is stored, unless it has been masked.
func (s SignInSecret) MarshalJSON() ([]byte, error) {
	if s.kept {
		return []byte(`{"set":true}`), nil
	}
	return jsonval.Marshal(s.stored)
}

// UnmarshalJSON reads a stored value.
func (s *SignInSecret) UnmarshalJSON(data []byte) error { return jsonval.Unmarshal(data, &s.stored) }

// Schema describes a secret in the OpenAPI document.
func (SignInSecret) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{
		{Type: huma.TypeString, WriteOnly: true},
		{Type: huma.TypeObject, Properties: map[string]*huma.Schema{"set": {Type: huma.TypeBoolean}}},
	}}
}

func (s *SignInSecret) value() string {
	if s == nil {
		return ""
	}
	return s.stored
}

func (s *SignInSecret) masked() *SignInSecret {
	if s == nil {
		return nil
	}
	return &SignInSecret{kept: true}
}

// toStore gives what to store for a document's secret. store turns a new value into its stored form.
func (s *SignInSecret) toStore(
	c *defs.Checker, location string, previous *SignInSecret, store func(given string) string,
) *SignInSecret {
	switch {
	case s == nil:
		return nil
	case s.given != "":
		return &SignInSecret{stored: store(s.given)}
	case !s.kept:
		return nil
	case previous == nil:
		c.Add(location, defs.NothingToKeep)
	}
	return previous
}
