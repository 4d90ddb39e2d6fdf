package tfwrite

import (
	"archive/zip"
	"crypto/rand"
	"fmt"
	"io/fs"

	"cmpd/internal/format/jsonval"
)

// State is a whole state file, with the providers' private data and all else that cmpd does not read.
type State struct{ file map[string]any }

// StateOfPlan gives the state that a plan starts from. That has what the plan has imported, also if it has failed. So
// nothing is ever applied to get a state.
func StateOfPlan(planFile string) (*State, error) {
	plan, err := zip.OpenReader(planFile)
	if err != nil {
		return nil, fmt.Errorf("opening the plan: %w", err)
	}
	defer plan.Close()
	data, err := fs.ReadFile(plan, "tfstate")
	if err != nil {
		return nil, fmt.Errorf("reading the plan's state: %w", err)
	}
	return ParseState(data)
}

// ParseState gives a state a lineage, if it has none yet.
func ParseState(data []byte) (*State, error) {
	var s State
	if err := jsonval.Unmarshal(data, &s.file); err != nil || s.file == nil {
		return nil, fmt.Errorf("the plan's state is no JSON object: %w", err)
	}
	if jsonval.Text(s.file["lineage"]) == "" {
		id := make([]byte, 16)
		_, _ = rand.Read(id) // it never fails
		s.file["lineage"] = fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		s.file["serial"] = 1
	}
	return &s, nil
}

// Bytes gives the file.
func (s *State) Bytes() []byte { return []byte(jsonval.Text(s.file) + "\n") }

// Has reports whether there is a resource at an address.
func (s *State) Has(address string) bool { return s.attributes(address) != nil }

// attributes gives the very map that the state has.
func (s *State) attributes(address string) map[string]any {
	for _, resource := range itemsOf(s.file["resources"]) {
		instances := itemsOf(resource["instances"])
		if fmt.Sprint(resource["type"], ".", resource["name"]) == address && len(instances) > 0 {
			attributes, _ := instances[0]["attributes"].(map[string]any)
			return attributes
		}
	}
	return nil
}

// State gives the one that goes with the template.
func (d *Draft) State() []byte { return d.state.Bytes() }
