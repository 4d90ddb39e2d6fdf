package cloudformation

import (
	"errors"
	"fmt"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

const stateFormat = 1

// state is cmpd's copy of an AWS stack. It holds secrets in clear.
type state struct {
	Format int   `json:"cloudformation"`
	Serial int64 `json:"serial"`
	// Name and ID are AWS's. The name is stored before the stack is created, and the id once AWS has given one.
	Name string `json:"stack_name"`
	ID   string `json:"stack_id"`
	// Exists is false once the stack has been deleted, or could not be created.
	Exists bool `json:"exists"`
	// Parameters are the values that cmpd last applied. AWS doesn't give back those that are NoEcho.
	Parameters map[string]string `json:"parameters"`
	Secrets    []any             `json:"secrets,omitempty"`
	Resources  []resource        `json:"resources"`
	Outputs    map[string]output `json:"outputs"`
	// Runs counts those that have ended, so that each has a request token of its own.
	Runs int `json:"runs"`
	// Operation is the last one that cmpd began.
	Operation *operation `json:"operation,omitempty"`
}

// resource is one that exists in AWS, or in a plan one that would.
type resource struct {
	// Address is the logical id, after those of the nested stacks that hold it: Network/Subnet.
	Address string `json:"address"`
	Type    string `json:"type"`
	// ID is the physical id.
	ID string `json:"id"`
	// Properties are the template's, with its functions worked out. Details are what the resource's own service said.
	Properties properties     `json:"properties"`
	Details    map[string]any `json:"details,omitempty"`
	DependsOn  []string       `json:"depends_on,omitempty"`
	// Unfinished is set while it is being created, and after that has failed.
	Unfinished bool `json:"unfinished,omitempty"`
	// KeptOnDelete and KeptOnReplace are its DeletionPolicy and UpdateReplacePolicy.
	KeptOnDelete  bool `json:"kept_on_delete,omitempty"`
	KeptOnReplace bool `json:"kept_on_replace,omitempty"`
	// Retained is set for one that has left the stack, and still exists.
	Retained bool `json:"retained,omitempty"`
}

// key tells a resource from the one that has replaced it.
func (r resource) key() resourceKey { return resourceKey{r.Address, r.ID} }

type resourceKey struct{ address, id string }

// isWithin reports whether an address is that of a resource of a nested stack, at any depth.
func isWithin(address, nestedStack string) bool { return strings.HasPrefix(address, nestedStack+"/") }

type output struct {
	Value     string `json:"value"`
	Sensitive bool   `json:"sensitive,omitempty"`
}

// properties may hold a seal.Handle and, in a plan, a driver.Pending. As JSON a handle is {"cmpd:secret": VALUE}.
type properties map[string]any

const secretMark = "cmpd:secret"

func (p properties) MarshalJSON() ([]byte, error) {
	return jsonval.Marshal(jsonval.Map(map[string]any(p), func(leaf any) any {
		if seal.HasSecret(leaf) {
			return map[string]any{secretMark: seal.Reveal(leaf)}
		}
		return leaf
	}))
}

func (p *properties) UnmarshalJSON(data []byte) error {
	value, err := jsonval.Decode(data)
	if err != nil {
		return err
	}
	*p, _ = hideMarked(value).(map[string]any)
	return nil
}

func hideMarked(value any) any {
	switch v := value.(type) {
	case []any:
		for i, item := range v {
			v[i] = hideMarked(item)
		}
	case map[string]any:
		if secret, marked := v[secretMark]; marked {
			return seal.Hide(secret)
		}
		for key, member := range v {
			v[key] = hideMarked(member)
		}
	}
	return value
}

func parseState(data []byte) (state, error) {
	if data == nil {
		return state{Format: stateFormat}, nil
	}
	var s state
	if err := jsonval.Unmarshal(data, &s); err != nil {
		return s, fmt.Errorf("reading the state of a CloudFormation stack: %w", err)
	}
	if s.Format != stateFormat {
		return s, errors.New("this is not the state of a CloudFormation stack, or is that of a later cmpd")
	}
	return s, nil
}

// held lists the resources that are in the stack.
func (s state) held() []resource {
	var held []resource
	for _, r := range s.Resources {
		if !r.Retained {
			held = append(held, r)
		}
	}
	return held
}

// Inspect reads a state.
func (Driver) Inspect(data []byte) (*driver.Snapshot, error) {
	s, err := parseState(data)
	if err != nil {
		return nil, err
	}
	snapshot := &driver.Snapshot{
		Serial: s.Serial, Lineage: s.ID, KeptByService: s.Exists, Secrets: s.Secrets,
		Outputs: map[string]driver.Output{},
	}
	for name, output := range s.Outputs {
		snapshot.Outputs[name] = driver.Output{Value: output.Value, Sensitive: output.Sensitive}
	}
	where, taken := placeOf(s.ID), map[string]bool{}
	for _, r := range s.Resources { // those that are retained come last
		shown := driver.Resource{
			Address: r.Address, Type: r.Type, Provider: "aws", ID: r.ID, IDMayRepeat: isCustom(r.Type), Managed: true,
			Tainted: r.Unfinished, Retained: r.Retained, Attributes: r.attributes(where), DependsOn: r.DependsOn,
		}
		if taken[r.Address] {
			shown.Deposed = r.ID
		}
		taken[r.Address] = true
		snapshot.Resources = append(snapshot.Resources, shown)
	}
	return snapshot, nil
}

// isCustom reports whether a type's physical id is whatever the author's own code makes up.
func isCustom(resourceType string) bool {
	return strings.HasPrefix(resourceType, "Custom::") || resourceType == "AWS::CloudFormation::CustomResource"
}
