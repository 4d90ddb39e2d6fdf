package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"cmpd/internal/platform/keyring"
	"cmpd/internal/platform/postgres"
)

// connectCommand connects a command to the database of a server, running or not, and gives its schema's version.
// It migrates nothing.
func (s *Server) connectCommand(ctx context.Context) (version int64, err error) {
	if s.settings.DatabaseURL == "" {
		dir, err := os.Open(filepath.Join(s.settings.DataDir, privateDir))
		if err != nil {
			return 0, fmt.Errorf("finding the server's database: %w; give the server's --data-dir or --database-url",
				err)
		}
		s.atStop(func() { dir.Close() })
		if err := s.takeDataDir(); errors.Is(err, errDataDirTaken) {
			s.settings.DatabaseURL = postgres.PrivateURL(dir)
		} else if err != nil {
			return 0, err
		} else if err := s.refuseRoot(); err != nil {
			return 0, err
		}
	}
	if err := s.connect(ctx); err != nil {
		return 0, err
	}
	if version, err = postgres.SchemaVersion(ctx, s.pool); err == nil && version == 0 {
		err = keyring.ErrUnused
	}
	return version, err
}

// connectWritingCommand is connectCommand for a command that writes. An upgrade is left to the server's start.
func (s *Server) connectWritingCommand(ctx context.Context) error {
	version, err := s.connectCommand(ctx)
	if err == nil && version < postgres.NewestSchema() {
		return fmt.Errorf("the database's schema is version %d, and this cmpd's is %d: "+
			"use the server's own cmpd, or upgrade the server first", version, postgres.NewestSchema())
	}
	return err
}
