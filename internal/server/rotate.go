package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"cmpd/internal/platform/keyring"
	"cmpd/internal/platform/seal"
)

// Rotation is what RotateKey did.
type Rotation struct {
	// From and To are ids. They are the same where a rotation was only completed.
	From, To string
	// File has the new key, unless that is kept in the environment. OldFile has the one before.
	File, OldFile string
	Resealed      int
}

// RotateKey replaces the key with NewSecretKey, or with one that it makes if the key is kept in the data folder.
// To is set once the database has the new key, even with an error.
func RotateKey(ctx context.Context, settings Settings, log *slog.Logger) (r Rotation, err error) {
	s := &Server{settings: settings, log: log}
	defer s.Stop()
	if err := s.refuseRoot(); err != nil && s.keyOnDisk() {
		return r, err
	}
	if err := s.connectWritingCommand(ctx); err != nil {
		return r, err
	}
	ring, err := keyring.Load(ctx, s.pool)
	if err != nil {
		return r, err
	}
	key, err := s.findKey(ring, "the database")
	if err != nil {
		return r, err
	}
	r.From = key.ID()
	if key, err = s.switchKey(ctx, key); err != nil {
		return r, err
	}
	r.To = key.ID()
	if s.keyOnDisk() {
		r.File, r.OldFile = filepath.Join(settings.DataDir, keyFile), filepath.Join(settings.DataDir, keyFileOf(r.From))
	}
	if err := s.keepKey(key); err != nil {
		return r, err
	}
	r.Resealed, err = keyring.Complete(ctx, s.pool, key)
	return r, err
}

func (s *Server) switchKey(ctx context.Context, old *seal.Key) (*seal.Key, error) {
	if s.settings.NewSecretKey == "" {
		if !s.keyOnDisk() {
			return nil, errors.New("the key is in CMPD_SECRET_KEY, so the new one is yours to keep: " +
				"make it with openssl rand -base64 32, store it, and set CMPD_NEW_SECRET_KEY")
		}
		s.settings.NewSecretKey = seal.GenerateKey()
	}
	next, err := s.newKey()
	if err != nil || next.Text() == old.Text() {
		return old, err
	}
	if s.keyOnDisk() {
		if err := s.writeDataFile(keyFileOf(next.ID()), next.Text()); err != nil {
			return nil, fmt.Errorf("keeping the new key: %w", err)
		}
	}
	return next, keyring.Switch(ctx, s.pool, old, next)
}

// InspectKey says which key the database has, and who has it.
func InspectKey(ctx context.Context, settings Settings, log *slog.Logger) (keyring.Status, error) {
	s := &Server{settings: settings, log: log}
	defer s.Stop()
	if _, err := s.connectCommand(ctx); err != nil {
		return keyring.Status{}, err
	}
	return keyring.Inspect(ctx, s.pool)
}
