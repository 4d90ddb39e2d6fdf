package tfstate

import (
	"maps"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// ScriptFormat shows scripts the state of any engine as a state file, which is what ServiceNow's processors read.
type ScriptFormat struct{}

// Redact keeps all that a state file of Terraform's own has, less its secrets.
func (ScriptFormat) Redact(snapshot *driver.Snapshot, redactor *seal.Redactor) *driver.Snapshot {
	redactor.Add(snapshot.Secrets)
	state, isOwn := snapshot.Origin.(*State)
	if !isOwn {
		state = stateOf(snapshot)
	}
	return state.redacted(redactor).snapshotWith(attributesAsWritten)
}

// Write gives the state file of a snapshot that Redact has made.
func (ScriptFormat) Write(redacted *driver.Snapshot) string { return jsonval.Text(redacted.Origin) }

// Read reads a state file, and leaves its attributes as they are written there.
func (ScriptFormat) Read(text string) (*driver.Snapshot, error) {
	state, err := Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	return state.snapshotWith(attributesAsWritten), nil
}

func attributesAsWritten(instance *Instance) map[string]any { return instance.Attributes }

// stateOf writes another engine's snapshot as a state file, with a resource block for each of its objects.
func stateOf(snapshot *driver.Snapshot) *State {
	state := &State{Version: 4, Serial: snapshot.Serial, Lineage: snapshot.Lineage, Outputs: map[string]Output{}}
	for name, output := range snapshot.Outputs {
		state.Outputs[name] = Output{Value: output.Value, Sensitive: output.Sensitive}
	}
	for _, resource := range snapshot.Resources {
		instance := Instance{Deposed: resource.Deposed, Attributes: map[string]any{}, Dependencies: resource.DependsOn}
		maps.Copy(instance.Attributes, resource.Attributes)
		instance.Attributes["id"] = resource.ID
		if resource.Retained {
			instance.Status = retained
		} else if resource.Tainted {
			instance.Status = tainted
		}
		block := Resource{
			Address: resource.Address, Mode: "managed", Type: resource.Type, Name: resource.Address,
			Provider: resource.Provider, Instances: []Instance{instance},
		}
		if !resource.Managed {
			block.Mode = "data"
		}
		state.Resources = append(state.Resources, block)
	}
	return state
}
