package engine

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/mod/sumdb/dirhash"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

// Provider is one entry of a lock file.
type Provider struct {
	Address     string   `hcl:"address,label"`
	Version     string   `hcl:"version"`
	Constraints string   `hcl:"constraints,optional"`
	Hashes      []string `hcl:"hashes,optional"`
}

// ParseLockFile reads the providers of a lock file, which may be empty.
func ParseLockFile(text string) ([]Provider, error) {
	var lock struct {
		Providers []Provider `hcl:"provider,block"`
		Rest      hcl.Body   `hcl:",remain"`
	}
	file, diagnostics := hclsyntax.ParseConfig([]byte(text), lockFileName, hcl.InitialPos)
	if !diagnostics.HasErrors() {
		diagnostics = gohcl.DecodeBody(file.Body, nil, &lock)
	}
	if diagnostics.HasErrors() {
		return nil, diagnostics
	}
	return lock.Providers, nil
}

// withoutHashes writes a lock file with which the engine doesn't hash each provider at every
// start. That takes seconds for a large one, and the store has checked it already.
func withoutHashes(providers []Provider) []byte {
	var out []byte
	for _, p := range providers {
		out = fmt.Appendf(out, "provider %q {\n  version = %q\n}\n", p.Address, p.Version)
	}
	return out
}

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
		return err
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

// cliConfig tells the engine where providers come from. One that a --provider-dir has is never
// looked for in a registry.
func (r *Runner) cliConfig() []byte {
	quote := func(text string) string {
		return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(fmt.Sprintf("%q", text))
	}
	out := []byte("disable_checkpoint = true\nprovider_installation {\n")
	var mirrored []string
	for _, dir := range append([]string{r.store()}, r.ProviderDirs...) {
		out = fmt.Appendf(out, "  filesystem_mirror { path = %s }\n", quote(dir))
	}
	for _, dir := range r.ProviderDirs {
		for _, address := range mirroredIn(dir) {
			mirrored = append(mirrored, quote(address))
		}
	}
	if !r.Offline {
		out = fmt.Appendf(out, "  direct { exclude = [%s] }\n", strings.Join(mirrored, ", "))
	}
	return append(out, "}\n"...)
}

// mirroredIn lists the providers in a mirror, as HOST/NAMESPACE/TYPE.
func mirroredIn(dir string) []string {
	addresses, _ := fs.Glob(os.DirFS(dir), "*.*/*/*")
	return slices.DeleteFunc(addresses, func(address string) bool {
		info, err := os.Stat(filepath.Join(dir, address))
		return err != nil || !info.IsDir()
	})
}
