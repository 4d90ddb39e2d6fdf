package executor

import (
	"encoding/json"
	"time"

	"cmpd/internal/format/filetree"
)

// Spec is all that a run is given. It is plain data, which can be sent to another machine as JSON, so a run has no way
// to the database or the key. Its secrets are in clear: it is never logged, and stored only encrypted.
type Spec struct {
	Handle Handle `json:"handle"`
	// Engine picks the executor's program, and Command is the driver's word for what that is to do.
	Engine  string `json:"engine"`
	Command string `json:"command"`
	// ChangesStack is set for a run that may change resources or the state. The executor then keeps copies of its
	// state, and holds them and its output through a crash of the worker.
	ChangesStack bool  `json:"changes_stack,omitempty"`
	Files        Files `json:"files"`
	// Settings and Secrets are in the driver's own format.
	Settings json.RawMessage `json:"settings,omitempty"`
	Secrets  json.RawMessage `json:"secrets,omitempty"`
	// Env is added to the engine's environment. It may hold credentials.
	Env map[string]string `json:"env,omitempty"`
	// SecretFiles are written into a folder of the run's, and are gone when it ends. Its path takes the place of each
	// driver.SecretsFolder in them and in Env.
	SecretFiles map[string]string `json:"secret_files,omitempty"`
	Limits      Limits            `json:"limits"`
	// State is the stack's state so far; nil if it has none.
	State []byte `json:"state,omitempty"`
	// Artifacts are from the Result of an earlier run, such as the plan to apply.
	Artifacts map[string][]byte `json:"artifacts,omitempty"`
}

// Files are those of a template. A run is first started with their Version alone, since the executor mostly has them
// already. If it has not, the run ends with NeedsFiles, and is started again with the rest.
type Files struct {
	Version string         `json:"version"`
	Source  *filetree.Tree `json:"source,omitempty"`
	// Downloads is the code that an earlier run fetched for this version; nil if none has.
	Downloads *filetree.Tree `json:"downloads,omitempty"`
}

// Limits bound a run.
type Limits struct {
	// CancelGrace is how long the engine has to finish what it began, once it is told to stop. Then it is killed.
	// Zero leaves it to the executor.
	CancelGrace time.Duration `json:"cancel_grace,omitempty"`
}
