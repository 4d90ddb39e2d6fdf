package cmdb

import (
	"context"
	"strings"

	"cmpd/internal/postgres"
)

// Selection picks live CIs for a pool.
type Selection struct {
	Class string
	// AccountID, and with it Location, keep the CIs that are hosted there. Empty, they don't narrow.
	AccountID, Location string
	// AnyOf are groups of conditions. One of each group must hold.
	AnyOf [][]Condition
	Limit int
}

// Select gives the CIs of a selection, by name.
func Select(ctx context.Context, db postgres.DB, selection Selection) ([]*CI, error) {
	var filter postgres.Filter
	filter.Add("NOT retired AND class = ANY(?)", withDescendants(selection.Class))
	if selection.AccountID != "" {
		chain := []Link{byObjectID(AccountClass, selection.AccountID)}
		if selection.Location != "" {
			chain = append(chain, byObjectID(DatacenterClass, selection.Location))
		}
		filter.Add(`EXISTS (
			WITH RECURSIVE hosts (id) AS (
				SELECT cis.id UNION SELECT child FROM ci_relations JOIN hosts ON parent = hosts.id AND type = ?
			) SELECT FROM hosts JOIN cis host USING (id) WHERE host.identity = ?)`, HostedOn, identities(chain)[len(chain)-1])
	}
	for _, group := range selection.AnyOf {
		terms := []string{"false"}
		for _, c := range group {
			terms = append(terms, c.sql(&filter))
		}
		filter.Add("(" + strings.Join(terms, " OR ") + ")")
	}
	return selectCIs(ctx, db, filter.Where()+" ORDER BY name, id LIMIT "+filter.Arg(selection.Limit), filter.Args...)
}
