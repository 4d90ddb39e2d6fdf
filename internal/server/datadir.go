package server

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"cmpd/internal/format/textfile"
	"cmpd/internal/platform/durable"
	"cmpd/internal/platform/process"
)

// Files in the data folder.
const (
	keyFile    = "secret.key"
	tokenFile  = "admin.token"
	workerFile = "worker.id"
	agentFile  = "agent.key"
	privateDir = "postgres"
	lockFile   = "cmpd.lock"
)

// readOrCreateFile gives the content of a file in the data folder, which it first makes if there is none.
func (s *Server) readOrCreateFile(name string, generate func() string) (string, error) {
	path := filepath.Join(s.settings.DataDir, name)
	data, err := textfile.Read(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(data)), err
	}
	value := generate()
	return value, s.writeDataFile(name, value)
}

// writeDataFile writes a file in the data folder.
// It must be on disk, and whole, before the database comes to depend on it.
func (s *Server) writeDataFile(name, value string) error {
	return durable.Write(filepath.Join(s.settings.DataDir, name), func(w io.Writer) error {
		_, err := io.WriteString(w, value+"\n")
		return err
	})
}

var errDataDirTaken = errors.New("another cmpd is using the data folder")

func (s *Server) takeDataDir() error {
	if err := process.Supported(); err != nil {
		return err
	}
	if err := os.MkdirAll(s.settings.DataDir, 0o700); err != nil {
		return fmt.Errorf("making the data folder: %w", err)
	}
	lock, err := process.Lock(filepath.Join(s.settings.DataDir, lockFile), false)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("%w %s", errDataDirTaken, s.settings.DataDir)
	} else if err != nil {
		return fmt.Errorf("locking the data folder: %w", err)
	}
	s.atStop(func() { lock.Close() })
	return nil
}

// refuseRoot keeps root from leaving files in the folder of another user's server, which then could not start.
func (s *Server) refuseRoot() error {
	info, err := os.Stat(filepath.Join(s.settings.DataDir, workerFile))
	if err != nil {
		info, err = os.Stat(s.settings.DataDir)
	}
	if err != nil || os.Geteuid() != 0 {
		return nil
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != 0 {
		return fmt.Errorf(
			"%s is that of the user %d, who could not read what root writes there: run this with sudo -u '#%[2]d'",
			s.settings.DataDir, stat.Uid)
	}
	return nil
}
