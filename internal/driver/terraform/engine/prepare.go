package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// Module is a root module to run.
type Module struct {
	// Version identifies the content of the source.
	Version string
	// Path is the root module's folder in the source.
	Path string
	// Extract writes the source into a folder.
	Extract func(ctx context.Context, dir string) error
	// Modules is nil unless it calls remote modules. FromRegistry lists those that come from a registry.
	Modules      ModuleStore
	FromRegistry []string
	// GitEnv gives the environment with which git signs in. It may write into the private folder that it is given.
	GitEnv func(dir string) (map[string]string, error)
	// RegistryTokens are by host.
	RegistryTokens map[string]string
	// ProviderVersions are further constraints, by source address.
	ProviderVersions map[string]string
	// LockFile, if set, takes the place of the template's own.
	LockFile  string
	Workspace string
}

// ModuleStore keeps the remote modules of a template version, so that they are downloaded once.
type ModuleStore interface {
	// Restore writes them into a folder, and reports whether any were kept.
	Restore(ctx context.Context, dir string) (bool, error)
	Keep(ctx context.Context, dir string) error
}

var workspaceName = regexp.MustCompile(`^([\w-][\w.-]*)?$`)

// CheckWorkspace is an error if the name, which may be empty, can't be a workspace's.
func CheckWorkspace(name string) error {
	if len(name) > 90 || !workspaceName.MatchString(name) {
		return errors.New("a workspace's name has up to 90 letters, digits, _, - and ., and does not start with a dot")
	}
	return nil
}

// Prepared is a folder in which init has run. A copy of it needs no init.
type Prepared struct {
	Engine Engine
	// LockFile holds the providers that init chose, with their hashes.
	LockFile string
	dir      folder
	module   Module
}

func (r *Runner) preparedDir(engine Engine, module Module, lockFile string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{module.Version, engine.String(), module.Workspace, lockFile, fmt.Sprint(module.ProviderVersions)}))
	return filepath.Join(r.Dir, "prepared", fmt.Sprintf("%x", sum[:16]))
}

// Prepare gives the prepared folder for a module, running init if there is none yet.
func (r *Runner) Prepare(ctx context.Context, engine Engine, module Module, log func(line string)) (Prepared, error) {
	r.caches.RLock()
	defer r.caches.RUnlock()
	dir := r.preparedDir(engine, module, module.LockFile)
	defer markUsed(dir)
	err := r.once(ctx, dir, func(temporary string) error {
		log(fmt.Sprintf("Preparing the template for %s. Later orders of this version skip this.", engine))
		dir := folder(temporary)
		if err := (initializer{r, engine, module, dir, filepath.Join(dir.source(), module.Path), log}).run(ctx); err != nil {
			return err
		}
		return dir.writeOrigin(engine, module)
	})
	if err != nil {
		return Prepared{}, err
	}
	lockFile, err := os.ReadFile(folder(dir).file(lockFileName))
	if err != nil {
		return Prepared{}, err
	}
	// The stack's later orders ask for this lock file, and this folder serves them too.
	_ = os.Symlink(filepath.Base(dir), r.preparedDir(engine, module, string(lockFile)))
	dir, err = filepath.EvalSymlinks(dir)
	return Prepared{Engine: engine, LockFile: string(lockFile), dir: folder(dir), module: module}, err
}
