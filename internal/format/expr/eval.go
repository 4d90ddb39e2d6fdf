package expr

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
)

// Reference is an expression whose inner expressions have their values.
type Reference struct {
	Form         Form
	Name, Member string
	Args         []Argument
	Path         []string
}

// Argument is a lookup's condition or a call's argument.
type Argument struct {
	Name  string
	Value any
}

// Scope gives expressions their values: JSON values, which may hold a seal.Handle.
type Scope interface {
	Resolve(ctx context.Context, ref Reference) (any, error)
}

// Error names the innermost expression that failed.
type Error struct {
	Source string
	Err    error
}

func (e *Error) Error() string { return e.Source + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Eval gives the text's value. An expression that is the whole text keeps its type; anything else
// is a string, or a handle if a secret is part of it.
func (t Text) Eval(ctx context.Context, scope Scope) (any, error) {
	values, err := t.values(ctx, scope)
	if err != nil {
		return nil, err
	}
	if t.IsWhole() {
		return values[0], nil
	}
	return join(values), nil
}

// values gives the value of each part.
func (t Text) values(ctx context.Context, scope Scope) ([]any, error) {
	values := make([]any, len(t))
	for i, part := range t {
		if part.Expr == nil {
			values[i] = part.Literal
			continue
		}
		var err error
		if values[i], err = part.Expr.eval(ctx, scope); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func join(values []any) any {
	var out strings.Builder
	for _, value := range values {
		out.WriteString(jsonval.Text(seal.Reveal(value)))
	}
	if seal.HasSecret(values) {
		return seal.Hide(out.String())
	}
	return out.String()
}

// reference evaluates the expressions that are nested in this one's parts.
func (e *Expr) reference(ctx context.Context, scope Scope) (Reference, error) {
	name, err := e.Name.Eval(ctx, scope)
	if err != nil {
		return Reference{}, err
	}
	member, err := e.Member.Eval(ctx, scope)
	if err != nil {
		return Reference{}, err
	}
	ref := Reference{Form: e.Form, Name: jsonval.Text(name), Member: jsonval.Text(member)}
	for _, arg := range e.Args {
		name, err := arg.Name.Eval(ctx, scope)
		if err != nil {
			return Reference{}, err
		}
		value, err := arg.Value.Eval(ctx, scope)
		if err != nil {
			return Reference{}, err
		}
		ref.Args = append(ref.Args, Argument{Name: jsonval.Text(name), Value: value})
	}
	for _, segment := range e.Path {
		key, err := segment.Eval(ctx, scope)
		if err != nil {
			return Reference{}, err
		}
		ref.Path = append(ref.Path, jsonval.Text(key))
	}
	return ref, nil
}

func (e *Expr) eval(ctx context.Context, scope Scope) (any, error) {
	ref, err := e.reference(ctx, scope)
	if err != nil {
		return nil, err
	}
	result, err := scope.Resolve(ctx, ref)
	if err != nil {
		return nil, &Error{Source: e.Source, Err: err}
	}
	return result, nil
}

// Follow walks into a value. A key may itself hold dots, as state.before does. A part of a secret is a secret.
func Follow(value any, path []string) (any, error) {
	if len(path) == 0 {
		return value, nil
	}
	if secret, ok := value.(seal.Handle); ok {
		part, err := Follow(seal.Reveal(secret), path)
		if err != nil {
			return nil, fmt.Errorf("the secret has no %q", strings.Join(path, "."))
		}
		return seal.Hide(part), nil
	}
	for n := 1; n <= len(path); n++ {
		if child, ok := jsonval.Child(value, strings.Join(path[:n], ".")); ok {
			return Follow(child, path[n:])
		}
	}
	if object, ok := value.(map[string]any); ok {
		return nil, fmt.Errorf("there is no %q%s", path[0], fault.Suggest(path[0], slices.Collect(maps.Keys(object))))
	}
	return nil, fmt.Errorf("%s has no %q", jsonval.Describe(value), path[0])
}
