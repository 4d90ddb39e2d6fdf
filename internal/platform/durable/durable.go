// Package durable writes a file or a folder so that a crash leaves all of it, or what was there before.
package durable

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"

	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
)

// Write makes or replaces a file, which only its owner can read.
func Write(path string, fill func(io.Writer) error) error {
	part := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+rand.Text()+".part")
	removeAbandoned(filepath.Dir(path))
	// Where the system can, the file has no name until it is whole.
	file, err := process.CreateUnnamed(filepath.Dir(path))
	unnamed := err == nil
	if !unnamed {
		if file, err = os.OpenFile(part, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err != nil {
			return fmt.Errorf("making %s: %w", path, cmp.Or(errors.Unwrap(err), err))
		}
	}
	defer os.Remove(part)
	defer file.Close()
	if err := fill(file); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if unnamed {
		if err := process.Name(file, part); err != nil {
			return fmt.Errorf("making %s: %w", path, err)
		}
	}
	if err := file.Close(); err != nil {
		return err
	}
	return Rename(part, path)
}

var partName = regexp.MustCompile(`^\..+\.([A-Z2-7]{26}|\d+)\.part$`)

// removeAbandoned removes what a Write has left on another system, when it was killed an hour or more ago.
func removeAbandoned(dir string) {
	for _, part := range fsutil.Glob(dir, ".*.part") {
		if info, err := os.Lstat(part); err == nil && partName.MatchString(info.Name()) &&
			time.Since(info.ModTime()) > time.Hour {
			os.Remove(part)
		}
	}
}

// Rename returns once the new name is on disk.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return sync(filepath.Dir(to))
}

// RenameFolder gives a folder its name once all that it holds is on disk.
func RenameFolder(from, to string) error {
	// Side by side, many files share one commit of the file system's journal.
	var syncs errgroup.Group
	syncs.SetLimit(32)
	err := filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			syncs.Go(func() error { return sync(path) })
		}
		return err
	})
	if err := errors.Join(err, syncs.Wait()); err != nil {
		return err
	}
	return Rename(from, to)
}

func sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
