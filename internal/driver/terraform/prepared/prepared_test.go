package prepared

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-version"

	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/executor"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/fsutil"
)

func TestAFolderOfRelease01ServesWithoutFiles(t *testing.T) {
	cache := Cache{DataDir: &local.DataDir{Path: t.TempDir()}}
	request := Request{
		Binary: binaries.Binary{Name: "terraform", Version: version.Must(version.NewVersion("1.9.0"))},
		Files:  executor.Files{Version: "v1"},
		Module: tfspec.Module{
			Workspace: "dev", LockFile: "lock", ProviderVersions: map[string]string{"hashicorp/aws": "~> 6.0"},
		},
	}
	if _, err := cache.Get(t.Context(), nil, request); !errors.Is(err, executor.ErrNeedsFiles) {
		t.Fatalf("an empty cache gave %v", err)
	}
	dir := filepath.Join(cache.Dir(), "55e4a7960ad9f320040510de109bb419")
	for name, content := range map[string]string{
		lockfile.Name: "chosen",
		"origin.json": `{"TemplateVersion":"v1","Engine":"terraform","EngineVersion":"1.9.0","LockFile":""}`,
	} {
		if err := fsutil.Write(filepath.Join(dir, name), []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	// Later runs ask for the lock file that init chose.
	for _, asked := range []string{"lock", "chosen"} {
		request.Module.LockFile = asked
		folder, err := cache.Get(t.Context(), nil, request)
		if err != nil || filepath.Base(string(folder.Folder)) != filepath.Base(dir) || folder.LockFile != "chosen" {
			t.Errorf("asked for %s, it gave %+v: %v", asked, folder, err)
		}
	}
	if got := cache.Origins(); len(got) != 1 || got[dir] != (Origin{"v1", "terraform", "1.9.0", "chosen"}) {
		t.Errorf("the origins are %v", got)
	}
	if err := cache.RemoveLinksTo([]string{dir}); err != nil || len(fsutil.Glob(cache.Dir(), "*")) != 1 {
		t.Errorf("%v are left: %v", fsutil.Glob(cache.Dir(), "*"), err)
	}
}
