package fsutil

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWriteReplacesALinkAndNotItsTarget(t *testing.T) {
	dir := t.TempDir()
	succeed(t, Write(dir+"/target", []byte("kept")))
	succeed(t, os.Symlink("target", dir+"/link"))
	succeed(t, Write(dir+"/link", []byte("new")))
	if data, err := os.ReadFile(dir + "/target"); string(data) != "kept" {
		t.Errorf("the target has %q: %v", data, err)
	}
}

func TestATreeIsCopiedWithItsModesAndLinksAndCanBeRemoved(t *testing.T) {
	from, to := t.TempDir(), filepath.Join(t.TempDir(), "[copy]")
	succeed(t, Write(from+"/bin/run", nil))
	succeed(t, os.Chmod(from+"/bin/run", 0o700))
	succeed(t, os.Symlink("nowhere", from+"/bin/link"))
	succeed(t, CopyTree(from, to))
	if got := Glob(to, "*/*"); !slices.Equal(got, []string{to + "/bin/link", to + "/bin/run"}) {
		t.Errorf("the copy has %v", got)
	}
	if info, err := os.Stat(to + "/bin/run"); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the program is %v: %v", info, err)
	}
	if target, err := os.Readlink(to + "/bin/link"); target != "nowhere" {
		t.Errorf("the link leads to %q: %v", target, err)
	}
	succeed(t, os.Chmod(to+"/bin", 0o500))
	succeed(t, RemoveAll(to))
	if Exists(to) {
		t.Error("the copy is still there")
	}
}
