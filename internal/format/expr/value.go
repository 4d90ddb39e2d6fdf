package expr

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cmpd/internal/format/jsonval"
)

// Value is a step's parameter: a JSON value with expressions in its strings.
type Value struct {
	// root is a Text, a jsonText, an object, a []any of these, or a plain JSON leaf.
	root any
}

type member struct {
	key   Text
	value any
}

type object []member

// jsonText is a string inside the value that is itself JSON, such as a policy document. It stays
// a string, and the values in it are escaped.
type jsonText struct{ root any }

// ParseValue parses each string in a JSON value. A string that is itself a JSON object or list,
// with expressions inside or in place of its values, is taken as that object or list. So its
// shape is fixed here, before any value is known.
func ParseValue(value any) (Value, error) {
	source, ok := value.(string)
	if !ok {
		root, err := parseTree(value, Parse)
		return Value{root}, err
	}
	text, err := Parse(source)
	if err != nil {
		return Value{}, err
	}
	if root, ok := asJSON(text); ok {
		return Value{root}, nil
	}
	return Value{text}, nil
}

func parseTree(value any, parse func(string) (Text, error)) (any, error) {
	var err error
	switch v := value.(type) {
	case string:
		text, err := parse(v)
		if _, static := text.Static(); err == nil && !static {
			if root, ok := asJSON(text); ok {
				return jsonText{root}, nil
			}
		}
		return text, err
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			if items[i], err = parseTree(item, parse); err != nil {
				return nil, err
			}
		}
		return items, nil
	case map[string]any:
		members := make(object, len(v))
		for i, key := range slices.Sorted(maps.Keys(v)) {
			if members[i].key, err = parse(key); err != nil {
				return nil, err
			}
			if members[i].value, err = parseTree(v[key], parse); err != nil {
				return nil, fmt.Errorf("in %q: %w", key, err)
			}
		}
		return members, nil
	}
	return value, nil
}

// marker stands on both sides of an expression's number while the JSON round it is parsed. It is
// a Unicode noncharacter, reserved for just such use.
const marker = "\ufdd0"

func asJSON(text Text) (any, bool) {
	var skeleton strings.Builder
	inString, escaped := false, false
	for i, part := range text {
		if part.Expr != nil {
			hole := marker + strconv.Itoa(i) + marker
			if inString {
				// The empty literal keeps "${x}" a string whatever x is.
				skeleton.WriteString(hole + marker + marker)
			} else {
				skeleton.WriteString(`"` + hole + `"`)
			}
			continue
		}
		for _, c := range []byte(part.Literal) {
			inString = inString != (c == '"' && !escaped)
			escaped = inString && c == '\\' && !escaped
		}
		skeleton.WriteString(part.Literal)
	}
	start := strings.TrimLeft(skeleton.String(), spaces)
	if !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") {
		return nil, false
	}
	tree, err := jsonval.Decode([]byte(start))
	if err != nil {
		return nil, false
	}
	root, err := parseTree(tree, func(s string) (Text, error) { return fillHoles(s, text), nil })
	return root, err == nil
}

func fillHoles(s string, source Text) Text {
	var text Text
	for i, piece := range strings.Split(s, marker) {
		n, err := strconv.Atoi(piece)
		switch {
		case i%2 == 1 && err == nil && n >= 0 && n < len(source):
			text = append(text, source[n])
		case i%2 == 1 || piece != "":
			text = append(text, Part{Literal: piece})
		}
	}
	return text
}

// IsWhole reports whether the value is one expression and nothing else.
func (v Value) IsWhole() bool {
	text, ok := v.root.(Text)
	return ok && text.IsWhole()
}

// CanBeObject reports whether the value is an object, or is left to one expression, or is empty.
func (v Value) CanBeObject() bool {
	text, isText := v.root.(Text)
	_, isObject := v.root.(object)
	return isObject || v.root == nil || isText && (text.IsWhole() || len(text) == 0)
}

// CanBe reports whether the value may come to that word, with nothing but spaces round it.
func (v Value) CanBe(word string) bool {
	text, isText := v.root.(Text)
	pattern := ""
	for _, part := range text {
		if part.Expr != nil {
			pattern += ".*"
		} else {
			pattern += regexp.QuoteMeta(strings.TrimSpace(part.Literal))
		}
	}
	matches, err := regexp.MatchString("^"+pattern+"$", word)
	return isText && err == nil && matches
}

// Static gives the JSON value, if it has no expression in it.
func (v Value) Static(ctx context.Context) (value any, ok bool) {
	ok = true
	v.Walk(func(*Expr) { ok = false })
	if !ok {
		return nil, false
	}
	value, err := v.Eval(ctx, nil)
	return value, err == nil
}

// Walk visits every expression in the value.
func (v Value) Walk(visit func(*Expr)) {
	switch node := v.root.(type) {
	case Text:
		node.Walk(visit)
	case jsonText:
		Value(node).Walk(visit)
	case []any:
		for _, item := range node {
			Value{item}.Walk(visit)
		}
	case object:
		for _, m := range node {
			m.key.Walk(visit)
			Value{m.value}.Walk(visit)
		}
	}
}

// Eval gives the JSON value, with each expression replaced.
func (v Value) Eval(ctx context.Context, scope Scope) (any, error) {
	var err error
	switch node := v.root.(type) {
	case Text:
		return node.Eval(ctx, scope)
	case jsonText:
		value, err := Value(node).Eval(ctx, scope)
		return join([]any{value}), err
	case []any:
		items := make([]any, len(node))
		for i, item := range node {
			if items[i], err = (Value{item}).Eval(ctx, scope); err != nil {
				return nil, err
			}
		}
		return items, nil
	case object:
		return node.eval(ctx, scope)
	}
	return v.root, nil
}

func (o object) eval(ctx context.Context, scope Scope) (any, error) {
	out := make(map[string]any, len(o))
	for _, m := range o {
		keyValue, err := m.key.Eval(ctx, scope)
		if err != nil {
			return nil, err
		}
		key := jsonval.Text(keyValue)
		if _, taken := out[key]; taken {
			return nil, fmt.Errorf("the key %q stands twice in the object", key)
		}
		if out[key], err = (Value{m.value}).Eval(ctx, scope); err != nil {
			return nil, err
		}
	}
	return out, nil
}
