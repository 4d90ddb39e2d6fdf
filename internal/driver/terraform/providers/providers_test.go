package providers

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/fsutil"
)

var aws = lockfile.Provider{Address: terraformHost + "/hashicorp/aws", Version: "6.0.0"}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func putAWS(t *testing.T, mirror string) Build {
	succeed(t, fsutil.Write(InMirror(mirror, aws)+"/terraform-provider-aws", []byte("program")))
	return BuildsIn(mirror)[0]
}

func TestOnlyAProviderWithALockedHashEntersTheStore(t *testing.T) {
	store, root, locked := Store{DataDir: &local.DataDir{Path: t.TempDir()}}, t.TempDir(), aws
	installed := putAWS(t, InstalledDir(root))
	locked.Hashes = []string{"h1:another"}
	err := store.Add(t.Context(), root, locked)
	if err == nil || !strings.Contains(err.Error(), "is not in the lock file") || BuildsIn(store.Dir()) != nil {
		t.Fatalf("the store has %v: %v", BuildsIn(store.Dir()), err)
	}
	locked.Hashes[0], err = installed.Hash()
	succeed(t, err)
	succeed(t, store.Add(t.Context(), root, locked))
	if !store.IsLinkToMirror(root, installed.Path) {
		t.Error("init's copy has not become a link to the store")
	}
	succeed(t, os.Remove(installed.Path))
	succeed(t, os.Symlink(store.DataDir.Path, installed.Path))
	if store.IsLinkToMirror(root, installed.Path) {
		t.Error("a link to the data folder passes for one to a provider")
	}
}

func TestWhatAProviderFolderHasIsLookedForNowhereElse(t *testing.T) {
	store := Store{DataDir: &local.DataDir{Path: t.TempDir()}, MirrorDirs: []string{t.TempDir()}}
	putAWS(t, store.MirrorDirs[0])
	mirrors, err := store.Mirrors("tofu", t.TempDir())
	succeed(t, err)
	want := `direct { exclude = ["` + aws.Address + `", "` + Addresses("tofu", "AWS")[0] + `"] }`
	if config := string(store.CLIConfig(mirrors, nil)); !strings.Contains(config, want) {
		t.Errorf("want %s in:\n%s", want, config)
	}
	store.Offline = true
	if config := string(store.CLIConfig(mirrors, nil)); strings.Contains(config, "direct") {
		t.Errorf("offline, it has:\n%s", config)
	}
}

func TestATemplatesHashesAreKeptOnlyWhereTheyCanBeChecked(t *testing.T) {
	type list = []lockfile.Provider
	mirror, withArchive, without := t.TempDir(), aws, aws
	putAWS(t, mirror)
	withArchive.Hashes, without.Hashes = []string{"h1:a", "zh:b"}, []string{"h1:a"}
	forTofu := lockfile.Provider{Address: tofuHost + "/hashicorp/aws", Version: aws.Version}
	for name, c := range map[string]struct {
		own                lockfile.Provider
		engine, wanted     string
		mirrors            []string
		adapted, unchecked list
	}{
		"from a registry": {own: withArchive, adapted: list{withArchive}},
		"unpacked": {
			own: withArchive, mirrors: []string{mirror}, adapted: list{aws}, unchecked: list{withArchive},
		},
		"no archive's hash": {own: without, adapted: list{aws}, unchecked: list{without}},
		"overruled":         {own: withArchive, wanted: "~> 5.0"},
		"for tofu":          {own: withArchive, engine: "tofu", adapted: list{forTofu, withArchive}},
	} {
		adapted, unchecked := AdaptLock(list{c.own}, c.engine, map[string]string{"hashicorp/aws": c.wanted}, c.mirrors)
		if !reflect.DeepEqual(adapted, c.adapted) || !reflect.DeepEqual(unchecked, c.unchecked) {
			t.Errorf("%s: got %v and %v", name, adapted, unchecked)
		}
	}
}
