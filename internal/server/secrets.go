package server

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"cmpd/internal/durable"
	"cmpd/internal/textfile"
	"cmpd/internal/users"
)

// Files in the data folder.
const (
	keyFile    = "secret.key"
	tokenFile  = "admin.token"
	workerFile = "worker.id"
	privateDir = "postgres"
	lockFile   = "cmpd.lock"
)

// keep gives the content of a file in the data folder, which it first makes if there is none.
func (s *Server) keep(name string, generate func() string) (string, error) {
	path := filepath.Join(s.settings.DataDir, name)
	data, err := textfile.Read(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(data)), err
	}
	value := generate()
	return value, s.put(name, value)
}

// put writes a file in the data folder. It must be on disk, and whole, before the database comes to depend on it.
func (s *Server) put(name, value string) error {
	return durable.Write(filepath.Join(s.settings.DataDir, name), func(w io.Writer) error {
		_, err := io.WriteString(w, value+"\n")
		return err
	})
}

func (s *Server) firstToken() (string, error) {
	if token := strings.TrimSpace(s.settings.BootstrapToken); token != "" {
		return token, nil
	}
	s.log.Info("the user admin has a new API token", "file", filepath.Join(s.settings.DataDir, tokenFile))
	return s.keep(tokenFile, users.GenerateToken)
}
