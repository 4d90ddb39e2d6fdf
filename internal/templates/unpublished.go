package templates

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
	"cmpd/internal/platform/postgres"
)

// Code is a source that was read only to be planned. It is stored with the first plan of it, and never becomes a
// version. One Code serves any number of stacks.
type Code struct {
	// Ref is what was asked for, and Head the commit that it named. Both are empty for an upload.
	Ref   string
	Head  git.Head
	Files *filetree.Tree
	// Templates are all that it has. The Version of each is a digest of its files, and names nothing that is stored.
	Templates []driver.Found
	// Digest is that of the Files.
	Digest string

	// id keeps what runs download and prepare for this reading apart from any other's.
	id string
}

// Template gives the one at a path.
func (c *Code) Template(path string) (found driver.Found, ok bool) {
	i := slices.IndexFunc(c.Templates, func(t driver.Found) bool { return t.Path == path })
	if i < 0 {
		return found, false
	}
	return c.Templates[i], true
}

// ReadRef downloads a branch, a tag or a commit of a config provider's repository, and stores nothing.
// It takes its time, so call it outside a transaction.
func (s *Service) ReadRef(ctx context.Context, providerName, ref string) (*Code, error) {
	source, err := s.gitSource(ctx, providerName, ref)
	if err != nil {
		return nil, err
	}
	head, files, err := git.Read(ctx, s.scratch, source, git.Head{})
	if err != nil {
		return nil, err
	} else if git.IsWholeHash(ref) && head.Hash != ref {
		return nil, fault.New(fault.Invalid, "a branch or tag has the name of the commit %s", ref)
	}
	return s.discoverCode(ctx, &Code{Ref: ref, Head: head, Files: files})
}

// gitSource gives a ref of a config provider's repository, with what signs in there.
func (s *Service) gitSource(ctx context.Context, providerName, ref string) (source git.Source, err error) {
	provider, err := s.Providers.Get(ctx, s.pool, providerName)
	switch {
	case err != nil:
		return source, err
	case !git.IsURL(provider.Source):
		return source, fault.New(fault.Invalid,
			"the source of %s is an upload, so it has no branches: plan a folder instead", provider.Name)
	case ref == "" || !isRef(ref):
		return source, fault.New(fault.Invalid, notARef)
	}
	unread, err := s.locateCredential(ctx, provider)
	if err != nil {
		return source, err
	}
	credential, err := unread.Read(ctx)
	if err != nil {
		return source, err
	}
	auth := git.AuthOf(credential.Reveal, git.Origin(provider.Source))
	return git.Source{URL: provider.Source, Ref: ref, Auth: auth}, nil
}

// ReadArchive is ReadRef for a tar.gz, without what its .terraformignore files name.
func (s *Service) ReadArchive(ctx context.Context, archive io.Reader) (*Code, error) {
	files, err := unpackUpload(archive)
	if err != nil {
		return nil, err
	}
	return s.discoverCode(ctx, &Code{Files: files})
}

func (s *Service) discoverCode(ctx context.Context, code *Code) (_ *Code, err error) {
	code.Digest, code.id = code.Files.Digest(), postgres.NewID()
	code.Templates, err = s.reader.Discover(ctx, code.Files)
	return code, err
}

// KeepForPlan stores the code's template at a path, and gives the name by which Read takes it. The same transaction
// must store the order that plans it. One that is missing or broken is an Invalid error.
func (s *Service) KeepForPlan(ctx context.Context, tx pgx.Tx, code *Code, path, engine string) (string, error) {
	found, ok := code.Template(path)
	if !ok {
		var paths []string
		for _, other := range code.Templates {
			paths = append(paths, other.Path)
		}
		return "", fault.New(fault.Invalid, "the code has no template at %q%s", path, fault.Suggest(path, paths))
	}
	found.Version = fmt.Sprintf("%s%x", driver.UnpublishedPrefix, sha256.Sum256([]byte(code.id+found.RunsAt)))
	if err := s.keepFiles(ctx, tx, code); err != nil {
		return "", err
	}
	sealed, err := s.sealTemplate(found, code.Digest)
	if err != nil {
		return "", err
	}
	if err := insertUnpublishedTemplate(ctx, tx, sealed); err != nil {
		return "", err
	}
	_, err = s.ReadFound(ctx, tx, Template{Path: path, Version: found.Version, Error: found.Error}, engine)
	return found.Version, err
}

func (s *Service) keepFiles(ctx context.Context, tx pgx.Tx, code *Code) error {
	if err := holdUnpublishedSource(ctx, tx, code.Digest); !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	sealed, err := s.sealFiles("unpublished "+code.Digest, code.Files)
	if err != nil {
		return err
	}
	return insertUnpublishedSource(ctx, tx, code.Digest, sealed)
}

// PruneUnpublished removes the code whose plans all ended longer ago than age, and gives the number of its templates.
func (s *Service) PruneUnpublished(ctx context.Context, age time.Duration) (int, error) {
	return deleteUnpublished(ctx, s.pool, age)
}

// unpublishedSource gives a driver the files of a template that is only planned.
type unpublishedSource storedSource

func (s unpublishedSource) Files(ctx context.Context) (*filetree.Tree, error) {
	sealed, err := selectUnpublishedSource(ctx, s.service.pool, s.digest)
	if err != nil {
		return nil, err
	}
	return s.service.openFiles("unpublished "+s.digest, sealed)
}

func (s unpublishedSource) Downloads(ctx context.Context, variant string) (*filetree.Tree, error) {
	sealed, err := selectUnpublishedModules(ctx, s.service.pool, s.version, variant)
	if err != nil || sealed == nil {
		return nil, err
	}
	return s.service.openFiles("modules "+s.version, sealed)
}

func (s unpublishedSource) KeepDownloads(ctx context.Context, variant string, files *filetree.Tree, _ []byte) error {
	sealed, err := s.service.sealFiles("modules "+s.version, files)
	if err != nil {
		return err
	}
	return insertUnpublishedModules(ctx, s.service.pool, s.version, variant, sealed)
}
