package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"cmpd/internal/platform/durable"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/keylock"
	"cmpd/internal/platform/process"
)

// DataDir is the data folder. The executor has its work folders in it, and programs have their caches.
type DataDir struct {
	// Path is absolute.
	Path string
	// IsShared is set if several processes fill its caches at once, as on an SSH host.
	IsShared bool

	// user is whom engines run as; nil for cmpd's own.
	user *syscall.Credential
	// confine gives the sandbox, with what is closed to each program as the disk is then; nil for no sandbox.
	confine  func() confinement
	building keylock.Locks
}

// Scratch is the folder for what is half made. Each start empties it.
func (d *DataDir) Scratch() string { return filepath.Join(d.Path, "scratch") }

func (d *DataDir) workFolders() string { return filepath.Join(d.Path, "work") }

// workFolder is the same for each order of a stack, since the path of a template's files can end up in its state.
func (d *DataDir) workFolder(stackID string) Folder {
	return Folder(filepath.Join(d.workFolders(), stackID))
}

// BuildOnce makes a folder of a cache, unless that is there already. It calls build with a temporary folder, which it
// then renames. Of several callers for the same folder, one builds and the others wait.
func (d *DataDir) BuildOnce(ctx context.Context, dir string, build func(temporary string) error) error {
	if fsutil.Exists(dir) {
		return nil
	}
	unlock, err := d.lockBuild(ctx, dir)
	if err != nil {
		return err
	}
	defer unlock()
	if fsutil.Exists(dir) {
		return nil
	}
	for _, parent := range []string{d.Scratch(), filepath.Dir(dir)} {
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return err
		}
	}
	temporary, err := os.MkdirTemp(d.Scratch(), "")
	if err != nil {
		return err
	}
	defer fsutil.RemoveAll(temporary) //nolint:errcheck // the next start empties the scratch folder
	if err := build(temporary); err != nil {
		return err
	}
	// After a power cut, a template whose files came back empty would plan to destroy its stack.
	return durable.RenameFolder(temporary, dir)
}

// lockBuild waits until nobody else is building a folder.
func (d *DataDir) lockBuild(ctx context.Context, dir string) (unlock func(), err error) {
	if !d.IsShared {
		return d.building.Lock(ctx, dir)
	}
	if err := os.MkdirAll(d.Scratch(), 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(d.Scratch(), fmt.Sprintf("%x.lock", sha256.Sum256([]byte(dir))))
	for {
		lock, err := process.Lock(path, false)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return func() { lock.Close() }, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}
