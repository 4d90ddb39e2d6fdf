// Package prepared runs init once for each version of a template, and keeps the folder. A copy of it needs no init.
package prepared

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/providers"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/executor"
	"cmpd/internal/executor/local"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/git"
)

// Cache is the prepared folders of a data folder.
type Cache struct {
	DataDir   *local.DataDir
	Providers providers.Store
}

// Request is what a prepared folder is made of.
type Request struct {
	Binary binaries.Binary
	Module tfspec.Module
	Files  executor.Files
	Auth   git.Auth
}

// Folder is one in which init has run.
type Folder struct {
	local.Folder
	// LockFile holds the providers that init chose, with their hashes.
	LockFile string
}

// Dir is the folder that holds them all.
func (c Cache) Dir() string { return filepath.Join(c.DataDir.Path, "prepared") }

// path must stay as it is, or each template is prepared again after an upgrade.
func (c Cache) path(request Request, lockFile string) string {
	module := request.Module
	parts := []string{
		request.Files.Version, request.Binary.String(), module.Workspace, lockFile, fmt.Sprint(module.ProviderVersions),
	}
	if len(module.Repairs)+len(module.InitVariables) > 0 {
		parts = append(parts, jsonval.Text(module.Repairs), string(module.InitVariables))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return filepath.Join(c.Dir(), fmt.Sprintf("%x", sum[:16]))
}

// Get gives the prepared folder for a module. If there is none yet, it runs init, or is executor.ErrNeedsFiles.
// After an init that has downloaded modules, the error is a Downloaded.
func (c Cache) Get(ctx context.Context, run *local.Run, request Request) (Folder, error) {
	dir := c.path(request, request.Module.LockFile)
	err := c.DataDir.BuildOnce(ctx, dir, func(temporary string) error {
		if request.Files.Source == nil {
			return executor.ErrNeedsFiles
		}
		folder := local.Folder(temporary)
		b := builder{
			Cache: c, Request: request, run: run,
			folder: folder, root: filepath.Join(folder.Source(), request.Module.Path), parked: c.parkedPath(dir),
		}
		return b.build(ctx)
	})
	if err != nil {
		return Folder{}, err
	}
	fsutil.Touch(dir) // pruning goes by the time of its last use
	lockFile, err := os.ReadFile(filepath.Join(dir, lockfile.Name))
	if err != nil {
		return Folder{}, err
	}
	// Later runs ask for this lock file, and this folder serves them too. Mostly the link is there already.
	_ = os.Symlink(filepath.Base(dir), c.path(request, string(lockFile)))
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Folder{}, err
	}
	return Folder{local.Folder(resolved), string(lockFile)}, nil
}

// Origin is what a prepared folder was made for. Any part may be empty.
type Origin struct{ TemplateVersion, Engine, EngineVersion, LockFile string }

// originFile holds an Origin, but for its lock file.
const originFile = "origin.json"

// Origins gives what each prepared folder was made for, by its path.
func (c Cache) Origins() map[string]Origin {
	origins := map[string]Origin{}
	for _, dir := range fsutil.Glob(c.Dir(), "*") {
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
			continue
		}
		// For a folder that lacks these files, only its age speaks.
		var origin Origin
		data, _ := os.ReadFile(filepath.Join(dir, originFile))
		_ = json.Unmarshal(data, &origin)
		lockFile, _ := os.ReadFile(filepath.Join(dir, lockfile.Name))
		origin.LockFile = string(lockFile)
		origins[dir] = origin
	}
	return origins
}

// RemoveLinksTo is for prepared folders that are about to be removed. A link that outlived one would pass for it.
func (c Cache) RemoveLinksTo(dirs []string) error {
	// A link may lead there by another, so all are followed before any is removed.
	var links []string
	for _, path := range fsutil.Glob(c.Dir(), "*") {
		resolved, err := filepath.EvalSymlinks(path)
		target := filepath.Join(c.Dir(), filepath.Base(resolved))
		if err == nil && target != path && slices.Contains(dirs, target) {
			links = append(links, path)
		}
	}
	for _, link := range links {
		if err := os.Remove(link); err != nil {
			return err
		}
	}
	return nil
}
