package tfwrite

import (
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"

	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
)

// Providers mark only some of what is secret. These find the usual rest.
var (
	secretName = regexp.MustCompile(`(?i)(passw(or)?d|passphrase|secret|token|credentials?|authorization|` +
		`(api|access|private|secret|auth|license|shared)[_-]?key|connection[_-]?string|` +
		`(user|custom)[_-]?data(_base64)?|startup[_-]script)$`)
	// variablesName is that of a program's environment, where any name may stand for a secret.
	variablesName = regexp.MustCompile(`(?i)^(env|environment|(env|environment)_?var(iable)?s|variables|app_settings)$`)
	secretText    = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY|://[^/\s:@]*:[^/\s@]+@|` +
		`(?i)(^|[?&;\s])(password|pwd|(account|sharedaccess)key)=[^&;\s]`)
)

// shortestSecret is the length from which a secret is looked for within other values.
const shortestSecret = 8

// secrets are values that are known to be secret.
type secrets []string

// withholdSecrets takes them out of the fields, and has the template leave those as they are in the cloud.
func (d *Draft) withholdSecrets(known secrets) {
	for _, r := range d.resources {
		known = known.withMarked(r.schema, r.attributes)
	}
	known = slices.DeleteFunc(known, func(secret string) bool { return len(secret) < shortestSecret })
	for _, r := range d.resources {
		known.withhold(r, r.fields)
	}
}

// withMarked adds the texts that a schema marks as sensitive.
func (s secrets) withMarked(schema *tfjson.SchemaBlock, values map[string]any) secrets {
	for name, attribute := range schema.Attributes {
		if text, isText := values[name].(string); isText && attribute.Sensitive {
			s = append(s, text)
		}
	}
	for name, block := range schema.NestedBlocks {
		for _, item := range itemsOf(values[name]) {
			s = s.withMarked(block.Block, item)
		}
	}
	return s
}

func (s secrets) withhold(r *resource, fields []*field) {
	for _, f := range fields {
		switch {
		case f.isLeftOut || f.isOptional:
		case f.isLacking():
			r.giveStandIn(f, notRead)
		case isEmpty(f.value) || f.isBlock() && !f.isWritten():
		case f.isBlock() && !variablesName.MatchString(f.name):
			s.withhold(r, slices.Concat(f.items...))
		case f.isBlock() || isMarked(f.schema) || s.isSecret(f.name, f.value):
			if f.isLeftOut = true; f.isRequired() {
				r.giveStandIn(f, maybeSecret)
			}
			r.ignore(f.path, maybeSecret)
		default:
			s.withholdParts(r, f)
		}
	}
}

// withholdParts keeps what is not secret of a map, a list or a JSON document.
func (s secrets) withholdParts(r *resource, f *field) {
	kept, isWhole := s.without(f.value)
	if isWhole {
		return
	}
	all, isObject := f.value.(map[string]any)
	if f.value = kept; !isObject || !f.isMap() || !strings.HasSuffix(f.path, f.name) {
		r.ignore(f.path, maybeSecret)
		return
	}
	for key, value := range all {
		if jsonval.Text(value) != jsonval.Text(kept.(map[string]any)[key]) {
			r.ignore(f.path+"["+tfstate.Quote(key)+"]", maybeSecret)
		}
	}
}

func (f *field) isMap() bool {
	return f.schema.AttributeType != cty.NilType && f.schema.AttributeType.IsMapType()
}

// isMarked reports whether the schema calls an argument, or any part of it, sensitive.
func isMarked(attribute *tfjson.SchemaAttribute) bool {
	if nested := attribute.AttributeNestedType; nested != nil {
		for _, inner := range nested.Attributes {
			if isMarked(inner) {
				return true
			}
		}
	}
	return attribute.Sensitive
}

// isSecret reports whether all of a value with this name may be.
func (s secrets) isSecret(name string, value any) bool {
	switch v := value.(type) {
	case []any, map[string]any:
		return variablesName.MatchString(name) && !isEmpty(v)
	case string:
		if v != "" && secretName.MatchString(name) {
			return true
		}
		return asDocument(v) == nil && (secretText.MatchString(v) ||
			slices.ContainsFunc(s, func(secret string) bool { return strings.Contains(v, secret) }))
	}
	return false
}

// without gives a value less its secret parts, and reports whether it had none.
func (s secrets) without(value any) (_ any, isWhole bool) {
	isWhole = true
	keep := func(name string, part any) (any, bool) {
		if s.isSecret(name, part) {
			isWhole = false
			return nil, false
		}
		part, isSame := s.without(part)
		isWhole = isWhole && isSame
		return part, true
	}
	switch v := value.(type) {
	case string:
		if document := asDocument(v); document != nil {
			if kept, isSame := s.without(document); !isSame {
				return jsonval.Text(kept), false
			}
		}
	case []any:
		items := []any{}
		for _, item := range v {
			if kept, ok := keep("", item); ok {
				items = append(items, kept)
			}
		}
		return items, isWhole
	case map[string]any:
		members := map[string]any{}
		for key, member := range v {
			if kept, ok := keep(key, member); ok {
				members[key] = kept
			}
		}
		return members, isWhole
	}
	return value, true
}

// asDocument gives the object or the list that a text holds as JSON; nil if it holds none.
func asDocument(text string) any {
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return nil
	}
	document, err := jsonval.Decode([]byte(text))
	if err != nil {
		return nil
	}
	return document
}

// giveStandIn serves an argument that the provider demands. One for a secret is random, so that a resource which is
// made from the template does not get a password that anybody can read.
func (r *resource) giveStandIn(f *field, reason string) {
	switch t := f.schema.AttributeType; {
	case t == cty.String && (reason == maybeSecret || f.schema.Sensitive || secretName.MatchString(f.name)):
		f.standIn = "uuid()"
	case t == cty.String:
		f.standIn = `"replace-me"`
	case t == cty.Number:
		f.standIn = "1"
	case t == cty.Bool:
		f.standIn = "false"
	case t != cty.NilType && (t.IsListType() || t.IsSetType()):
		f.standIn = "[]"
	default:
		f.standIn = "{}"
	}
	r.ignore(f.path, reason)
}
