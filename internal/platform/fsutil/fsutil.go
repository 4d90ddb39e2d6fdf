// Package fsutil writes, copies and removes files in folders that also hold a template's, which can't be trusted.
package fsutil

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Exists reports whether there is anything at a path, a broken link too.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Glob lists what matches a pattern under dir, whose own name may hold a pattern's characters.
func Glob(dir, pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(dir), pattern) // its only error is for a bad pattern
	for i, path := range paths {
		paths[i] = filepath.Join(dir, path)
	}
	return paths
}

// Write writes a private file, and the folders above it.
func Write(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// A template's file of this name may be a link, which must not be written through.
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// CopyTree copies files with their modes, and links as links.
func CopyTree(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := filepath.Join(to, path[len(from):])
		switch {
		case entry.IsDir():
			return os.MkdirAll(target, 0o700)
		case entry.Type()&fs.ModeSymlink != 0:
			link, err := os.Readlink(path)
			if err != nil {
				return err
			}
			return os.Symlink(link, target)
		}
		return CopyFile(path, target)
	})
}

// CopyFile makes a new file with the content and mode of another.
func CopyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// RemoveAll also removes folders that a template's scripts made read-only.
func RemoveAll(dir string) error {
	// Root needs no chmod, which would follow a link that an engine user put in a folder's place.
	if err := os.RemoveAll(dir); err == nil || os.Geteuid() == 0 {
		return err
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // if this fails, so does the removal
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// Touch sets the time of a file or folder to now, if it can.
func Touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }
