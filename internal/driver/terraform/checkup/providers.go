package checkup

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/doctor"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/prepared"
	"cmpd/internal/driver/terraform/providers"
)

// Providers checks the store against the lock files that name its providers, and that each demand can be met.
func Providers(cache prepared.Cache, demands []Demand) *doctor.Check {
	const mend = "Put it in a --provider-dir; `terraform providers mirror DIR` does so from a template's folder."
	c, store := &doctor.Check{Name: "providers"}, cache.Providers
	var mirrored []providers.Build
	for _, dir := range store.MirrorDirs {
		builds := providers.BuildsIn(dir)
		if builds == nil {
			c.Find(fmt.Sprintf("--provider-dir %s has no provider for %s", dir, providers.Platform),
				"Fill it with `terraform providers mirror DIR`, "+
					"or name the folder that holds the registries' host names.")
		}
		mirrored = append(mirrored, builds...)
	}
	stored := providers.BuildsIn(store.Dir())
	checkStore(c, cache, stored, demands)

	var unmet unmetDemands
	for _, demand := range demands {
		for _, provider := range demand.Providers {
			addresses := providers.Addresses(demand.Engine.Name, provider.Address)
			switch name := strings.TrimSpace(addresses[0] + " " + provider.Version); {
			case isBuiltIn(provider.Address):
			case has(stored, addresses[:1], provider.Version), has(mirrored, addresses, provider.Version):
			case store.Offline:
				unmet.add(demand.Who, name+" is not on this machine, and --offline forbids downloading it", mend)
			case has(mirrored, addresses, ""):
				unmet.add(demand.Who,
					name+" is not in the --provider-dir that has its other versions, "+
						"and is looked for nowhere else", mend)
			}
		}
	}
	unmet.report(c)
	c.Note("%d in the store, and %d in provider folders", len(stored), len(mirrored))
	return c
}

// isBuiltIn reports whether a source is that of terraform_data, whether it is written out or implied.
func isBuiltIn(source string) bool {
	return source == "hashicorp/terraform" || strings.HasPrefix(source, "terraform.io/builtin/")
}

// has takes an empty version for any.
func has(builds []providers.Build, addresses []string, version string) bool {
	return slices.ContainsFunc(builds, func(b providers.Build) bool {
		return slices.Contains(addresses, b.Address) && (version == "" || b.Version == version)
	})
}

func checkStore(c *doctor.Check, cache prepared.Cache, stored []providers.Build, demands []Demand) {
	hashes := map[string][]string{} // by address and version
	remember := func(locked []lockfile.Provider) {
		for _, p := range locked {
			name := p.Address + " " + p.Version
			hashes[name] = append(hashes[name], p.Hashes...)
		}
	}
	for _, demand := range demands {
		remember(demand.Providers)
	}
	lost := map[string]bool{}
	for _, origin := range cache.Origins() {
		locked, _ := lockfile.Parse(origin.LockFile) // an engine wrote it
		remember(locked)
		for _, p := range locked {
			if !has(stored, []string{p.Address}, p.Version) {
				lost[p.Address+" "+p.Version] = true
			}
		}
	}
	if len(lost) > 0 {
		names := strings.Join(slices.Sorted(maps.Keys(lost)), ", ")
		c.Find("prepared folders link to providers that the store has lost: "+names,
			"Stop the server, and remove "+cache.Dir()+". It is made again.")
	}
	for _, build := range stored {
		name := build.Address + " " + build.Version
		hash, err := build.Hash()
		if known := hashes[name]; err != nil || !build.Runs() || len(known) > 0 && !slices.Contains(known, hash) {
			c.Find(name+" in the store can't be run, or differs from its hash in the lock files",
				fmt.Sprintf("Stop the server, and remove %s and %s. Both are made again.", build.Path, cache.Dir()))
		}
	}
}
