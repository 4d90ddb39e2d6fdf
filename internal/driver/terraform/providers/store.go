// Package providers keeps the providers of this machine: its own store, and the mirrors that init takes them from.
package providers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/mod/sumdb/dirhash"

	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/fsutil"
)

// Platform names this machine's builds of providers.
const Platform = runtime.GOOS + "_" + runtime.GOARCH

// Store is a filesystem mirror of our own. What has entered it never changes. A plugin cache
// would not do: parallel runs fail on it with "text file busy".
type Store struct {
	DataDir *local.DataDir
	// MirrorDirs are the other filesystem mirrors.
	MirrorDirs []string
	// NetworkMirror, if set, is where other providers come from, instead of their registries.
	NetworkMirror string
	Offline       bool
}

// Dir is the store's folder.
func (s Store) Dir() string { return filepath.Join(s.DataDir.Path, "providers") }

// InMirror gives a provider's folder in a filesystem mirror that has it unpacked.
func InMirror(mirror string, provider lockfile.Provider) string {
	return filepath.Join(mirror, provider.Address, provider.Version, Platform)
}

// InstalledDir is where init puts the providers of a root module, laid out as in a mirror.
func InstalledDir(root string) string { return filepath.Join(root, ".terraform", "providers") }

// Add moves a provider that init installed for a root module into the store, and leaves a link in its place.
func (s Store) Add(ctx context.Context, root string, provider lockfile.Provider) error {
	if err := s.add(ctx, root, provider); err != nil {
		return fmt.Errorf("storing the provider %s %s: %w", provider.Address, provider.Version, err)
	}
	return nil
}

func (s Store) add(ctx context.Context, root string, provider lockfile.Provider) error {
	installed, stored := InMirror(InstalledDir(root), provider), InMirror(s.Dir(), provider)
	source, err := filepath.EvalSymlinks(installed)
	if err != nil {
		return err
	}
	err = s.DataDir.BuildOnce(ctx, stored, func(temporary string) error {
		if err := copyResolved(source, temporary); err != nil {
			return err
		}
		hash, err := Build{Path: temporary}.Hash()
		if err != nil {
			return err
		}
		if !slices.Contains(provider.Hashes, hash) {
			return fmt.Errorf("its hash %s is not in the lock file", hash)
		}
		return s.DataDir.Share(temporary, stored)
	})
	if err != nil {
		return err
	}
	if err := os.RemoveAll(installed); err != nil {
		return err
	}
	return os.Symlink(stored, installed)
}

// KeepInPlace is Add for a provider that must not enter the store. A link to a mirror is made to lead straight there,
// since it may go through a folder that lasts only as long as init.
func KeepInPlace(root string, provider lockfile.Provider) error {
	installed := InMirror(InstalledDir(root), provider)
	if info, err := os.Lstat(installed); err != nil || info.IsDir() {
		return err
	}
	mirrored, err := filepath.EvalSymlinks(installed)
	if err != nil {
		return err
	}
	if err := os.Remove(installed); err != nil {
		return err
	}
	return os.Symlink(mirrored, installed)
}

// copyResolved copies a folder with the content of its links, which could change under the store.
func copyResolved(from, to string) error {
	names, err := dirhash.DirFiles(from, "")
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(to, name)), 0o700); err != nil {
			return err
		}
		if err := fsutil.CopyFile(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
	}
	return nil
}
