package tarball

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFolderComesBackWithItsLinksAndModes(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	must(t, os.Mkdir(filepath.Join(from, "bin"), 0o700))
	must(t, os.WriteFile(filepath.Join(from, "bin/run"), []byte("new"), 0o700))
	must(t, os.WriteFile(filepath.Join(from, "skipped"), nil, 0o600))
	must(t, os.Symlink("bin/run", filepath.Join(from, "link")))
	must(t, os.WriteFile(filepath.Join(to, "link"), []byte("old"), 0o600))

	archive, err := Pack(from, func(name string, _ fs.FileInfo) bool { return name != "skipped" })
	must(t, err)
	must(t, Unpack(to, bytes.NewReader(archive), nil))

	if target, err := os.Readlink(filepath.Join(to, "link")); target != "bin/run" {
		t.Errorf("the link leads to %q, %v", target, err)
	}
	if info, err := os.Stat(filepath.Join(to, "bin/run")); err != nil || info.Mode() != 0o700 || info.Size() != 3 {
		t.Errorf("the program is %v, %v", info, err)
	}
	if _, err := os.Stat(filepath.Join(to, "skipped")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file that was left out: %v", err)
	}
}

func TestNothingIsUnpackedOutsideTheFolder(t *testing.T) {
	parent := t.TempDir()
	must(t, os.Mkdir(filepath.Join(parent, "inside"), 0o700))
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	must(t, files.WriteHeader(&tar.Header{Name: "../outside", Mode: 0o600}))
	must(t, files.Close())
	must(t, zipped.Close())

	if err := Unpack(filepath.Join(parent, "inside"), &archive, nil); err == nil {
		t.Error("the archive was taken")
	}
	if _, err := os.Stat(filepath.Join(parent, "outside")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file outside: %v", err)
	}
}
