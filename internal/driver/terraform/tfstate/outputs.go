package tfstate

import (
	"encoding/json"
	"fmt"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// oldestWriter is the first release to write this format, so no engine takes such a state for one that is too new. A
// state has to name some release: OpenTofu with encryption tells by that alone that it is one.
const oldestWriter = "0.12.0"

// OfOutputs writes a state that has only these outputs. One with no type, as another engine's, gets that of its value.
func OfOutputs(outputs map[string]driver.Output) ([]byte, error) {
	state := State{
		Version: 4, TerraformVersion: oldestWriter, Serial: 1, Lineage: "outputs",
		Outputs: map[string]Output{}, Resources: []Resource{},
	}
	for name, output := range outputs {
		written := Output{Value: output.Value, Type: json.RawMessage(output.Type), Sensitive: output.Sensitive}
		if output.Type == "" {
			var err error
			if written.Type, err = impliedType(output.Value); err != nil {
				return nil, fmt.Errorf("finding the type of the output %s: %w", name, err)
			}
		}
		state.Outputs[name] = written
	}
	return jsonval.Marshal(state)
}

func impliedType(value any) ([]byte, error) {
	data, err := jsonval.Marshal(value)
	if err != nil {
		return nil, err
	}
	implied, err := ctyjson.ImpliedType(data)
	if err != nil {
		return nil, err
	}
	return ctyjson.MarshalType(implied)
}

// LastRead is what one terraform_remote_state has read.
type LastRead struct {
	Backend driver.Backend
	Outputs map[string]driver.Output
}

// LastReads gives each that the state has recorded.
func (s *State) LastReads() (reads []LastRead) {
	for _, object := range s.Objects() {
		if object.Managed || object.Type != "terraform_remote_state" {
			continue
		}
		// An attribute of any type is stored as its value and its type.
		attributes := object.Attributes
		read := LastRead{Outputs: map[string]driver.Output{}, Backend: driver.Backend{
			Type: jsonval.Text(attributes["backend"]), Workspace: jsonval.Text(attributes["workspace"]),
		}}
		read.Backend.Config, _ = jsonval.At(attributes["config"], "value").(map[string]any)
		values, _ := jsonval.At(attributes["outputs"], "value").(map[string]any)
		types := jsonval.At(attributes["outputs"], "type.1")
		for name, value := range values {
			output := driver.Output{Value: value}
			if its := jsonval.At(types, name); its != nil {
				text, _ := jsonval.Marshal(its) // it was read from JSON
				output.Type = string(text)
			}
			read.Outputs[name] = output
		}
		reads = append(reads, read)
	}
	return reads
}
