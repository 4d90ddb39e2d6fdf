package checkout

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/textfile"
	"cmpd/internal/platform/fsutil"
)

const stateFile = "terraform.tfstate"

// localStates gives the files of the backend local that exist, by workspace.
func (c *Checkout) localStates(r *Root, backend driver.Backend) map[string]string {
	setting := func(name, otherwise string) string {
		file := cmp.Or(jsonval.Text(backend.Config[name]), otherwise)
		if filepath.IsAbs(file) {
			return file
		}
		return filepath.Join(c.onDisk(r.Path), file)
	}
	files := map[string]string{}
	if file := setting("path", stateFile); fsutil.Exists(file) {
		files[defaultWorkspace] = file
	}
	dir := setting("workspace_dir", stateFile+".d")
	entries, _ := os.ReadDir(dir) // most have no workspaces
	for _, entry := range entries {
		if file := filepath.Join(dir, entry.Name(), stateFile); fsutil.Exists(file) {
			files[entry.Name()] = file
		}
	}
	return files
}

// readLocal needs the engine only for a state that is encrypted or in an old format, and gives it a copy.
func (c *Checkout) readLocal(ctx context.Context, r *Root, file string, values map[string]any) ([]byte, error) {
	data, err := textfile.Read(file)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return nil, err
	}
	if _, err := tfstate.Parse(data); err == nil {
		return data, nil
	}
	s, err := c.newSession(r, driver.Backend{Type: "local"}, values)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if err := s.connect(ctx, ""); err != nil {
		return nil, err
	}
	if err := fsutil.Write(filepath.Join(s.dir, stateFile), data); err != nil {
		return nil, fmt.Errorf("copying the state: %w", err)
	}
	data, err = s.pull(ctx, "")
	return ofUnknownEngine(data), err
}
