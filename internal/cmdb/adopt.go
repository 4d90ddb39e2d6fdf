package cmdb

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Adoptable is an unowned CI, with what it takes to import its resource.
type Adoptable struct {
	*CI
	ResourceID string
	// AccountID and Location say where it is hosted. The location may be Global.
	AccountID, Location string
}

// FindAdoptable takes a CI's id, or the object_id of a live one. The error says why that can't be adopted.
func FindAdoptable(ctx context.Context, db postgres.DB, id string) (Adoptable, error) {
	found, err := selectByIDOrObjectID(ctx, db, id)
	if unowned := slices.DeleteFunc(slices.Clone(found), func(ci *CI) bool { return !ci.Unowned }); len(unowned) > 0 {
		found = unowned
	}
	switch {
	case err != nil:
		return Adoptable{}, err
	case len(found) == 0:
		return Adoptable{}, fault.New(fault.Invalid, "no CI has the id or the object id %q", id)
	case len(found) > 1:
		return Adoptable{}, fault.New(fault.Invalid, "several CIs have the object id %q: give one of %s",
			id, fault.Some(idsOf(found), 5))
	}
	ci := found[0]
	if err := checkUnowned(ctx, db, ci); err != nil {
		return Adoptable{}, err
	} else if ci.ResourceType == "" || ci.resourceID == "" {
		return Adoptable{}, fault.New(fault.Invalid, "%s has no id by which an engine could import it", ci.Name)
	}
	hosts, err := selectHostsFromTop(ctx, db, ci.ID)
	if err != nil {
		return Adoptable{}, err
	} else if len(hosts) < 2 {
		return Adoptable{}, fault.New(fault.Invalid, "%s is hosted in no account and location", ci.Name)
	}
	return Adoptable{CI: ci, ResourceID: ci.resourceID, AccountID: hosts[0], Location: hosts[1]}, nil
}

func checkUnowned(ctx context.Context, db postgres.DB, ci *CI) error {
	switch {
	case ci.Retired:
		return fault.New(fault.Conflict, "%s is retired: its resource is gone", ci.Name)
	case ci.StackID != "":
		name, err := selectStackName(ctx, db, ci.StackID)
		if err != nil {
			return err
		}
		return fault.New(fault.Conflict, "%s belongs to the stack %s", ci.Name, name)
	case ci.isImplied():
		return fault.New(fault.Conflict, "%s comes and goes with a resource that a stack has", ci.Name)
	case !ci.Unowned:
		return fault.New(fault.Invalid, "%s is no resource that a scan has found", ci.Name)
	}
	return nil
}

// Adopt gives a stack unowned CIs. It takes, by each CI's id, the resource that the stack has for it. It is an error if
// one has been retired or taken since, and it is safe to repeat.
func (s *Service) Adopt(ctx context.Context, tx pgx.Tx, stackID, orderID string, resources map[string]Resource) error {
	schema, err := s.Schema(ctx, tx)
	if err != nil {
		return err
	}
	cis, err := lockByIDs(ctx, tx, resources)
	if err != nil {
		return err
	} else if len(cis) < len(resources) {
		return fault.New(fault.Conflict, "one of the CIs has been deleted")
	}
	set := &changeSet{schema: schema}
	for _, ci := range cis {
		if ci.StackID == stackID {
			continue
		} else if err := checkUnowned(ctx, tx, ci); err != nil {
			return err
		}
		n, resource := existingNode(ci), resources[ci.ID]
		n.StackID, n.Address, n.ResourceType, n.resourceID = stackID, resource.Address, resource.Type, resource.ID
		n.Unowned, n.hidden = false, false
		set.nodes = append(set.nodes, n)
	}
	_, err = set.write(ctx, tx, cause{orderID: orderID})
	return err
}
