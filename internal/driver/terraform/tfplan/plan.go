// Package tfplan reads what a plan of Terraform or OpenTofu would change.
package tfplan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

type rawChange struct {
	Actions         []string `json:"actions"`
	Before          any      `json:"before"`
	After           any      `json:"after"`
	AfterUnknown    any      `json:"after_unknown"`
	BeforeSensitive any      `json:"before_sensitive"`
	AfterSensitive  any      `json:"after_sensitive"`
	ReplacePaths    [][]any  `json:"replace_paths"`
	Importing       any      `json:"importing"`
}

type rawResource struct {
	Address         string    `json:"address"`
	PreviousAddress string    `json:"previous_address"`
	Mode            string    `json:"mode"`
	Type            string    `json:"type"`
	Reason          string    `json:"action_reason"`
	Change          rawChange `json:"change"`
}

// UnmarshalJSON keeps the values only where they matter, since most resources of a large stack stay as they are.
func (r *rawResource) UnmarshalJSON(data []byte) error {
	type plain rawResource
	if err := jsonval.Unmarshal(data, (*plain)(r)); err != nil {
		return err
	}
	hasSecret := false
	jsonval.Walk([]any{r.Change.BeforeSensitive, r.Change.AfterSensitive}, func(flag any) {
		hasSecret = hasSecret || flag == true
	})
	if r.action() == "" && !hasSecret {
		r.Change = rawChange{}
	}
	return nil
}

// rawInvocation is a call of a provider's action.
type rawInvocation struct {
	Address   string `json:"address"`
	Type      string `json:"type"`
	Values    any    `json:"config_values"`
	Sensitive any    `json:"config_sensitive"`
	Unknown   any    `json:"config_unknown"`
	Trigger   struct {
		Resource string `json:"triggering_resource_address"`
		Event    string `json:"action_trigger_event"`
	} `json:"lifecycle_action_trigger"`
}

// rawModule is a module of the state that a plan starts from, which has what the plan's data sources have read.
type rawModule struct {
	Resources []secretsRead `json:"resources"`
	Children  []rawModule   `json:"child_modules"`
}

// secretsRead keeps only what is sensitive of a data source. Other resources have theirs among the changes.
type secretsRead struct{ handles []any }

// UnmarshalJSON reads a resource of a state.
func (s *secretsRead) UnmarshalJSON(data []byte) error {
	var kind struct{ Mode string }
	if err := json.Unmarshal(data, &kind); err != nil || kind.Mode != "data" {
		return err
	}
	var source struct {
		Values    any `json:"values"`
		Sensitive any `json:"sensitive_values"`
	}
	err := jsonval.Unmarshal(data, &source)
	jsonval.Walk(mark(source.Values, source.Sensitive, nil), func(leaf any) {
		if _, isSecret := leaf.(seal.Handle); isSecret {
			s.handles = append(s.handles, leaf)
		}
	})
	return err
}

func (m rawModule) teach(redactor *seal.Redactor) {
	for _, resource := range m.Resources {
		redactor.AddHandles(resource.handles)
	}
	for _, child := range m.Children {
		child.teach(redactor)
	}
}

// Parse reads what `show -json` prints of a plan. The redactor learns the values that it marks as sensitive.
func Parse(data []byte, redactor *seal.Redactor) (driver.Changes, error) {
	var raw struct {
		Format      string                              `json:"format_version"`
		Changes     []rawResource                       `json:"resource_changes"`
		Drift       []rawResource                       `json:"resource_drift"`
		Outputs     jsonval.Exact[map[string]rawChange] `json:"output_changes"`
		Invocations jsonval.Exact[[]rawInvocation]      `json:"action_invocations"`
		Prior       struct {
			Values struct {
				Root rawModule `json:"root_module"`
			} `json:"values"`
		} `json:"prior_state"`
	}
	if err := json.Unmarshal(data, &raw); err != nil {
		return driver.Changes{}, fmt.Errorf("reading the plan: it is not of format 1 (%w)", err)
	}
	if !strings.HasPrefix(raw.Format, "1.") {
		return driver.Changes{}, fmt.Errorf("reading the plan: it is not of format 1 (%q)", raw.Format)
	}
	raw.Prior.Values.Root.teach(redactor)
	for _, resource := range slices.Concat(raw.Changes, raw.Drift) {
		before, after := resource.Change.values()
		redactor.AddHandles([]any{before, after})
	}
	plan, sum, changing := driver.Changes{Resources: []driver.Change{}}, sha256.New(), map[string]bool{}
	for _, resource := range raw.Changes {
		if action := resource.action(); action != "" {
			changing[resource.Address] = action != driver.Move
			plan.Resources = append(plan.Resources, resource.show(action, redactor))
			fmt.Fprintln(sum, jsonval.Text(resource))
		}
	}
	for _, invocation := range raw.Invocations.Value {
		values := mark(invocation.Values, invocation.Sensitive, invocation.Unknown)
		redactor.AddHandles(values)
		plan.Resources = append(plan.Resources, driver.Change{
			Address: invocation.Address, Action: driver.Invoke, Type: invocation.Type,
			Reason: redactor.Text(strings.TrimSpace(invocation.Trigger.Event + " " + invocation.Trigger.Resource)),
		}.With(nil, values, redactor))
		fmt.Fprintln(sum, jsonval.Text(invocation))
	}
	// A refresh also reports what no apply would touch, such as null that has become an empty map.
	for _, resource := range raw.Drift {
		if action := resource.action(); changing[resource.Address] && action != "" && action != driver.Move {
			plan.Drift = append(plan.Drift, resource.show(action, redactor))
		}
	}
	before, after := map[string]any{}, map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(raw.Outputs.Value)) {
		if output := raw.Outputs.Value[name]; !slices.Equal(output.Actions, []string{"no-op"}) {
			before[name], after[name] = output.values()
			redactor.AddHandles([]any{before[name], after[name]})
			fmt.Fprintln(sum, name, jsonval.Text(output))
		}
	}
	plan.Outputs, plan.Fingerprint = driver.Compare(before, after, redactor), hex.EncodeToString(sum.Sum(nil))
	return plan, nil
}

// action is empty if nothing happens to the resource.
func (r rawResource) action() driver.Action {
	actions := r.Change.Actions
	switch {
	case r.Mode == "data" || r.Mode == "ephemeral" || len(actions) == 0:
		return ""
	case len(actions) > 1:
		return driver.Replace
	case actions[0] != "no-op":
		return driver.Action(actions[0])
	case r.Change.Importing != nil:
		return driver.Import
	case r.PreviousAddress != "" && r.PreviousAddress != r.Address:
		return driver.Move
	}
	return ""
}

func (r rawResource) show(action driver.Action, redactor *seal.Redactor) driver.Change {
	before, after := r.Change.values()
	change := driver.Change{
		Address: r.Address, Action: action, Type: r.Type, PreviousAddress: r.PreviousAddress, Reason: r.Reason,
	}.With(before, after, redactor)
	for _, steps := range r.Change.ReplacePaths {
		forcing := ""
		for _, step := range steps {
			forcing = driver.JoinPath(forcing, step)
		}
		for i, attribute := range change.Attributes {
			if driver.IsWithin(attribute.Path, forcing) || driver.IsWithin(forcing, attribute.Path) {
				change.Attributes[i].ForcesReplacement = true
			}
		}
	}
	return change
}

// values gives both sides with handles for what is sensitive.
func (c rawChange) values() (before, after any) {
	return mark(c.Before, c.BeforeSensitive, nil), mark(c.After, c.AfterSensitive, c.AfterUnknown)
}

// mark lays the plan's two trees of flags over a value. An unknown member is absent from the value itself.
func mark(value, sensitive, unknown any) any {
	switch {
	case unknown == true:
		return driver.Pending{}
	case sensitive == true && value != nil:
		return seal.Hide(value)
	}
	child := func(flags any, key string) any {
		flag, _ := jsonval.Child(flags, key)
		return flag
	}
	switch v := value.(type) {
	case map[string]any:
		marked := map[string]any{}
		unknowns, _ := unknown.(map[string]any)
		for _, members := range []map[string]any{v, unknowns} {
			for key := range members {
				if _, done := marked[key]; !done {
					marked[key] = mark(v[key], child(sensitive, key), unknowns[key])
				}
			}
		}
		return marked
	case []any:
		marked := make([]any, len(v))
		for i := range v {
			marked[i] = mark(v[i], child(sensitive, fmt.Sprint(i)), child(unknown, fmt.Sprint(i)))
		}
		return marked
	}
	return value
}
