package terraform

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/backends"
)

// Locate knows each backend of both engines.
func (Driver) Locate(backend driver.Backend, templatePath string) (driver.StateAddress, driver.Backend, error) {
	return backends.Locate(backend, templatePath)
}

// BackendSettings names those that say where a type of backend keeps a state; none for a type that is unknown.
func BackendSettings(backendType string) []string { return backends.Settings(backendType) }

// SetBackendSetting gives a backend's setting a value. A dot in its name leads into an object.
func SetBackendSetting(backend *driver.Backend, name, value string) {
	if backend.Config == nil {
		backend.Config = map[string]any{}
	}
	backends.Set(backend.Config, name, value)
}

// FormerBackend gives a backend as an import takes it: with the settings that the engine would find in this
// environment, and without credentials. It is nil if they don't say where the state is.
func FormerBackend(backend driver.Backend, getenv func(string) string) *driver.Backend {
	backend = backends.WithEnv(backend, getenv)
	_, kept, err := backends.Locate(backend, "")
	if err != nil {
		return nil
	} else if backend.Type == "http" {
		return &backend // its query may name the state, and the server keeps only a digest of that
	}
	return &kept
}

// FindFormerBackend looks in a checkout for the backend that a state file has come from; nil if it can't tell. An
// empty name is a state that is being pulled in the current folder.
func FindFormerBackend(stateFile string, getenv func(string) string) *driver.Backend {
	dir, local := filepath.Dir(stateFile), driver.Backend{Type: "local"}
	if above := filepath.Dir(dir); filepath.Base(above) == "terraform.tfstate.d" {
		dir, local.Workspace = filepath.Dir(above), filepath.Base(dir)
	}
	entries, _ := os.ReadDir(dir) // what can't be read tells nothing
	if !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return IsModuleFile(entry.Name()) }) {
		return nil
	}
	dataDir := cmp.Or(getenv("TF_DATA_DIR"), ".terraform")
	if !filepath.IsAbs(dataDir) {
		dataDir = filepath.Join(dir, dataDir)
	}
	found, err := backends.ReadInitialized(dataDir, getenv)
	if err != nil {
		return nil
	} else if found.Backend.Type == "" && filepath.Base(stateFile) == "terraform.tfstate" {
		return &local
	}
	// A file from before the last init, or the last change of workspace, may be another one's.
	if info, err := os.Stat(stateFile); err == nil && info.ModTime().Before(found.Since) {
		return nil
	}
	return FormerBackend(found.Backend, getenv)
}
