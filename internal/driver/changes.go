package driver

import (
	"fmt"
	"maps"
	"slices"

	"cmpd/internal/platform/seal"
)

// Action is what a change does to a resource.
type Action string

// The actions.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Import  Action = "import"
	Move    Action = "move"
	// Forget takes a resource out of the stack, and leaves it in the cloud.
	Forget Action = "forget"
	// Invoke calls an action of a provider, such as one that runs a function. It is no resource, and leaves no CI.
	Invoke Action = "invoke"
	// Provision is only in events. It has Begun once the resource exists, and the engine runs the template's own
	// commands for it.
	Provision Action = "provision"
)

// Changes are what a plan would do, or what differs between two snapshots.
type Changes struct {
	Resources []Change `json:"changes"`
	// Drift is what was changed or deleted outside cmpd.
	Drift   []Change    `json:"drift"`
	Outputs []Attribute `json:"outputs"`
	// Fingerprint is the same for two plans that would do the same. It covers secrets, so it is not for showing.
	Fingerprint string `json:"fingerprint"`
}

// Change is what happens to one resource.
type Change struct {
	Address         string      `json:"address"`
	Action          Action      `json:"action" doc:"create, update, replace, delete, import, move, forget or invoke."`
	Type            string      `json:"type,omitempty"`
	PreviousAddress string      `json:"previous_address,omitempty"`
	Reason          string      `json:"reason,omitempty" doc:"The engine's, such as replace_because_tainted."`
	Attributes      []Attribute `json:"attributes,omitempty" doc:"Those that differ. An order that made no plan first has none."`
	Before          any         `json:"before,omitempty"`
	After           any         `json:"after,omitempty"`
}

// Count is how many changes have one action.
type Count struct {
	Action  Action
	Changes int
}

func (c Count) String() string { return fmt.Sprintf("%d to %s", c.Changes, c.Action) }

// CountByAction counts changes, in the order of their actions' names.
func CountByAction(changes []Change) []Count {
	byAction := map[Action]int{}
	for _, change := range changes {
		byAction[change.Action]++
	}
	var counts []Count
	for _, action := range slices.Sorted(maps.Keys(byAction)) {
		counts = append(counts, Count{action, byAction[action]})
	}
	return counts
}

// With completes a change with the resource's attributes before and after it. Those are nil where it does not exist,
// and may hold a seal.Handle for a secret and Pending for what is not known yet. The redactor may be nil.
func (c Change) With(before, after any, redactor *seal.Redactor) Change {
	c.Address, c.PreviousAddress = redactor.Text(c.Address), redactor.Text(c.PreviousAddress)
	c.Before, c.After = shown(before, redactor), shown(after, redactor)
	c.Attributes = Compare(before, after, redactor)
	return c
}

// Between gives what was done to get from one snapshot to another. The redactor learns their secrets.
func Between(before, after *Snapshot, redactor *seal.Redactor) Changes {
	redactor.Add([]any{before.Secrets, after.Secrets})
	changes := Changes{Resources: []Change{}, Outputs: Compare(before.hiddenOutputs(), after.hiddenOutputs(), redactor)}
	old, now := before.byAddress(), after.byAddress()
	for _, address := range keysOfBoth(old, now) {
		was, existed := old[address]
		is, exists := now[address]
		var change Change
		switch {
		case !existed:
			change = Change{Address: address, Action: Create, Type: is.Type}.With(nil, is.Attributes, redactor)
		case !exists:
			change = Change{Address: address, Action: Delete, Type: was.Type}.With(was.Attributes, nil, redactor)
		case was.ID != is.ID:
			change = Change{Address: address, Action: Replace, Type: is.Type}.
				With(was.Attributes, is.Attributes, redactor)
		default:
			change = Change{Address: address, Action: Update, Type: is.Type}.
				With(was.Attributes, is.Attributes, redactor)
		}
		if !existed || !exists || len(change.Attributes) > 0 {
			changes.Resources = append(changes.Resources, change)
		}
	}
	return changes
}

func (s *Snapshot) byAddress() map[string]Resource {
	current := map[string]Resource{}
	for _, resource := range s.Held() {
		if resource.Deposed == "" {
			current[resource.Address] = resource
		}
	}
	return current
}

func (s *Snapshot) hiddenOutputs() map[string]any {
	values := map[string]any{}
	for name, output := range s.Outputs {
		values[name] = output.Value
		if output.Sensitive && output.Value != nil {
			values[name] = seal.Hide(output.Value)
		}
	}
	return values
}
