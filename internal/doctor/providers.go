package doctor

import (
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"cmpd/internal/driver/terraform/engine"
)

// Providers checks the store against the lock files that name its providers, and that each demand can be met.
func (m Machine) Providers() *Check {
	c := &Check{Name: "providers"}
	stored := m.Runner.Stored()
	var mirrored []engine.Build
	for _, dir := range m.Runner.ProviderDirs {
		builds := engine.BuildsIn(dir)
		if mirrored = append(mirrored, builds...); builds == nil {
			c.Find(fmt.Sprintf("--provider-dir %s has no provider for %s_%s", dir, runtime.GOOS, runtime.GOARCH),
				"Fill it with `terraform providers mirror DIR`, or name the folder that holds the registries' host names.")
		}
	}
	m.checkStore(c, stored)

	var unmet grouped
	for _, demand := range m.Demands {
		for _, provider := range demand.Providers {
			addresses := engine.Addresses(demand.Engine.Name, provider.Address)
			switch name := strings.TrimSpace(addresses[0] + " " + provider.Version); {
			case isBuiltIn(provider.Address), has(stored, addresses[:1], provider.Version), has(mirrored, addresses, provider.Version):
			case m.Offline:
				unmet.add(demand.Who, name+" is not on this machine, and --offline forbids downloading it", mendMissing)
			case has(mirrored, addresses, ""):
				unmet.add(demand.Who, name+" is not in the --provider-dir that has its other versions, and is looked for nowhere else", mendMissing)
			}
		}
	}
	unmet.tell(c)
	c.Note("%d in the store, and %d in provider folders", len(stored), len(mirrored))
	return c
}

const mendMissing = "Put it in a --provider-dir; `terraform providers mirror DIR` does so from a template's folder."

// isBuiltIn reports whether a source is that of terraform_data, whether it is written out or implied.
func isBuiltIn(source string) bool {
	return source == "hashicorp/terraform" || strings.HasPrefix(source, "terraform.io/builtin/")
}

// has takes an empty version for any.
func has(builds []engine.Build, addresses []string, version string) bool {
	return slices.ContainsFunc(builds, func(b engine.Build) bool {
		return slices.Contains(addresses, b.Address) && (version == "" || b.Version == version)
	})
}

func (m Machine) checkStore(c *Check, stored []engine.Build) {
	prepared, hashes := filepath.Join(m.Runner.Dir, "prepared"), map[[2]string][]string{}
	remember := func(providers []engine.Provider) {
		for _, p := range providers {
			key := [2]string{p.Address, p.Version}
			hashes[key] = append(hashes[key], p.Hashes...)
		}
	}
	for _, demand := range m.Demands {
		remember(demand.Providers)
	}
	lost := map[string]bool{}
	for _, origin := range m.Runner.PreparedFolders() {
		providers, _ := engine.ParseLockFile(origin.LockFile) // an engine wrote it
		remember(providers)
		for _, p := range providers {
			if !has(stored, []string{p.Address}, p.Version) {
				lost[p.Address+" "+p.Version] = true
			}
		}
	}
	if len(lost) > 0 {
		c.Find("prepared folders link to providers that the store has lost: "+strings.Join(slices.Sorted(maps.Keys(lost)), ", "),
			"Stop the server, and remove "+prepared+". It is made again.")
	}
	for _, build := range stored {
		hash, err := build.Hash()
		if known := hashes[[2]string{build.Address, build.Version}]; err != nil || !build.Runs() || len(known) > 0 && !slices.Contains(known, hash) {
			c.Find(fmt.Sprintf("%s %s in the store can't be run, or differs from its hash in the lock files", build.Address, build.Version),
				fmt.Sprintf("Stop the server, and remove %s and %s. Both are made again.", build.Path, prepared))
		}
	}
}
