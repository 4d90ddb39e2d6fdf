package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cmpd/internal/postgres"
	"cmpd/internal/seal"
	"cmpd/internal/textfile"
	"cmpd/internal/users"
)

// Files in the data folder.
const (
	keyFile    = "secret.key"
	tokenFile  = "admin.token"
	workerFile = "worker.id"
)

// keep gives the content of a file in the data folder, which it first makes if there is none.
func (s *Server) keep(name string, generate func() string) (string, error) {
	path := filepath.Join(s.settings.DataDir, name)
	data, err := textfile.Read(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(data)), err
	}
	// It must be on disk, and whole, before the database comes to depend on it.
	value := generate()
	file, err := os.OpenFile(path+".new", os.O_CREATE|os.O_TRUNC|os.O_WRONLY|os.O_SYNC, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(value + "\n")
	if err = errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	dir, err := os.Open(s.settings.DataDir)
	if err != nil {
		return "", err
	}
	return value, errors.Join(os.Rename(file.Name(), path), dir.Sync(), dir.Close())
}

// loadKey gives the encryption key, once it is known to be the one that the database was written with.
func (s *Server) loadKey(ctx context.Context, db postgres.DB) (*seal.Key, error) {
	const label = "key check"
	var used bool
	if err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM key_check)`).Scan(&used); err != nil {
		return nil, err
	}
	text, source := s.settings.SecretKey, "CMPD_SECRET_KEY"
	if text == "" {
		source = filepath.Join(s.settings.DataDir, keyFile)
		_, err := os.Stat(source)
		if !used && err != nil && s.settings.WorkerOnly {
			return nil, errors.New("a worker needs the server's key: set CMPD_SECRET_KEY")
		}
		if used && err != nil {
			return nil, fmt.Errorf("the database is encrypted, and its key is missing: set CMPD_SECRET_KEY, or put back %s", source)
		}
		if text, err = s.keep(keyFile, seal.GenerateKey); err != nil {
			return nil, err
		}
	}
	key, err := seal.ParseKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	var sealed []byte
	if err := db.QueryRow(ctx, `INSERT INTO key_check (sealed) VALUES ($1) ON CONFLICT (one) DO UPDATE SET one = true RETURNING sealed`,
		key.Seal(label, nil)).Scan(&sealed); err != nil {
		return nil, err
	}
	if _, err := key.Open(label, sealed); err != nil {
		return nil, fmt.Errorf("the key in %s is not the one that the database was encrypted with", source)
	}
	return key, nil
}

func (s *Server) firstToken() (string, error) {
	if token := strings.TrimSpace(s.settings.BootstrapToken); token != "" {
		return token, nil
	}
	s.log.Info("the user admin has a new API token", "file", filepath.Join(s.settings.DataDir, tokenFile))
	return s.keep(tokenFile, users.GenerateToken)
}
