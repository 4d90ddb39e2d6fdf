package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"cmpd/internal/platform/backup"
	"cmpd/internal/platform/durable"
	"cmpd/internal/platform/postgres"
)

// Backup writes the database as it is at one moment. The server may be running or not. It needs no key.
func Backup(ctx context.Context, settings Settings, log *slog.Logger, w io.Writer) (backup.Summary, error) {
	s := &Server{settings: settings, log: log}
	defer s.Stop()
	if _, err := s.connectCommand(ctx); err != nil {
		return backup.Summary{}, err
	}
	return backup.Write(ctx, s.pool, settings.Version, w)
}

// Restore fills an empty database from a backup whose key it has. With an error, nothing has changed.
func Restore(ctx context.Context, settings Settings, log *slog.Logger, r io.Reader) (backup.Summary, error) {
	s := &Server{settings: settings, log: log}
	defer s.Stop()
	file, err := backup.Open(r)
	if err != nil {
		return backup.Summary{}, err
	}
	if _, err := s.findKey(file.Keyring, "the backup"); err != nil {
		return backup.Summary{}, file.Blame(err)
	}
	if settings.DatabaseURL == "" {
		return s.restorePrivate(ctx, file)
	}
	if err := s.connect(ctx); err != nil {
		return backup.Summary{}, err
	}
	return file.Restore(ctx, s.pool)
}

// restorePrivate makes the database under another name, which it gets once it is whole.
func (s *Server) restorePrivate(ctx context.Context, file *backup.File) (summary backup.Summary, err error) {
	dir := s.settings.DataDir
	if dir == "" {
		return summary, errors.New("--data-dir must be set")
	}
	if err := s.refuseRoot(); err != nil {
		return summary, err
	}
	final, draft := filepath.Join(dir, privateDir), filepath.Join(dir, privateDir+".restoring")
	var made []string
	for _, path := range []string{filepath.Join(dir, lockFile), dir} {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			made = append(made, path)
		}
	}
	if err := s.takeDataDir(); err != nil {
		return summary, err
	}
	defer func() {
		if err == nil {
			return
		}
		os.RemoveAll(draft)
		for _, path := range made {
			os.Remove(path)
		}
	}()
	if entries, err := os.ReadDir(final); len(entries) > 0 {
		return summary, fmt.Errorf(
			"%s is not empty: a restore replaces nothing, so give it another --data-dir, or move that folder away",
			final)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return summary, err
	}
	if err := os.RemoveAll(draft); err != nil {
		return summary, err
	}
	if summary, err = s.fill(ctx, draft, file); err != nil {
		return summary, err
	}
	os.Remove(final) // if it is there, it is empty
	return summary, durable.Rename(draft, final)
}

func (s *Server) fill(ctx context.Context, dir string, file *backup.File) (backup.Summary, error) {
	private, err := postgres.StartPrivate(ctx, dir, s.log)
	if err != nil {
		return backup.Summary{}, err
	}
	defer private.Stop()
	pool, err := postgres.Open(ctx, private.URL(), 1)
	if err != nil {
		return backup.Summary{}, err
	}
	defer pool.Close()
	return file.Restore(ctx, pool)
}
