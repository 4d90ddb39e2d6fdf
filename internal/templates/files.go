package templates

import (
	"bytes"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/fault"
)

// storedSource gives a driver the files of one template version.
type storedSource struct {
	service         *Service
	version, digest string
}

func (s storedSource) Files(ctx context.Context) (*filetree.Tree, error) {
	return s.service.loadSource(ctx, s.digest)
}

func (s storedSource) Downloads(ctx context.Context, variant string) (*filetree.Tree, error) {
	sealed, err := selectDownloads(ctx, s.service.pool, s.version, variant)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return s.service.openFiles("modules "+s.version, sealed)
}

func (s storedSource) KeepDownloads(ctx context.Context, variant string, files *filetree.Tree, origins []byte) error {
	sealed, err := s.service.sealFiles("modules "+s.version, files)
	if err != nil {
		return err
	}
	if origins != nil {
		origins = s.service.key.Seal("origins "+s.version, origins)
	}
	return insertDownloads(ctx, s.service.pool, s.version, variant, sealed, origins)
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
	if err != nil {
		return "", err
	}
	return digest, insertSource(ctx, s.pool, digest, sealed)
}

func (s *Service) loadSource(ctx context.Context, digest string) (*filetree.Tree, error) {
	sealed, err := selectSource(ctx, s.pool, digest)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, fault.New(fault.NotFound,
			"nothing with the digest %s was uploaded to this server: name the folder instead", digest)
	} else if err != nil {
		return nil, err
	}
	return s.openFiles("snapshot "+digest, sealed)
}
