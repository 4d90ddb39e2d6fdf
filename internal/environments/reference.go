package environments

import (
	"fmt"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
)

const parameterKey = "$parameter"

// reference is a {$parameter: NAME} or an {$output: PART.NAME} in a blueprint.
type reference struct {
	key string
	// target is empty unless it is text, and stands alone in its object.
	target string
	// at is where it stands.
	at string
}

// replaceReferences gives a copy of a value with something else in the place of each reference.
func replaceReferences(at string, value any, replace func(reference) any) any {
	switch v := value.(type) {
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = replaceReferences(fmt.Sprintf("%s[%d]", at, i), item, replace)
		}
		return items
	case map[string]any:
		for _, key := range []string{parameterKey, catalog.OutputKey} {
			if written, ok := v[key]; ok {
				r := reference{key: key, at: at}
				if len(v) == 1 {
					r.target, _ = written.(string)
				}
				return replace(r)
			}
		}
		members := make(map[string]any, len(v))
		for _, key := range defs.Keys(v) {
			members[key] = replaceReferences(at+"."+key, v[key], replace)
		}
		return members
	}
	return value
}

func referencesIn(at string, value any) (found []reference) {
	replaceReferences(at, value, func(r reference) any {
		found = append(found, r)
		return nil
	})
	return found
}

// wholeParameter names the parameter that a value is, if it is nothing else.
func wholeParameter(value any) string {
	object, _ := value.(map[string]any)
	name, _ := object[parameterKey].(string)
	return name
}
