package overrides

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"cmpd/internal/platform/fsutil"
)

const localBackend = `terraform {
  backend "local" {
    path          = %q
    workspace_dir = %q
  }
}
`

// WriteBackend points a root module at a local state, whose path is relative to it. The states of other workspaces
// are in folders beside that.
func WriteBackend(root, statePath string) error {
	return WriteLast(root, ".tf", fmt.Appendf(nil, localBackend, statePath, filepath.Dir(statePath)))
}

// CheckBackend makes sure that init has taken the override. With another backend, the state would go elsewhere and
// the engine would exit 0.
func CheckBackend(root, statePath string) error {
	data, err := os.ReadFile(filepath.Join(root, ".terraform", "terraform.tfstate"))
	if err != nil {
		return fmt.Errorf("reading the backend that init recorded: %w", err)
	}
	var recorded struct {
		Backend struct {
			Type   string `json:"type"`
			Config struct {
				Path string `json:"path"`
			} `json:"config"`
		} `json:"backend"`
	}
	if err := json.Unmarshal(data, &recorded); err != nil {
		return fmt.Errorf("reading the backend that init recorded: %w", err)
	}
	if backend := recorded.Backend; backend.Type != "local" || backend.Config.Path != statePath {
		return fmt.Errorf("the template would keep its state in the backend %q, where cmpd can't save it", backend.Type)
	}
	return nil
}

// IsDefaultWorkspace reports whether a name, which may be empty, is that of the workspace which every module has.
func IsDefaultWorkspace(name string) bool { return name == "" || name == "default" }

// SelectWorkspace makes a workspace the one that the engine uses in a root module.
func SelectWorkspace(root, name string) error {
	return fsutil.Write(filepath.Join(root, ".terraform", "environment"), []byte(name))
}
