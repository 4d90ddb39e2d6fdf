package cmdb

import (
	"context"
	"maps"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres"
)

// A resource is implied if it comes and goes with one that a stack has, without being in that stack's state. A root
// volume is one. Its CI has no stack and is not unowned. Scans keep it up to date, as a part of the other.

func (ci *CI) isImplied() bool {
	return ci.StackID == "" && !ci.Unowned && !ci.Retired && ci.resourceID != "" && ci.Attributes[PartOf] != nil
}

// isScanned reports whether it is scans that report the CI and retire it.
func (ci *CI) isScanned() bool { return ci.Unowned || ci.isImplied() }

// loadWholes finds the CIs that make some of the sightings implied.
func (v *survey) loadWholes(ctx context.Context, tx pgx.Tx, sightings []Sighting) error {
	var wanted []string
	for _, sighting := range sightings {
		if id := v.Wholes[sighting.ID]; id != "" {
			wanted = append(wanted, postgres.Text(id))
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	ids, err := selectOfResources(ctx, tx, v.WholeTypes, wanted, v.host(v.schema))
	if err != nil {
		return err
	}
	cis, err := selectCIs(ctx, tx, `WHERE id = ANY($1::text[]) ORDER BY id`, postgres.Planned(ids)...)
	if err != nil {
		return err
	}
	pasts, err := selectPasts(ctx, tx, ids)
	maps.Copy(v.pasts, pasts)
	v.wholes = map[string]*node{}
	for _, ci := range cis {
		if n := (&node{CI: ci}); v.isHeld(n) || ci.isImplied() {
			v.wholes[ci.resourceID] = n
		}
	}
	return err
}

func (v *survey) imply(n, whole *node) {
	n.Unowned, n.impliedBy = false, whole
	v.edges = append(v.edges, edge{whole, Contains, n, n.ID})
}
