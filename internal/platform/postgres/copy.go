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
	if err != nil {
		return err
	}
	_, err = chooseIdentity(bin)
	return err
}

// StartCopy starts a copy of the stopped private server of dir, in an empty folder.
// Even to be read, PostgreSQL writes to its files.
func StartCopy(ctx context.Context, dir, empty string, log *slog.Logger) (*Private, error) {
	from, to := filepath.Join(dir, "data"), filepath.Join(empty, "data")
	files, err := listFiles(from)
	if err != nil {
		return nil, fmt.Errorf("copying %s: %w", from, err)
	}
	if disk, _ := process.DiskOf(empty); disk.Free < files.size+files.size/4 {
		return nil, fmt.Errorf("its copy takes %d MB, and %s has %d MB free: start the server first, or set TMPDIR",
			files.size>>20, filepath.Dir(empty), disk.Free>>20)
	}
	if err := files.copy(ctx, from, to); err != nil {
		return nil, fmt.Errorf("copying %s: %w", from, err)
	}
	// The copy is thrown away, so it need not wait for the disk.
	settings := []byte("fsync = off\narchive_mode = off\nautovacuum = off\n")
	if err := os.WriteFile(filepath.Join(to, "postgresql.auto.conf"), settings, 0o600); err != nil {
		return nil, fmt.Errorf("copying %s: %w", from, err)
	}
	return StartPrivate(ctx, empty, log)
}

// fileList is what a folder holds, by relative path.
type fileList struct {
	dirs, files []string
	size        uint64
}

func listFiles(dir string) (fileList, error) {
	var list fileList
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			list.dirs = append(list.dirs, name)
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		list.files = append(list.files, name)
		list.size += uint64(info.Size())
		return nil
	})
	return list, err
}

func (l fileList) copy(ctx context.Context, from, to string) error {
	for _, name := range l.dirs {
		if err := os.Mkdir(filepath.Join(to, name), 0o700); err != nil {
			return err
		}
	}
	for _, name := range l.files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := copyFile(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
	}
	return nil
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
