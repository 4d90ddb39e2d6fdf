package stacks

import (
	"context"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Summary is as much of a stack as a search shows.
type Summary struct {
	ID, Name, Item, Owner string
	Status                Status
}

// Search gives the stacks that have the text as their id, or in their name. The live ones come first, and among those
// the one of that very name, and then the newest.
func (s *Service) Search(ctx context.Context, caller auth.Caller, text string, limit int) ([]Summary, error) {
	filter := visibleTo(caller)
	filter.Add("NOT draft AND (name ILIKE ? OR id = ?)", postgres.Containing(text), postgres.Text(text))
	sql := `SELECT id, name, item, owner, status FROM stacks s` + filter.Where() + `
		ORDER BY ended_at IS NOT NULL, lower(name) <> lower(` + filter.Arg(postgres.Text(text)) + `), id DESC
		LIMIT ` + filter.Arg(limit)
	found, err := postgres.Select[Summary](ctx, s.Pool, sql, postgres.Planned(filter.Args...)...)
	return found, fault.Wrap(err, "searching stacks")
}
