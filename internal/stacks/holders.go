package stacks

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// FormerHolders gives the ids of the unmanaged stacks that have a resource of a snapshot, which a new stack is to take
// over. A live one that has is an error. It looks at those whose state has the same origin, and at those in the same
// place that have a CI for one of its ids.
func (s *Service) FormerHolders(
	ctx context.Context, db postgres.DB, stackID string, snapshot *driver.Snapshot,
) (former []string, err error) {
	type identity struct{ resourceType, idOrAddress string }
	identify := func(r driver.Resource) identity { return identity{r.Type, cmp.Or(r.ID, r.Address)} }
	taken := map[identity]bool{}
	var identified []driver.Resource
	for _, resource := range snapshot.Held() {
		taken[identify(resource)] = true
		if resource.ID != "" && !resource.IDMayRepeat {
			identified = append(identified, resource)
		}
	}
	related, err := selectRelated(ctx, db, stackID, snapshot.Lineage, identified)
	if err != nil {
		return nil, fmt.Errorf("looking for stacks with the same resources: %w", err)
	}
	for _, stack := range related {
		theirs, err := s.States.Snapshot(ctx, db, stack.Now())
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(theirs.Held(), func(r driver.Resource) bool { return taken[identify(r)] }) {
			continue
		}
		if stack.EndedAt == nil {
			return nil, fault.New(fault.Conflict,
				"the stack %s has resources of this state already, and a destroy of either stack would remove them",
				stack.Name)
		}
		former = append(former, stack.ID)
	}
	return former, nil
}
