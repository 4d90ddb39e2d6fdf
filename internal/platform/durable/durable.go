// Package durable writes a file or a folder so that a crash leaves all of it, or what was there before.
package durable

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// Write makes or replaces a file, which only its owner can read.
func Write(path string, fill func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.part")
	if err != nil {
		return fmt.Errorf("making %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(file); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return Rename(file.Name(), path)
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
