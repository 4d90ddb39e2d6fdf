package durable

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAFolderIsRenamedWithItsFilesAndItsLinksToNowhere(t *testing.T) {
	from, to := t.TempDir(), filepath.Join(t.TempDir(), "named")
	err := errors.Join(os.Mkdir(from+"/below", 0o700), os.WriteFile(from+"/below/file", []byte("whole"), 0o400),
		os.Symlink("nowhere", from+"/link"), RenameFolder(from, to))
	data, errRead := os.ReadFile(to + "/below/file")
	link, errLink := os.Readlink(to + "/link")
	if err = errors.Join(err, errRead, errLink); err != nil || string(data) != "whole" || link != "nowhere" {
		t.Errorf("got %q, %q and %v", data, link, err)
	}
	if err := RenameFolder(from, to+"2"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing folder gave %v", err)
	}
}
