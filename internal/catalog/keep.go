package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"

	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// An update may change a part of a value that its sender can't see, such as one row of a secret map. For that, an
// object {"$keep": PATH} stands for what the stack has at that path of the same variable. PATH is a list of keys and
// indexes, or true for the place where the object itself stands. The object's other members are laid over what is
// kept, and null removes one.

const (
	keepKey = "$keep"
	// OutputKey marks an object that stands for another stack's output.
	OutputKey = "$output"
)

// Written gives the values as they were given, with links in the place of what those have taken.
func (inputs Inputs) Written() map[string]any {
	values := map[string]any{}
	maps.Copy(values, inputs.Values)
	for name, link := range inputs.Links {
		values[name] = link.Written
	}
	return values
}

// hasObject reports whether a value is or holds an object that passes the test.
func hasObject(value any, test func(map[string]any) bool) bool {
	parts, _ := value.([]any)
	if object, ok := value.(map[string]any); ok {
		if test(object) {
			return true
		}
		parts = slices.Collect(maps.Values(object))
	}
	return slices.ContainsFunc(parts, func(part any) bool { return hasObject(part, test) })
}

func keeps(value any) bool {
	return hasObject(value, func(object map[string]any) bool { return object[keepKey] != nil })
}

// TakesOutput reports whether a value has another stack's output in it.
func TakesOutput(value any) bool {
	return hasObject(value, func(object map[string]any) bool { return object[OutputKey] != nil })
}

// KeepsByPosition reports whether a value keeps something by its index in a list, which holds only while the list does.
func KeepsByPosition(value any) bool {
	return hasObject(value, func(object map[string]any) bool {
		path, _ := object[keepKey].([]any)
		return slices.ContainsFunc(path, func(step any) bool {
			_, isKey := step.(string)
			return !isKey
		})
	})
}

// checkKeepsNothing refuses $keep in the order for a new stack, where it would be taken for a key.
func checkKeepsNothing(problems *fault.Problems, parameters map[string]any) {
	for _, name := range defs.Keys(parameters) {
		if keeps(parameters[name]) {
			problems.Add("parameters."+name, "a new stack has no value to keep")
		}
	}
}

// FillKept gives a change's parameters with what they keep of the stack's values filled in.
func (s *Service) FillKept(
	ctx context.Context, db postgres.DB, problems *fault.Problems, base Inputs, access creds.Access, change Change,
) (map[string]any, error) {
	if !keeps(change.Parameters) {
		return change.Parameters, nil
	}
	rules, err := s.revisedRules(ctx, db, base, access, change)
	if err != nil {
		return nil, err
	}
	parameters, written := maps.Clone(change.Parameters), base.Written()
	for _, variable := range rules.template.Variables {
		// One that the form doesn't ask for is refused later, and nothing of its value may be read until then.
		if name := variable.Name; keeps(parameters[name]) && rules.asksFor(name) {
			if parameters[name], err = fillKept(parameters[name], rules.effective(variable, written), nil); err != nil {
				problems.Add("parameters."+name, "%s", err)
			}
		}
	}
	return parameters, nil
}

// fillKept fills in the part of a new value that is at path. Stored is the variable's whole value.
func fillKept(part, stored any, path []any) (_ any, err error) {
	switch given := part.(type) {
	case []any:
		items := make([]any, len(given))
		for i, item := range given {
			if items[i], err = fillKept(item, stored, append(path, i)); err != nil {
				return nil, err
			}
		}
		return items, nil
	case map[string]any:
		return fillKeptObject(given, stored, path)
	}
	return part, nil
}

func fillKeptObject(given map[string]any, stored any, path []any) (any, error) {
	members := map[string]any{}
	from, isKept := given[keepKey]
	if isKept {
		kept, err := keptAt(stored, from, path)
		if err != nil || len(given) == 1 {
			return kept, err
		}
		old, isObject := kept.(map[string]any)
		if kept != nil && (!isObject || old[OutputKey] != nil) {
			return nil, errors.New("what the stack has here is no object, so it has no member to change")
		}
		maps.Copy(members, old)
	}
	for _, key := range defs.Keys(given) {
		_, exists := members[key]
		var err error
		switch removes := isKept && given[key] == nil; {
		case key == keepKey:
		case removes && !exists:
			// The key may be part of a secret, so it is not quoted.
			err = errors.New("the stack has no row with a key that is to be removed")
		case removes:
			delete(members, key)
		default:
			members[key], err = fillKept(given[key], stored, append(path, key))
		}
		if err != nil {
			return nil, err
		}
	}
	return members, nil
}

// keptAt gives the part of stored that from names. Here is the path that true stands for.
func keptAt(stored, from any, here []any) (any, error) {
	path, isPath := from.([]any)
	if from == true {
		path = here
	} else if !isPath {
		return nil, errors.New(`"$keep" takes true, or a list of keys and indexes`)
	}
	for _, step := range path {
		var exists bool
		if stored, exists = jsonval.Child(stored, jsonval.Text(step)); !exists {
			return nil, errors.New("the stack does not have a part that this is to keep")
		}
	}
	return stored, nil
}

// withoutSecrets gives the part of a value at path with {"$keep": PATH} for each secret in it. With a nil redactor all
// of it is secret, keys included, and only its links and the shape that its type shows anyway are given.
func withoutSecrets(value any, schema *Schema, path []any, redactor *seal.Redactor) any {
	hidden := map[string]any{keepKey: append([]any{}, path...)}
	switch v := value.(type) {
	case []any:
		if redactor == nil && schema.Type != "array" {
			return hidden
		}
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = withoutSecrets(item, schema.item(i), append(path, i), redactor)
		}
		return items
	case map[string]any:
		if v[OutputKey] != nil {
			return v
		}
		members := map[string]any{}
		for key, member := range v {
			if redactor == nil && schema.Properties == nil || hasSecretKey(key, redactor) {
				return hidden
			}
			members[key] = withoutSecrets(member, schema.member(key), append(path, key), redactor)
		}
		return members
	}
	if redactor == nil || holdsSecret(value, redactor) {
		return hidden
	}
	return value
}

func hasSecretKey(key string, redactor *seal.Redactor) bool {
	return holdsSecret(map[string]any{key: nil}, redactor)
}

func holdsSecret(value any, redactor *seal.Redactor) bool {
	return jsonval.Text(redactor.Value(value)) != jsonval.Text(value)
}

// MayShow reports whether a value of this variable has no secret in it.
func (s *Schema) MayShow(value any, redactor *seal.Redactor) bool {
	if object, _ := value.(map[string]any); s.WriteOnly && !s.HoldsSecret {
		return object[OutputKey] != nil
	}
	return !holdsSecret(value, redactor)
}

// setValue gives a variable's schema the value that a stack has, without its secrets.
func (s *Schema) setValue(value any, redactor *seal.Redactor) {
	switch {
	case s.WriteOnly:
		s.Kept = withoutSecrets(value, s, nil, nil)
	case holdsSecret(value, redactor):
		s.WriteOnly, s.HoldsSecret, s.Kept = true, true, withoutSecrets(value, s, nil, redactor)
	default:
		s.Value = &value
		return
	}
	s.Value = new(any(seal.Mask))
}
