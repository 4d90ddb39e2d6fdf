package cmdb

import (
	"cmp"
	"context"
	"slices"

	"cmpd/internal/platform/postgres"
)

// Resource is an object in a stack's state.
type Resource struct {
	Address, Deposed string
	Type             string
	// ID is empty if the resource has none, or if it is a secret.
	ID string
	// ARN is another name that an entry may give as its object_id.
	ARN     string
	Managed bool
	// Retained is set for one that has left the stack, and still exists. Its CI stays, with no stack.
	Retained bool
	// Needs are the indexes, among the state's resources, of those that it depends on.
	Needs []int
	// Mentions has the ids that it holds or has looked up, each with the attribute or the data source that has it.
	Mentions map[string]string
}

// resourceKey tells the resources of one stack apart.
// Ids repeat across types, and some types give all of theirs the same.
type resourceKey struct{ resourceType, id, address string }

func (r *Resource) key() resourceKey { return resourceKey{r.Type, r.ID, r.Address} }

func (ci *CI) resourceKey() resourceKey {
	return resourceKey{ci.ResourceType, ci.resourceID, ci.Address}
}

// follow says where each resource that CIs stand for is now: where it was, or at the one new
// address with its type and id, as after a moved block. One that has left the state is left out.
func follow(known []resourceKey, resources []Resource) map[resourceKey]*Resource {
	now := map[resourceKey]*Resource{}
	present := map[resourceKey]*Resource{}
	for i := range resources {
		if r := &resources[i]; r.Managed {
			present[r.key()] = r
		}
	}
	lost := map[resourceKey][]resourceKey{}
	for _, key := range known {
		byID := resourceKey{resourceType: key.resourceType, id: key.id}
		if r := present[key]; r != nil {
			now[key] = r
		} else if key.id != "" && !slices.Contains(lost[byID], key) {
			lost[byID] = append(lost[byID], key)
		}
	}
	appeared := map[resourceKey][]*Resource{}
	for key, r := range present {
		if byID := (resourceKey{resourceType: key.resourceType, id: key.id}); now[key] == nil {
			appeared[byID] = append(appeared[byID], r)
		}
	}
	for byID, keys := range lost {
		if len(keys) == 1 && len(appeared[byID]) == 1 {
			now[keys[0]] = appeared[byID][0]
		}
	}
	return now
}

// resourceIndex finds the resource that an entry stands for.
type resourceIndex struct {
	byAddress map[[2]string]*Resource
	byID      map[string][]*Resource
}

func indexResources(resources []Resource) resourceIndex {
	index := resourceIndex{map[[2]string]*Resource{}, map[string][]*Resource{}}
	for i := range resources {
		r := &resources[i]
		index.byAddress[[2]string{r.Address, r.Deposed}] = r
		for _, id := range []string{r.ID, r.ARN} {
			if id != "" {
				index.byID[id] = append(index.byID[id], r)
			}
		}
	}
	return index
}

func (index resourceIndex) find(entry Entry, objectID string) *Resource {
	if entry.Address != "" {
		return index.byAddress[[2]string{entry.Address, entry.Deposed}]
	}
	candidates := index.byID[objectID]
	if len(candidates) == 0 {
		return nil
	}
	// A bucket and its versioning share an id. The main one has the shorter type.
	rank := func(r *Resource) int {
		switch {
		case !r.Managed:
			return 2
		case r.Type != entry.Attributes["resource_type"]:
			return 1
		}
		return 0
	}
	return slices.MinFunc(candidates, func(a, b *Resource) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(len(a.Type), len(b.Type)))
	})
}

// Left lists the managed resources of before that after no longer has,
// and reports whether the stack has a live CI for any of them.
func Left(
	ctx context.Context, db postgres.DB, stackID string, before, after []Resource,
) (left []Resource, hasCIs bool, err error) {
	keys := make([]resourceKey, len(before))
	for i := range before {
		keys[i] = before[i].key()
	}
	now := follow(keys, after)
	var addresses []string
	for _, r := range before {
		if r.Managed && now[r.key()] == nil {
			left, addresses = append(left, r), append(addresses, r.Address)
		}
	}
	hasCIs, err = stackHasCIsAt(ctx, db, stackID, addresses)
	return left, hasCIs, err
}
