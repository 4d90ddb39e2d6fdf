package templates

import (
	"bytes"
	"context"
	"errors"

	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// Extract writes the source of a version into a folder.
func (s *Service) Extract(ctx context.Context, version *Version, dir string) error {
	source, err := s.loadSnapshot(ctx, version.snapshot)
	if err != nil {
		return err
	}
	return source.Extract(dir, version.Repairs)
}

func (s *Service) sealFiles(label string, files *filetree.Tree) ([]byte, error) {
	archive, err := files.Archive()
	if err != nil {
		return nil, err
	}
	return s.key.Seal(label, archive), nil
}

func (s *Service) openFiles(label string, sealed []byte) (*filetree.Tree, error) {
	archive, err := s.key.Open(label, sealed)
	if err != nil {
		return nil, err
	}
	return filetree.FromArchive(bytes.NewReader(archive))
}

// Save stores a source, and gives the digest that a config provider names it by.
func (s *Service) Save(ctx context.Context, source *filetree.Tree) (string, error) {
	digest := source.Digest()
	sealed, err := s.sealFiles("snapshot "+digest, source)
	if err == nil {
		_, err = s.pool.Exec(ctx, `INSERT INTO snapshots (digest, sealed_archive) VALUES ($1, $2) ON CONFLICT DO NOTHING`, digest, sealed)
	}
	return digest, err
}

func (s *Service) loadSnapshot(ctx context.Context, digest string) (*filetree.Tree, error) {
	var sealed []byte
	err := s.pool.QueryRow(ctx, `SELECT sealed_archive FROM snapshots WHERE digest = $1`, postgres.Text(digest)).Scan(&sealed)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, fault.New(fault.NotFound, "nothing with the digest %s was uploaded to this server: name the folder instead", digest)
	} else if err != nil {
		return nil, err
	}
	return s.openFiles("snapshot "+digest, sealed)
}
