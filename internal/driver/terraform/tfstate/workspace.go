package tfstate

import (
	"encoding/json"
	"fmt"

	"cmpd/internal/format/jsonval"
)

// Workspace says, in a field that engines ignore, that a state is cmpd's copy of one which a service keeps.
type Workspace struct {
	// ID is empty until the workspace is known to have been made.
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	// StateVersion is the service's id of the state; empty if it has none yet.
	StateVersion string `json:"state_version,omitempty"`
	// Serial counts the copies. The state's own goes back if somebody puts an older state into the workspace.
	Serial int64 `json:"serial"`
	// MayBeBehind is set from before a run is confirmed until its last state has been copied.
	MayBeBehind bool `json:"may_be_behind,omitempty"`
	IsRemoved   bool `json:"is_removed,omitempty"`
}

// WithWorkspace gives a state with that field, or for nil without it. All else stays as it is.
func WithWorkspace(data []byte, workspace *Workspace) ([]byte, error) {
	const field = "cmpd_workspace"
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return nil, fmt.Errorf("reading state: %w", err)
	}
	switch {
	case workspace != nil:
		fields[field] = []byte(jsonval.Text(workspace))
	case fields[field] == nil:
		return data, nil
	default:
		delete(fields, field)
	}
	return jsonval.Marshal(fields)
}
