package machine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/providers"
	"cmpd/internal/executor"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/fsutil"
)

func lockFileOf(provider string) string {
	return fmt.Sprintf(`provider "h.io/a/%s" { version = "1.0.0" }`, provider)
}

func TestPruningKeepsWhatIsInUseAndWhatThatNeeds(t *testing.T) {
	dir := t.TempDir()
	build := func(provider string) string { return "providers/h.io/a/" + provider + "/1.0.0/" + providers.Platform }
	folders := map[string]bool{
		"prepared/live": true, "prepared/recent": true, "prepared/old": false, "scratch/parked-1": false,
		build("live"): true, build("recent"): true, build("locked"): true, build("old"): false,
		"engines/1.9.0": true, "engines/1.6.0": false,
	}
	for name := range folders {
		path, base := filepath.Join(dir, name), filepath.Base(name)
		for file, content := range map[string]string{
			".terraform.lock.hcl": lockFileOf(base), "origin.json": fmt.Sprintf(`{"TemplateVersion": %q}`, base),
		} {
			if err := fsutil.Write(filepath.Join(path, file), []byte(content)); err != nil {
				t.Fatal(err)
			}
		}
		if name == "prepared/recent" {
			continue
		}
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-48*time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	inUse := driver.InUse{LongestRun: 72 * time.Hour, Deployments: []driver.Deployment{
		{TemplateVersion: "live"},
		{Engine: "terraform", EngineVersion: "1.9.0", LockFile: lockFileOf("locked")},
		{Engine: "another", LockFile: "{ in another format"},
	}}
	m := New(&local.DataDir{Path: dir}, Settings{})
	ask := func(context.Context) (driver.InUse, error) { return inUse, nil }
	if count, err := m.Prune(t.Context(), time.Hour, ask); count != 0 || err != nil {
		t.Errorf("beside an order that is older than all of them, %d were removed: %v", count, err)
	}
	inUse.LongestRun = 0
	if count, err := m.Prune(t.Context(), time.Hour, ask); count != 3 || err != nil {
		t.Errorf("%d were removed: %v", count, err)
	}
	folders["providers/h.io/a/old"] = false
	for name, want := range folders {
		if fsutil.Exists(filepath.Join(dir, name)) != want {
			t.Errorf("%s: want it kept: %t", name, want)
		}
	}
}

func TestAnUnknownCommandIsRefused(t *testing.T) {
	m := New(&local.DataDir{Path: t.TempDir()}, Settings{})
	_, err := m.Run(t.Context(), executor.Spec{Engine: "tofu", Command: "console"}, nil)
	if err == nil || err.Error() != `tofu has no command "console"` {
		t.Errorf("got %v", err)
	}
}

func TestThePreparedFolderOfUnpublishedCodeGoesSooner(t *testing.T) {
	dir := t.TempDir()
	for name, version := range map[string]string{"real": "sha256:a", "planned": driver.UnpublishedPrefix + "a"} {
		path := filepath.Join(dir, "prepared", name)
		if err := fsutil.Write(path+"/origin.json", fmt.Appendf(nil, `{"TemplateVersion": %q}`, version)); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-2*time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	ask := func(context.Context) (driver.InUse, error) { return driver.InUse{}, nil }
	count, err := New(&local.DataDir{Path: dir}, Settings{}).Prune(t.Context(), 24*time.Hour, ask)
	if count != 1 || err != nil || !fsutil.Exists(dir+"/prepared/real") {
		t.Errorf("%d were removed: %v", count, err)
	}
}
