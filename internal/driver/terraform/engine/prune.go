package engine

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// Use is what something was run with, or is to be. Any part may be empty.
type Use struct{ TemplateVersion, Engine, EngineVersion, LockFile string }

// originFile says what a prepared folder was made for.
const originFile = "origin.json"

func (f folder) writeOrigin(engine Engine, module Module) error {
	return writeFile(f.file(originFile), []byte(jsonval.Text(Use{TemplateVersion: module.Version, Engine: engine.Name, EngineVersion: engine.Version.String()})))
}

func (f folder) origin() (use Use) {
	data, _ := os.ReadFile(f.file(originFile))
	_ = json.Unmarshal(data, &use) // without one, only its age speaks for it
	lockFile, _ := os.ReadFile(f.file(lockFileName))
	use.LockFile = string(lockFile)
	return use
}

// markUsed makes a cached folder's time that of its last use.
func markUsed(dir string) { _ = os.Chtimes(dir, time.Time{}, time.Now()) }

func (r *Runner) markEngineUsed(engine Engine) {
	if dir := filepath.Dir(engine.Path); filepath.Dir(dir) == r.downloads() {
		markUsed(dir)
	}
}

// below lists what matches a pattern under dir, whose own name may hold a pattern's characters.
func below(dir, pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(dir), pattern)
	for i, path := range paths {
		paths[i] = filepath.Join(dir, path)
	}
	return paths
}

// Prune removes the prepared folders, providers and downloaded engines that have gone unused for longer than age and
// are not needed, and gives their number. While a folder is being prepared it does nothing.
func (r *Runner) Prune(ctx context.Context, age time.Duration, ask func(context.Context) (driver.InUse, error)) (int, error) {
	// What is taken up after the needs were read has a later time than this.
	now := time.Now()
	needs, err := ask(ctx)
	if err = errors.Join(err, os.MkdirAll(r.Scratch(), 0o700)); err != nil {
		return 0, err
	}
	if !r.caches.TryLock() {
		return 0, nil
	}
	var uses []Use
	for _, deployment := range needs.Deployments {
		uses = append(uses, Use(deployment))
	}
	unused, err := r.unused(uses, now.Add(-max(age, needs.LongestRun)))
	var bin string
	if err == nil && len(unused) > 0 {
		bin, err = r.setAside(unused)
	}
	r.caches.Unlock()
	if bin != "" {
		err = errors.Join(err, removeAll(bin))
	}
	if err != nil {
		return 0, err
	}
	return len(unused), nil
}

// unused lists prepared folders first, so that a removal that is cut short leaves none without its providers.
func (r *Runner) unused(uses []Use, since time.Time) (unused []string, err error) {
	isOld := func(dir string) bool {
		info, err := os.Lstat(dir)
		return err == nil && info.IsDir() && info.ModTime().Before(since)
	}
	versions, kept := map[string]bool{}, map[string]bool{}
	for _, use := range uses {
		versions[use.TemplateVersion] = use.TemplateVersion != ""
	}
	for dir, origin := range r.PreparedFolders() {
		if isOld(dir) && !versions[origin.TemplateVersion] {
			unused = append(unused, dir)
		} else {
			uses = append(uses, origin)
		}
	}
	for _, use := range uses {
		providers, err := ParseLockFile(use.LockFile)
		if err != nil {
			return nil, err
		}
		for _, provider := range providers {
			kept[filepath.Join(r.store(), provider.Address, provider.Version, platform)] = true
		}
		if use.Engine == Terraform {
			kept[filepath.Join(r.downloads(), use.EngineVersion)] = true
		}
	}
	for _, dir := range append(below(r.store(), "*/*/*/*/"+platform), below(r.downloads(), "*")...) {
		if isOld(dir) && !kept[dir] {
			unused = append(unused, dir)
		}
	}
	return unused, nil
}

// setAside moves folders into a new one in the scratch folder: each is there whole or not at all, and no order waits for the disk.
func (r *Runner) setAside(dirs []string) (bin string, err error) {
	// A link that outlived its prepared folder would pass for one.
	for _, link := range below(r.Dir, "prepared/*") {
		if target, err := filepath.EvalSymlinks(link); err == nil && filepath.Base(target) != filepath.Base(link) &&
			slices.Contains(dirs, filepath.Join(filepath.Dir(link), filepath.Base(target))) {
			if err := os.Remove(link); err != nil {
				return "", err
			}
		}
	}
	if bin, err = os.MkdirTemp(r.Scratch(), ""); err != nil {
		return "", err
	}
	for i, dir := range dirs {
		if err := os.Rename(dir, filepath.Join(bin, strconv.Itoa(i))); err != nil {
			return bin, err
		}
		// The store would seem to have a provider for as long as its empty folders are there.
		for parent := filepath.Dir(dir); strings.HasPrefix(parent, r.store()+"/") && os.Remove(parent) == nil; {
			parent = filepath.Dir(parent)
		}
	}
	return bin, nil
}
