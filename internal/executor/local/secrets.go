package local

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
)

// secretsDir has a run's SecretFiles. They are readable by all, since the run's folder is closed to all but its engine.
const secretsDir = "secret-files"

// SecretFiles is the folder of those.
func (f Folder) SecretFiles() string { return f.File(secretsDir) }

// isOwnVariable reports whether an entry of the environment is cmpd's, and not for an engine.
func isOwnVariable(entry string) bool {
	return strings.HasPrefix(entry, "CMPD_") && !strings.HasPrefix(entry, driver.TokenVariable+"=")
}

// placeSecrets writes a spec's SecretFiles, and gives its environment with their folder filled in.
func (f Folder) placeSecrets(spec executor.Spec) (map[string]string, error) {
	if len(spec.SecretFiles) == 0 {
		return spec.Env, nil
	}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	if err := os.Mkdir(f.File(secretsDir), 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(f.File(secretsDir), 0o755); err != nil {
		return nil, err
	}
	env := map[string]string{}
	for name, value := range spec.Env {
		env[name] = f.withSecretsFolder(value)
	}
	return env, f.writeSecrets(spec.SecretFiles)
}

func (f Folder) withSecretsFolder(text string) string {
	return strings.ReplaceAll(text, driver.SecretsFolder, f.File(secretsDir))
}

// writeSecrets replaces each file by a rename, so that the engine never reads half of one. It follows no link that the
// engine may have put there.
func (f Folder) writeSecrets(files map[string]string) error {
	top, err := os.OpenRoot(string(f))
	if err != nil {
		return err
	}
	defer top.Close()
	for name, content := range files {
		if name != filepath.Base(name) || !filepath.IsLocal(name) {
			return fmt.Errorf("%q can't name a secret file", name)
		}
		path := filepath.Join(secretsDir, name)
		if err := top.WriteFile(path+".new", []byte(f.withSecretsFolder(content)), 0o600); err != nil {
			return err
		}
		if err := top.Chmod(path+".new", 0o644); err != nil {
			return err
		}
		if err := top.Rename(path+".new", path); err != nil {
			return err
		}
	}
	return nil
}

func (f Folder) removeSecretFiles() { os.RemoveAll(f.File(secretsDir)) }

// Renew replaces the secret files of a run that goes on.
func (e *Executor) Renew(_ context.Context, handle executor.Handle, files map[string]string) error {
	run := e.started(handle)
	if run == nil || isClosed(run.ended) {
		return nil
	}
	return run.Folder.writeSecrets(files)
}
