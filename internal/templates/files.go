package templates

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// storedSource gives a driver the files of one template version.
type storedSource struct {
	service         *Service
	version, digest string
}

func (s storedSource) Files(ctx context.Context) (*filetree.Tree, error) {
	return s.service.loadSource(ctx, s.digest)
}

func (s storedSource) Downloads(ctx context.Context, engine string) (*filetree.Tree, error) {
	var sealed []byte
	err := s.service.pool.QueryRow(ctx, `SELECT sealed_archive FROM template_modules WHERE version = $1 AND engine = $2`,
		s.version, engine).Scan(&sealed)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the template's modules: %w", err)
	}
	return s.service.openFiles("modules "+s.version, sealed)
}

func (s storedSource) KeepDownloads(ctx context.Context, engine string, files *filetree.Tree) error {
	sealed, err := s.service.sealFiles("modules "+s.version, files)
	if err != nil {
		return err
	}
	_, err = s.service.pool.Exec(ctx, `INSERT INTO template_modules VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		s.version, engine, sealed)
	return err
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

func (s *Service) loadSource(ctx context.Context, digest string) (*filetree.Tree, error) {
	var sealed []byte
	err := s.pool.QueryRow(ctx, `SELECT sealed_archive FROM snapshots WHERE digest = $1`, postgres.Text(digest)).Scan(&sealed)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, fault.New(fault.NotFound, "nothing with the digest %s was uploaded to this server: name the folder instead", digest)
	} else if err != nil {
		return nil, err
	}
	return s.openFiles("snapshot "+digest, sealed)
}
