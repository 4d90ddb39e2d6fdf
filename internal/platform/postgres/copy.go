package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"cmpd/internal/platform/process"
)

// CheckInstalled is an error if this machine could not make a private server.
func CheckInstalled() error {
	bin, err := findBinaries("")
	if err == nil {
		_, err = chooseIdentity(bin)
	}
	return err
}

// StartCopy starts a copy of the stopped private server of dir, in an empty folder. Even to be read, PostgreSQL writes to its files.
func StartCopy(ctx context.Context, dir, empty string, log *slog.Logger) (*Private, error) {
	from, to := filepath.Join(dir, "data"), filepath.Join(empty, "data")
	files, size := os.DirFS(from), uint64(0)
	var dirs, names []string
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if entry.IsDir() {
			dirs = append(dirs, name)
		} else if err == nil {
			names, size = append(names, name), size+uint64(info.Size())
		}
		return err
	})
	if disk, _ := process.DiskOf(empty); err == nil && disk.Free < size+size/4 {
		return nil, fmt.Errorf("its copy takes %d MB, and %s has %d MB free: start the server first, or set TMPDIR", size>>20, filepath.Dir(empty), disk.Free>>20)
	}
	for _, name := range dirs {
		if err == nil {
			err = os.Mkdir(filepath.Join(to, name), 0o700)
		}
	}
	for _, name := range names {
		if err == nil {
			err = errors.Join(ctx.Err(), copyFile(filepath.Join(from, name), filepath.Join(to, name)))
		}
	}
	// The copy is thrown away, so it need not wait for the disk.
	if err == nil {
		err = os.WriteFile(filepath.Join(to, "postgresql.auto.conf"), []byte("fsync = off\narchive_mode = off\nautovacuum = off\n"), 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("copying %s: %w", from, err)
	}
	return StartPrivate(ctx, empty, log)
}

func copyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
