package cmdb

import (
	"context"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// selectNamed gives, for each key that just one live CI fits by its name or one of its ids, that CI's id.
func selectNamed(ctx context.Context, db postgres.DB, keys map[namedKey]bool) (map[namedKey]string, error) {
	var classes, names, datacenters []string
	for key := range keys {
		classes, names = append(classes, key.class), append(names, key.name)
		datacenters = append(datacenters, key.datacenter)
	}
	rows, err := postgres.Select[struct{ Class, Name, Datacenter, ID string }](ctx, db, `
		SELECT wanted.class, wanted.name, wanted.datacenter, min(ci.id) AS id
		FROM unnest($1::text[], $2::text[], $3::text[]) AS wanted (class, name, datacenter), LATERAL (
			SELECT id FROM cis WHERE resource_id = wanted.name
			UNION SELECT id FROM cis WHERE lower(name) = lower(wanted.name) AND name = wanted.name
			UNION SELECT id FROM cis WHERE lower(object_id) = lower(wanted.name) AND object_id = wanted.name
		) ci, LATERAL (
			SELECT FROM cis
			WHERE id = ci.id AND wanted.class IN (class, $5) AND NOT retired AND identity IS NOT NULL OFFSET 0
		) fits, LATERAL (
			SELECT (SELECT identity FROM cis WHERE id = child)
			FROM ci_relations WHERE parent = ci.id AND type = $4 OFFSET 0
		) host
		WHERE host.identity = wanted.datacenter
		GROUP BY 1, 2, 3 HAVING count(*) = 1`, classes, names, datacenters, HostedOn, RootClass)
	ids := map[namedKey]string{}
	for _, row := range rows {
		ids[namedKey{row.Class, row.Name, row.Datacenter}] = row.ID
	}
	return ids, fault.Wrap(err, "finding CIs by name")
}

// selectParts gives up to limit parts of each whole.
func selectParts(ctx context.Context, db postgres.DB, wholes []string, limit int) ([]*CI, error) {
	return selectCIs(ctx, db, `WHERE id = ANY(ARRAY(
		SELECT part.id FROM unnest($1::text[]) AS whole (id), LATERAL (
			SELECT ci.id FROM ci_relations r, LATERAL (SELECT * FROM cis WHERE id = r.child OFFSET 0) ci
			WHERE r.parent = whole.id AND r.type = $2 AND NOT ci.retired AND ci.attributes->>'`+PartOf+`' = whole.id
			LIMIT $3
		) part
	)) ORDER BY class, name`, wholes, Contains, limit)
}
