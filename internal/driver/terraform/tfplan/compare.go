package tfplan

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// Unknown stands where a value is known only after the apply.
const Unknown = "(known after apply)"

// pending is such a value. No user's text is taken for one.
type pending struct{}

// Attribute is one value that differs.
type Attribute struct {
	Path              string `json:"path" doc:"Such as tags.Name or ingress[0].to_port."`
	Before            any    `json:"before"`
	After             any    `json:"after"`
	ForcesReplacement bool   `json:"forces_replacement,omitempty"`
}

// Compare lists the leaves in which two values differ. Handles are compared by their secrets, and shown masked.
func Compare(before, after any, redactor *seal.Redactor) []Attribute {
	found := []Attribute{}
	var visit func(path string, before, after any)
	visit = func(path string, before, after any) {
		oldObject, wasObject := before.(map[string]any)
		newObject, isObject := after.(map[string]any)
		oldList, wasList := before.([]any)
		newList, isList := after.([]any)
		switch {
		case (wasObject || before == nil) && (isObject || after == nil):
			for _, key := range union(oldObject, newObject) {
				visit(join(path, key), oldObject[key], newObject[key])
			}
		case (wasList || before == nil) && (isList || after == nil):
			for i := range max(len(oldList), len(newList)) {
				oldItem, _ := jsonval.Child(oldList, strconv.Itoa(i))
				newItem, _ := jsonval.Child(newList, strconv.Itoa(i))
				visit(join(path, json.Number(strconv.Itoa(i))), oldItem, newItem)
			}
		case after == pending{} || jsonval.Text([]any{seal.Reveal(before)}) != jsonval.Text([]any{seal.Reveal(after)}):
			found = append(found, Attribute{Path: redactor.Text(path), Before: shown(before, redactor), After: shown(after, redactor)})
		}
	}
	visit("", before, after)
	return found
}

func shown(value any, redactor *seal.Redactor) any {
	return jsonval.Map(redactor.Value(value), func(leaf any) any {
		if (leaf == pending{}) {
			return Unknown
		}
		return leaf
	})
}

func union[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

var plainKey = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

func join(path string, step any) string {
	key, isKey := step.(string)
	switch {
	case !isKey:
		return path + "[" + jsonval.Text(step) + "]"
	case !plainKey.MatchString(key):
		return path + "[" + jsonval.Quote(key) + "]"
	case path == "":
		return key
	}
	return path + "." + key
}

func between(change Change, before, after any, redactor *seal.Redactor) Change {
	change.Address, change.PreviousAddress = redactor.Text(change.Address), redactor.Text(change.PreviousAddress)
	change.Before, change.After, change.Attributes = shown(before, redactor), shown(after, redactor), Compare(before, after, redactor)
	return change
}

// Between gives what was done to get from one state to another.
func Between(before, after *tfstate.State, redactor *seal.Redactor) Plan {
	index := func(state *tfstate.State) (map[string]tfstate.Object, map[string]any) {
		state.AddSecrets(redactor)
		objects, outputs := map[string]tfstate.Object{}, map[string]any{}
		for _, object := range state.Objects() {
			if object.Managed && object.Deposed == "" {
				objects[object.Address] = object
			}
		}
		for name, output := range state.Outputs {
			outputs[name] = mark(output.Value, output.Sensitive, nil)
		}
		return objects, outputs
	}
	old, oldOutputs := index(before)
	now, newOutputs := index(after)
	plan := Plan{Changes: []Change{}, Outputs: Compare(oldOutputs, newOutputs, redactor)}
	for _, address := range union(old, now) {
		was, is := old[address], now[address]
		switch {
		case was.Instance == nil:
			plan.Changes = append(plan.Changes, between(Change{Address: address, Action: Create, Type: is.Type}, nil, is.Hidden(), redactor))
		case is.Instance == nil:
			plan.Changes = append(plan.Changes, between(Change{Address: address, Action: Delete, Type: was.Type}, was.Hidden(), nil, redactor))
		default:
			change := between(Change{Address: address, Action: Update, Type: is.Type}, was.Hidden(), is.Hidden(), redactor)
			if was.ID != is.ID {
				change.Action = Replace
			}
			if len(change.Attributes) > 0 {
				plan.Changes = append(plan.Changes, change)
			}
		}
	}
	return plan
}
