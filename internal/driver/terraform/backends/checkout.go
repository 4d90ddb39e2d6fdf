package backends

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// Initialized is the backend that init has recorded in a checkout.
type Initialized struct {
	// Backend has no Type if none is recorded. Its Workspace is the one that is selected.
	Backend driver.Backend
	// Since is when either last changed.
	Since time.Time
}

// ReadInitialized reads the engine's data folder, such as .terraform. The settings may hold credentials.
func ReadInitialized(dataDir string, getenv func(string) string) (found Initialized, err error) {
	read := func(name string) ([]byte, error) {
		file := filepath.Join(dataDir, name)
		info, err := os.Stat(file)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if info.ModTime().After(found.Since) {
			found.Since = info.ModTime()
		}
		return os.ReadFile(file)
	}
	record, err := read(stateFile)
	if err != nil {
		return found, err
	}
	var recorded struct {
		Backend driver.Backend `json:"backend"`
	}
	if record != nil {
		if err := jsonval.Unmarshal(record, &recorded); err != nil {
			return found, fmt.Errorf("reading the backend that init recorded in %s: %w", dataDir, err)
		}
	}
	selected, err := read("environment")
	found.Backend = WithEnv(recorded.Backend, getenv)
	found.Backend.Workspace = cmp.Or(getenv("TF_WORKSPACE"), strings.TrimSpace(string(selected)))
	return found, err
}
