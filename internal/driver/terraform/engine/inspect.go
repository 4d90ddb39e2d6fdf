package engine

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"
)

// Nothing in this file changes the data folder.

// Installed lists the engines that run, and the programs in an engine folder or among the downloads that don't.
func (r *Runner) Installed(ctx context.Context) (engines []Engine, broken []string) {
	for _, name := range []string{Terraform, Tofu} {
		engines = append(engines, r.installed(ctx, name)...)
		for _, dir := range slices.Concat(r.EngineDirs, below(r.downloads(), "*")) {
			if path := filepath.Join(dir, name); exists(path) && !slices.ContainsFunc(engines, func(e Engine) bool { return e.Path == path }) {
				broken = append(broken, path)
			}
		}
	}
	return engines, broken
}

// CheckUser is an error if RunAs would refuse the user before it changes anything.
func CheckUser(name string) error {
	if err := checkPowers(); err != nil {
		return err
	}
	_, err := lookUpUser(name)
	return err
}

// Build is one version of a provider for this platform, in a filesystem mirror.
type Build struct{ Address, Version, Path string }

// BuildsIn lists those of a mirror, unpacked or in archives.
func BuildsIn(mirror string) (builds []Build) {
	for _, address := range mirroredIn(mirror) {
		dir := filepath.Join(mirror, address)
		for _, path := range below(dir, "*/"+platform) {
			builds = append(builds, Build{address, filepath.Base(filepath.Dir(path)), path})
		}
		for _, path := range below(dir, "terraform-provider-*_"+platform+".zip") {
			name := strings.TrimSuffix(path, "_"+platform+".zip")
			builds = append(builds, Build{address, name[strings.LastIndexByte(name, '_')+1:], path})
		}
	}
	return builds
}

// Stored lists the providers in the store.
func (r *Runner) Stored() []Build { return BuildsIn(r.store()) }

// Hash gives an unpacked build's hash as lock files have it.
func (b Build) Hash() (string, error) { return dirhash.HashDir(b.Path, "", dirhash.Hash1) }

// Runs reports whether an unpacked build has a program that may be executed.
func (b Build) Runs() bool {
	return slices.ContainsFunc(below(b.Path, "terraform-provider-*"), func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode()&0o100 != 0
	})
}

// Addresses gives those under which an engine finds a provider in a provider folder, its own first.
func Addresses(engine, source string) []string {
	if source = strings.ToLower(source); strings.Count(source, "/") == 0 {
		source = "hashicorp/" + source
	}
	if strings.Count(source, "/") == 1 {
		source = defaultHosts[engine] + "/" + source
	}
	if rest, ok := strings.CutPrefix(source, defaultHosts[Tofu]+"/"); ok && engine == Tofu {
		return []string{source, defaultHosts[Terraform] + "/" + rest}
	}
	return []string{source}
}

// PreparedFolders gives what each prepared folder was made for, by its path.
func (r *Runner) PreparedFolders() map[string]Use {
	uses := map[string]Use{}
	for _, dir := range below(r.Dir, "prepared/*") {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			uses[dir] = folder(dir).origin()
		}
	}
	return uses
}
