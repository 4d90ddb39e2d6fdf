package durable

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cmpd/internal/platform/fsutil"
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

func TestAWriteThatIsKilledLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	listed := func() string { return strings.ReplaceAll(fmt.Sprint(fsutil.Glob(dir, "*")), dir+"/", "") }
	for _, name := range []string{".older.123456.part", ".theirs.part"} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, time.Time{}, time.Unix(1, 0))); err != nil {
			t.Fatal(err)
		}
	}
	meanwhile := ""
	err := Write(dir+"/backup", func(w io.Writer) error {
		meanwhile = listed()
		_, err := io.WriteString(w, "whole")
		return err
	})
	data, _ := os.ReadFile(dir + "/backup")
	if err != nil || meanwhile != "[.theirs.part]" || listed() != "[.theirs.part backup]" || string(data) != "whole" {
		t.Errorf("the folder had %s, and has %s with %q: %v", meanwhile, listed(), data, err)
	}
}
