package cmdb

import (
	"context"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// Among gives those of the CIs with these ids that the caller may see, and the relations between them.
func (s *Service) Among(ctx context.Context, caller auth.Caller, ids []string) ([]*CI, []Relation, error) {
	v, err := sightOf(ctx, s.pool, caller, Near)
	if err == nil && v != nil {
		var unowned []string
		if unowned, err = postgres.Column[string](ctx, s.pool, `SELECT id FROM cis WHERE id = ANY($1::text[]) AND stack_id IS NULL`, planned(ids)...); err == nil {
			err = s.settleNear(ctx, s.pool, v, unowned, ids)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	var filter postgres.Filter
	if filter.Add("id = ANY(?::text[])", ids); v != nil {
		filter.Add(v.sees(&filter, "cis"))
	}
	cis, err := s.selectSeen(ctx, s.pool, v, filter.Where()+" ORDER BY id", planned(filter.Args...)...)
	if err != nil {
		return nil, nil, err
	}
	relations, err := postgres.Rows[Relation](ctx, s.pool,
		`SELECT type, parent, child FROM ci_relations WHERE parent = ANY($1::text[]) AND child = ANY($1::text[]) ORDER BY parent, child, type`, planned(idsOf(cis))...)
	return cis, relations, err
}

// Ends gives the id of the CI that would suffer from the loss of the other, and that other's.
func (r Relation) Ends() (dependant, needed string) {
	if r.Type == Contains {
		return r.Child, r.Parent
	}
	return r.Parent, r.Child
}
