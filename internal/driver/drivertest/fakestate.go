package drivertest

import (
	"errors"
	"fmt"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// fakeState is the state of a stack of the fakes.
type fakeState struct {
	Serial        int64                 `json:"serial"`
	Lineage       string                `json:"lineage"`
	Resources     []fakeThing           `json:"resources"`
	Outputs       map[string]fakeOutput `json:"outputs"`
	KeptByService bool                  `json:"kept_by_service,omitempty"`
}

// fakeThing is a resource that has been made.
type fakeThing struct {
	fakeResource
	ID      string `json:"id"`
	Tainted bool   `json:"tainted,omitempty"`
}

type fakeOutput struct {
	Value     any  `json:"value"`
	Sensitive bool `json:"sensitive,omitempty"`
}

func parseFakeState(data []byte) (fakeState, error) {
	var state fakeState
	if data == nil {
		return state, nil
	}
	if err := jsonval.Unmarshal(data, &state); err != nil {
		return state, fmt.Errorf("reading state: %w", err)
	}
	if state.Lineage == "" {
		return state, errors.New("reading state: it has no lineage")
	}
	return state, nil
}

// put sets the thing at its address, and remove takes it out.
func (s *fakeState) put(thing fakeThing) {
	s.remove(thing.address())
	s.Resources = append(s.Resources, thing)
}

func (s *fakeState) remove(address string) {
	s.Resources = slices.DeleteFunc(s.Resources, func(thing fakeThing) bool { return thing.address() == address })
}

func (s *fakeState) find(address string) (fakeThing, bool) {
	for _, thing := range s.Resources {
		if thing.address() == address {
			return thing, true
		}
	}
	return fakeThing{}, false
}

func (s *fakeState) snapshot() *driver.Snapshot {
	snapshot := &driver.Snapshot{
		Serial: s.Serial, Lineage: s.Lineage, Outputs: map[string]driver.Output{}, KeptByService: s.KeptByService,
	}
	for _, thing := range s.Resources {
		snapshot.Resources = append(snapshot.Resources, driver.Resource{
			Address: thing.address(), Type: typeAt(thing.address()), Provider: "fake", ID: thing.ID, Managed: true,
			Tainted: thing.Tainted, Attributes: thing.attributes(thing.ID), DependsOn: thing.DependsOn,
		})
		if thing.Secret != nil {
			snapshot.Secrets = append(snapshot.Secrets, thing.Secret)
		}
	}
	for name, output := range s.Outputs {
		snapshot.Outputs[name] = driver.Output{Value: output.Value, Sensitive: output.Sensitive}
		if output.Sensitive {
			snapshot.Secrets = append(snapshot.Secrets, output.Value)
		}
	}
	return snapshot
}

// attributes takes the id apart from the rest, since a plan has none yet for what it is to make.
func (r fakeResource) attributes(id any) map[string]any {
	attributes := map[string]any{"id": id, "input": r.Input}
	if r.Secret != nil {
		attributes["secret"] = seal.Hide(r.Secret)
	}
	return attributes
}

func hiddenOutputs(outputs map[string]fakeOutput) map[string]any {
	values := map[string]any{}
	for name, output := range outputs {
		values[name] = output.Value
		if output.Sensitive {
			values[name] = seal.Hide(output.Value)
		}
	}
	return values
}
