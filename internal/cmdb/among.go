package cmdb

import (
	"context"

	"cmpd/internal/platform/auth"
)

// Among gives those of the CIs with these ids that the caller may see, and the relations between them.
func (s *Service) Among(ctx context.Context, caller auth.Caller, ids []string) ([]*CI, []Relation, error) {
	v, err := visibilityOf(ctx, s.pool, caller, Near)
	if err != nil {
		return nil, nil, err
	}
	if !v.everything {
		stackless, err := stacklessAmong(ctx, s.pool, ids)
		if err != nil {
			return nil, nil, err
		}
		if err := s.decideNear(ctx, s.pool, v, stackless, ids); err != nil {
			return nil, nil, err
		}
	}
	cis, err := selectVisibleCIs(ctx, s.pool, v, ids)
	if err != nil {
		return nil, nil, err
	}
	if err := s.hideReferences(ctx, s.pool, v, cis...); err != nil {
		return nil, nil, err
	}
	relations, err := relationsAmong(ctx, s.pool, idsOf(cis))
	return cis, relations, err
}

// Ends gives the id of the CI that would suffer from the loss of the other, and that other's.
func (r Relation) Ends() (dependant, needed string) {
	if r.Type == Contains {
		return r.Child, r.Parent
	}
	return r.Parent, r.Child
}
