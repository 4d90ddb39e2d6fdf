package checkup

import (
	"strings"
	"testing"

	"cmpd/internal/doctor"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/prepared"
	"cmpd/internal/driver/terraform/providers"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/fsutil"
)

func finds(t *testing.T, c *doctor.Check, want ...string) {
	t.Helper()
	if len(c.Findings) != len(want) {
		t.Fatalf("found %+v, want %q", c.Findings, want)
	}
	for i, finding := range c.Findings {
		if !strings.Contains(finding.Problem, want[i]) {
			t.Errorf("found %q, want %q", finding.Problem, want[i])
		}
	}
}

func TestAMissingEngineIsToldOnceUnlessItCanBeDownloaded(t *testing.T) {
	t.Setenv("PATH", "")
	finder := &binaries.Finder{DataDir: &local.DataDir{Path: t.TempDir()}}
	var demands []Demand
	for _, who := range []string{"a", "b", "c", "d"} {
		demands = append(demands, Demand{Who: who, Engine: binaries.Need{Name: binaries.Terraform}})
	}
	finds(t, Engines(t.Context(), finder, demands))
	finder.Offline = true
	finds(t, Engines(t.Context(), finder, demands),
		"for a, b, c, and others: the template needs terraform 1.5.7 or later; at hand: none")
}

func TestProvidersThatAreMissingLostOrBrokenAreFound(t *testing.T) {
	dir := &local.DataDir{Path: t.TempDir()}
	cache := prepared.Cache{DataDir: dir, Providers: providers.Store{DataDir: dir, Offline: true}}
	broken := lockfile.Provider{Address: "h.io/a/broken", Version: "1.0.0"}
	if err := fsutil.Write(providers.InMirror(cache.Providers.Dir(), broken)+"/terraform-provider-x", nil); err != nil {
		t.Fatal(err)
	}
	lost := []lockfile.Provider{{Address: "h.io/a/lost", Version: "1.0.0"}}
	if err := lockfile.Write(cache.Dir()+"/1", lost); err != nil {
		t.Fatal(err)
	}
	demand := Demand{Who: "a", Providers: []lockfile.Provider{
		{Address: "hashicorp/terraform"}, {Address: "h.io/a/missing"},
	}}
	finds(t, Providers(cache, []Demand{demand}),
		"has lost: h.io/a/lost 1.0.0", "h.io/a/broken 1.0.0 in the store can't be run", "h.io/a/missing is not on this")
}
