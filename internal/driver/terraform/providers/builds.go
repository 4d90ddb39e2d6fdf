package providers

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"

	"cmpd/internal/platform/fsutil"
)

// Build is one version of a provider for this platform, in a filesystem mirror.
type Build struct{ Address, Version, Path string }

// BuildsIn lists those of a mirror, unpacked or in archives.
func BuildsIn(mirror string) []Build {
	var builds []Build
	for _, address := range addressesIn(mirror) {
		dir := filepath.Join(mirror, address)
		for _, path := range fsutil.Glob(dir, "*/"+Platform) {
			builds = append(builds, Build{address, filepath.Base(filepath.Dir(path)), path})
		}
		for _, path := range fsutil.Glob(dir, "terraform-provider-*_"+Platform+".zip") {
			name := strings.TrimSuffix(path, "_"+Platform+".zip")
			builds = append(builds, Build{address, name[strings.LastIndexByte(name, '_')+1:], path})
		}
	}
	return builds
}

// Hash gives an unpacked build's hash as lock files have it.
func (b Build) Hash() (string, error) { return dirhash.HashDir(b.Path, "", dirhash.Hash1) }

// Runs reports whether an unpacked build has a program that may be executed.
func (b Build) Runs() bool {
	return slices.ContainsFunc(fsutil.Glob(b.Path, "terraform-provider-*"), func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode()&0o100 != 0
	})
}
