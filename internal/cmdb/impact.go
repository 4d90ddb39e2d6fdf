package cmdb

import (
	"context"

	"cmpd/internal/platform/auth"
)

// Dependant is a live CI that would suffer from the loss of another.
type Dependant struct {
	ID       string `json:"id"`
	Class    string `json:"class"`
	Name     string `json:"name"`
	ObjectID string `json:"object_id"`
	Depth    int    `json:"depth" doc:"1 for what depends on it directly."`
	Through  string `json:"through" doc:"The id of the CI that it depends on."`
	Relation string `json:"relation"`
	Stack    string `json:"stack"`
	StackID  string `json:"stack_id"`
	Owner    string `json:"owner"`
	Group    string `json:"group"`
}

// Impact is what depends on a CI, the nearest first.
type Impact struct {
	Items     []Dependant `json:"items" nullable:"false"`
	Truncated bool        `json:"truncated" doc:"Whether the limit left some out."`
}

// dependants takes one step from some CIs. With own, all are the caller's, so whatever they reach of no stack is near.
func (s *Service) dependants(
	ctx context.Context, v *visibility, ids []string, own bool, depth, limit int,
) ([]Dependant, error) {
	if v.everything || own {
		return lookUpDependants(ctx, s.pool, v, ids, depth, limit)
	}
	if err := s.addNear(ctx, s.pool, v, nearTo{all: true}); err != nil {
		return nil, err
	}
	return searchDependants(ctx, s.pool, v, ids, depth, limit)
}

// Impact lists what depends on a CI, directly or through up to depth relations.
// It stops at what the caller may not see.
func (s *Service) Impact(ctx context.Context, caller auth.Caller, id string, depth, limit int) (Impact, error) {
	// One CI may be reached by several relations.
	const rowsPerCI = 20
	impact := Impact{Items: []Dependant{}}
	ci, v, err := s.read(ctx, caller, id)
	if err != nil {
		return impact, err
	}
	seen, frontier, own := map[string]bool{id: true}, []string{id}, ci.StackID != ""
	for level := 1; level <= depth && len(frontier) > 0 && !impact.Truncated; level++ {
		found, err := s.dependants(ctx, v, frontier, own, level, rowsPerCI*limit)
		if err != nil {
			return impact, err
		}
		frontier, impact.Truncated = nil, len(found) == rowsPerCI*limit
		for _, dependant := range found {
			switch {
			case seen[dependant.ID]:
			case len(impact.Items) == limit:
				impact.Truncated = true
			default:
				seen[dependant.ID] = true
				frontier = append(frontier, dependant.ID)
				impact.Items = append(impact.Items, dependant)
				own = own && dependant.Stack != ""
			}
		}
	}
	return impact, nil
}
