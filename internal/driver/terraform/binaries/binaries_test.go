package binaries

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/executor/local"
	"cmpd/internal/platform/fault"
)

// finderOf has a terraform of each version, and finds no other.
func finderOf(t *testing.T, versions ...string) *Finder {
	t.Setenv("PATH", "")
	finder := &Finder{DataDir: &local.DataDir{Path: t.TempDir()}, Offline: true}
	for _, version := range versions {
		dir, script := t.TempDir(), fmt.Sprintf("#!/bin/sh\necho '{\"terraform_version\": %q}'\n", version)
		if err := os.WriteFile(dir+"/terraform", []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		finder.Dirs = append(finder.Dirs, dir)
	}
	return finder
}

func TestTheNewestEngineThatMeetsTheNeedIsChosen(t *testing.T) {
	finder := finderOf(t, "1.4.0", "1.9.0", "1.16.0-beta1", "1.6.0")
	for _, c := range []struct {
		need Need
		want string
	}{
		{Need{}, "terraform 1.16.0-beta1"},
		{Need{Constraints: []string{"", "< 1.10"}}, "terraform 1.9.0"},
		{Need{Exactly: "1.6.0"}, "terraform 1.6.0"},
		{Need{Exactly: "1.16.0-beta1"}, "terraform 1.16.0-beta1"},
		{Need{Exactly: "1.7.0"}, `that meets "1.7.0"; at hand: terraform 1.4.0, terraform 1.9.0,`},
		{Need{Constraints: []string{"< 1.5"}}, "needs terraform 1.5.7 or later"},
		{Need{Constraints: []string{"< 1.9"}, Last: "1.9.0"}, "never goes back to an older engine"},
		{Need{Constraints: []string{"new"}}, `"new" is not a version constraint`},
	} {
		c.need.Name = Terraform
		binary, err := finder.Choose(t.Context(), c.need, nil)
		if err == nil && binary.String() != c.want {
			t.Errorf("%+v gave %s", c.need, binary)
		}
		if err != nil && (fault.CodeOf(err) != fault.Invalid || strings.HasPrefix(c.want, Terraform) ||
			!strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v gave %v", c.need, err)
		}
	}
}

func TestAProgramThatTellsNoVersionIsBroken(t *testing.T) {
	finder := finderOf(t, "1.9.0", "unknown")
	installed, broken := finder.Installed(t.Context())
	if len(installed) != 1 || !slices.Equal(broken, []string{finder.Dirs[1] + "/terraform"}) {
		t.Errorf("%v run, and %v don't", installed, broken)
	}
}
