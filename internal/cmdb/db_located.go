package cmdb

import (
	"context"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Located is a CI with its datacenter's id and its account's name. Both are empty if it is hosted on neither.
type Located struct {
	*CI
	Location, Account string
}

// LocatedIn gives the live CIs of some stacks, and the unowned ones whose ids end in one of some pairs of digits.
func (s Schema) LocatedIn(ctx context.Context, db postgres.DB, stackIDs, endings []string) ([]Located, error) {
	cis, err := selectCIs(ctx, db, `WHERE id = ANY(ARRAY(
		SELECT id FROM cis WHERE stack_id = ANY($1::text[]) AND NOT retired
		UNION ALL SELECT id FROM cis WHERE unowned AND right(id, 2) = ANY($2::text[])
	))`, postgres.Planned(stackIDs, endings)...)
	if err != nil || len(cis) == 0 {
		return nil, err
	}
	return s.Locate(ctx, db, cis)
}

// Locate gives each of some CIs with its place, in their order.
func (s Schema) Locate(ctx context.Context, db postgres.DB, cis []*CI) ([]Located, error) {
	type hosting struct {
		Hosted            []string
		Location, Account string
	}
	// OFFSET 0 keeps each step a look-up by its key, whatever the planner expects of the recursion.
	hosts, err := postgres.Select[hosting](ctx, db, `
		SELECT hosted, coalesce(location, '') AS location, coalesce(account, '') AS account
		FROM (
			SELECT host, array_agg(ci) AS hosted FROM unnest($1::text[]) ci, LATERAL (
				SELECT child AS host FROM ci_relations WHERE parent = ci AND type = $2 ORDER BY child LIMIT 1) r
			GROUP BY host
		) hosts, LATERAL (
			WITH RECURSIVE above (id) AS (
				SELECT host::text COLLATE "C"
				UNION SELECT child::text COLLATE "C" FROM above, LATERAL (
					SELECT child FROM ci_relations WHERE parent = above.id AND type = $2 OFFSET 0) r)
			SELECT min(object_id) FILTER (WHERE class = ANY($3)) AS location,
			       min(name) FILTER (WHERE class = ANY($4)) AS account
			FROM above, LATERAL (SELECT class, name, object_id FROM cis WHERE id = above.id OFFSET 0) c
		) place`, idsOf(cis), HostedOn, s.withDescendants(DatacenterClass), s.withDescendants(AccountClass))
	if err != nil {
		return nil, fault.Wrap(err, "finding where CIs are")
	}
	hostOf := make(map[string]*hosting, len(cis))
	for i, host := range hosts {
		for _, id := range host.Hosted {
			hostOf[id] = &hosts[i]
		}
	}
	located := make([]Located, len(cis))
	for i, ci := range cis {
		located[i].CI = ci
		if host := hostOf[ci.ID]; host != nil {
			located[i].Location, located[i].Account = host.Location, host.Account
		}
	}
	return located, nil
}
