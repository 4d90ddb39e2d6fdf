package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/mod/sumdb/dirhash"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

// store is a filesystem mirror of our own. What has entered it never changes. A plugin cache
// would not do: parallel runs fail on it with "text file busy".
func (r *Runner) store() string { return filepath.Join(r.Dir, "providers") }

// moveToStore puts a provider that init installed into the store, and leaves a link in its place.
func (r *Runner) moveToStore(ctx context.Context, root string, provider Provider) error {
	within := filepath.Join(provider.Address, provider.Version, platform)
	installed, stored := filepath.Join(root, ".terraform", "providers", within), filepath.Join(r.store(), within)
	source, err := filepath.EvalSymlinks(installed)
	if err != nil {
		return err
	}
	err = r.once(ctx, stored, func(temporary string) error {
		if err := copyResolved(source, temporary); err != nil {
			return err
		}
		hash, err := dirhash.HashDir(temporary, "", dirhash.Hash1)
		if err == nil && !slices.Contains(provider.Hashes, hash) {
			err = fmt.Errorf("its hash %s is not in the lock file", hash)
		}
		return cmp.Or(err, r.share(temporary, stored))
	})
	if err == nil {
		err = os.RemoveAll(installed)
	}
	if err == nil {
		err = os.Symlink(stored, installed)
	}
	if err != nil {
		return fmt.Errorf("storing the provider %s %s: %w", provider.Address, provider.Version, err)
	}
	return nil
}

// copyResolved copies a folder with the content of its links, which could change under the store.
func copyResolved(from, to string) error {
	names, err := dirhash.DirFiles(from, "")
	for _, name := range names {
		if err == nil {
			err = os.MkdirAll(filepath.Dir(filepath.Join(to, name)), 0o700)
		}
		if err == nil {
			err = copyFile(filepath.Join(from, name), filepath.Join(to, name))
		}
	}
	return err
}
