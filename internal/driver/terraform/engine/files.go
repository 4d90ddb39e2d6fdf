package engine

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// folder is the layout that a prepared folder and a work folder share.
type folder string

// source holds the snapshot. All else is outside it, where a template's own file functions don't come across it.
func (f folder) source() string { return filepath.Join(string(f), "source") }
func (f folder) home() string   { return filepath.Join(string(f), "home") }

func (f folder) file(name string) string { return filepath.Join(string(f), name) }

const (
	// wholeState is the supervisor's copy of the last state file that was not empty or cut.
	wholeState    = "whole.tfstate"
	outputFile    = "output"
	variablesFile = "variables.tfvars.json"
	secretsFile   = "secrets.tfvars.json"
	claimFile     = "claim.json"
	groupFile     = "group"
	supervisorKey = "supervisor.lock"
	lockFileName  = ".terraform.lock.hcl"
)

// statePath is where the local backend keeps a workspace's state.
func (f folder) statePath(workspace string) string {
	if workspace == "" || workspace == "default" {
		workspace = "."
	}
	return filepath.Join(string(f), "state", workspace, "terraform.tfstate")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// writeFile writes a private file, and the folders above it.
func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// A template's file of this name may be a link, which must not be written through.
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// replaceFile writes a file so that a reader finds all of the old or all of the new.
func replaceFile(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// copyTree copies files with their modes, and links as links.
func copyTree(from, to string) error {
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
			return errors.Join(err, os.Symlink(link, target))
		}
		return copyFile(path, target)
	})
}

func copyFile(from, to string) error {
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

// removeAll also removes folders that a template's scripts made read-only.
func removeAll(dir string) error {
	// Root needs no chmod, which would follow a link that an engine user put in a folder's place.
	if err := os.RemoveAll(dir); err == nil || os.Geteuid() == 0 {
		return err
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
