package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"cmpd/internal/format/textfile"
	"cmpd/internal/platform/keyring"
	"cmpd/internal/platform/seal"
)

// keyOnDisk reports whether the data folder keeps the key. Once that has been rotated, each key also has a file
// that is named for it and is never replaced, so that no crash and no race can lose one.
func (s *Server) keyOnDisk() bool { return s.settings.SecretKey == "" }

func keyFileOf(id string) string { return keyFile + "." + id }

// readKey gives nil if there is no such file.
func (s *Server) readKey(name string) (*seal.Key, error) {
	path := filepath.Join(s.settings.DataDir, name)
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return parseKey(path, string(text))
}

func parseKey(source, text string) (*seal.Key, error) {
	key, err := seal.ParseKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return key, nil
}

// givenKey gives the key of the settings, which is nil if there is none, and where it is.
func (s *Server) givenKey() (key *seal.Key, source string, err error) {
	if s.keyOnDisk() {
		key, err = s.readKey(keyFile)
		return key, filepath.Join(s.settings.DataDir, keyFile), err
	}
	key, err = parseKey("CMPD_SECRET_KEY", s.settings.SecretKey)
	return key, "CMPD_SECRET_KEY", err
}

// newKey gives nil if none is set.
func (s *Server) newKey() (*seal.Key, error) {
	if s.settings.NewSecretKey == "" {
		return nil, nil
	}
	return parseKey("CMPD_NEW_SECRET_KEY", s.settings.NewSecretKey)
}

// findKey gives the key that opens the ring of what: the database or the backup. It changes nothing.
func (s *Server) findKey(ring keyring.Ring, what string) (*seal.Key, error) {
	given, source, err := s.givenKey()
	if err != nil {
		return nil, err
	}
	next, err := s.newKey()
	if err != nil {
		return nil, err
	}
	keys := []*seal.Key{given, next}
	if s.keyOnDisk() {
		kept, _ := s.readKey(keyFileOf(ring.KeyID())) // without it, the error below says what to do
		keys = append(keys, kept)
	}
	for _, key := range keys {
		if key != nil && key.Unpack(ring.Packed) == nil {
			return key, nil
		}
	}
	switch {
	case given == nil:
		return nil, fmt.Errorf(
			"%s is encrypted, and its key is missing: set CMPD_SECRET_KEY to the key %s, or put back %s",
			what, ring.KeyID(), source)
	case slices.Contains(ring.Retired, given.ID()):
		return nil, fmt.Errorf("the key in %s has been rotated out: since %s, %s needs the key %s",
			source, ring.Since.UTC().Format(time.RFC3339), what, ring.KeyID())
	}
	return nil, fmt.Errorf("the key in %s is not the one that %s was encrypted with: it is the key %s, and not %s",
		source, what, given.ID(), ring.KeyID())
}

// beginKeyring gives a new database its key, which it makes if none is given.
func (s *Server) beginKeyring(ctx context.Context) error {
	key, source, err := s.givenKey()
	if err == nil && key == nil {
		if s.settings.WorkerOnly {
			return errors.New("a worker needs the server's key: set CMPD_SECRET_KEY")
		}
		var text string
		if text, err = s.readOrCreateFile(keyFile, seal.GenerateKey); err == nil {
			key, err = parseKey(source, text)
		}
	}
	if err != nil {
		return err
	}
	return keyring.Begin(ctx, s.pool, key)
}

// keepKey makes a key the data folder's, if that is where it is kept. The one before stays, for its backups.
func (s *Server) keepKey(key *seal.Key) error {
	if !s.keyOnDisk() {
		return nil
	}
	old, err := s.readKey(keyFile)
	if err != nil || old != nil && old.Text() == key.Text() {
		return err
	}
	for _, k := range []*seal.Key{old, key} {
		if k != nil && err == nil {
			err = s.writeDataFile(keyFileOf(k.ID()), k.Text())
		}
	}
	if err != nil {
		return err
	}
	return s.writeDataFile(keyFile, key.Text())
}

// holdKey gives the database's key, which follows each rotation until the server stops.
func (s *Server) holdKey(ctx context.Context) (*seal.Key, error) {
	ring, err := keyring.Load(ctx, s.pool)
	if errors.Is(err, keyring.ErrUnused) {
		if err = s.beginKeyring(ctx); err == nil {
			ring, err = keyring.Load(ctx, s.pool)
		}
	}
	if err != nil {
		return nil, err
	}
	key, err := s.findKey(ring, "the database")
	if err != nil {
		return nil, err
	}
	if err := s.keepKey(key); err != nil {
		return nil, err
	}
	holder, err := keyring.Hold(ctx, s.pool, key, s.keyChanged)
	if err != nil {
		return nil, err
	}
	s.atStop(holder.Leave)
	s.repeat(keyring.BeatEvery, "looking for a new key", holder.Beat)
	s.repeat(5*time.Second, "finishing the key's rotation", holder.Finish)
	return key, nil
}

func (s *Server) keyChanged(key *seal.Key) {
	next, _ := s.newKey() // the start has checked it
	if err := s.keepKey(key); err != nil {
		s.log.Error(
			"the key was rotated, and the new one could not be written to the data folder; the next start needs it",
			"key", key.ID(), "error", err)
	} else if s.keyOnDisk() || next != nil && next.Text() == key.Text() {
		s.log.Info("the key was rotated", "key", key.ID())
	} else {
		s.log.Warn("the key was rotated; the next start needs the new one in CMPD_SECRET_KEY", "key", key.ID())
	}
}
