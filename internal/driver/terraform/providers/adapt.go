package providers

import (
	"slices"
	"strings"

	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/platform/fsutil"
)

// AdaptLock gives the entries of a template's own lock file as an init on these mirrors can use them, without those
// that the wanted versions overrule. It also gives the entries whose hashes it had to leave out, for a look afterwards.
//
// A lock file has an h1 hash for each platform that its author ran init on, and from a registry also the
// zh hash of each platform's archive. Only those can speak for this platform, and only of an archive.
func AdaptLock(
	own []lockfile.Provider, engine string, wanted map[string]string, mirrors []string,
) (adapted, unchecked []lockfile.Provider) {
	for _, p := range own {
		if p.IsOverruled(wanted) {
			continue
		}
		// OpenTofu's registry has its own builds of the same versions.
		if rest, ok := strings.CutPrefix(p.Address, terraformHost+"/"); ok && engine == binaries.Tofu {
			moved := lockfile.Provider{Address: tofuHost + "/" + rest, Version: p.Version}
			if !slices.ContainsFunc(own, func(other lockfile.Provider) bool { return other.Address == moved.Address }) {
				adapted = append(adapted, moved)
			}
		}
		isUnpacked := slices.ContainsFunc(mirrors, func(dir string) bool { return fsutil.Exists(InMirror(dir, p)) })
		hasArchiveHash := slices.ContainsFunc(p.Hashes, func(hash string) bool {
			return strings.HasPrefix(hash, "zh:")
		})
		if len(p.Hashes) > 0 && (isUnpacked || !hasArchiveHash) {
			unchecked = append(unchecked, p)
			p.Hashes = nil
		}
		adapted = append(adapted, p)
	}
	return adapted, unchecked
}

// Source gives a provider's address as a template would write it, which is the same for both engines.
func Source(address string) string {
	return strings.TrimPrefix(strings.TrimPrefix(address, terraformHost+"/"), tofuHost+"/")
}
