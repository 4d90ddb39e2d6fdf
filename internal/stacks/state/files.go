package state

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Files gives what the stack's last run has left beside its template; nil if nothing.
func (s Store) Files(ctx context.Context, db postgres.DB, stackID string) ([]byte, error) {
	sealed, err := selectFiles(ctx, db, stackID)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the stack's files: %w", err)
	}
	return s.Key.Open("files "+stackID, sealed)
}

// KeepFiles replaces what Files gives.
func (s Store) KeepFiles(ctx context.Context, db postgres.DB, stackID string, files []byte) error {
	if len(files) == 0 {
		return fault.Wrap(deleteFiles(ctx, db, stackID), "removing the stack's files")
	}
	return fault.Wrap(upsertFiles(ctx, db, stackID, s.Key.Seal("files "+stackID, files)), "storing the stack's files")
}
