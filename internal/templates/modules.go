package templates

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/format/filetree"
)

// Modules keeps the remote modules of one template version, as one engine downloaded them. So each
// worker runs the same code, and a stack can be destroyed after their repositories are gone.
type Modules struct {
	service         *Service
	version, engine string
}

// Modules gives the store for a version's remote modules.
func (s *Service) Modules(version *Version, engine string) Modules {
	return Modules{s, version.ID, engine}
}

// Restore writes the modules into a folder, and reports whether any were stored.
func (m Modules) Restore(ctx context.Context, dir string) (bool, error) {
	var sealed []byte
	err := m.service.pool.QueryRow(ctx, `SELECT sealed_archive FROM template_modules WHERE version = $1 AND engine = $2`, m.version, m.engine).
		Scan(&sealed)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	files, err := m.service.openFiles("modules "+m.version, sealed)
	if err != nil {
		return false, err
	}
	return true, files.Extract(dir, nil)
}

// Keep stores the modules in a folder, unless another worker was first.
func (m Modules) Keep(ctx context.Context, dir string) error {
	files, err := filetree.FromFolder(dir)
	// A module's repository is not ours to mend, and the link may be in a part that is not used.
	if _, ok := errors.AsType[filetree.LinkError](err); ok {
		files.DropBadLinks()
	} else if err != nil {
		return fmt.Errorf("keeping the template's modules: %w", err)
	}
	sealed, err := m.service.sealFiles("modules "+m.version, files)
	if err == nil {
		_, err = m.service.pool.Exec(ctx, `INSERT INTO template_modules VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			m.version, m.engine, sealed)
	}
	return err
}
