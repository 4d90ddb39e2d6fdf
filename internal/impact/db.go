package impact

import (
	"context"
	"slices"

	"cmpd/internal/cmdb"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// ciRow is as much of a CI as a walk needs.
type ciRow struct {
	ID, Class, Name, ObjectID, Address string
	ResourceType, ResourceID           string
	ARN, FQDN                          string
	Stack, StackID, Owner, Group       string
	// BorrowsID is set for a part, such as a topic's policy, whose id may be that of its whole.
	BorrowsID bool
}

// names gives the ids by which others may mention it.
func (ci ciRow) names() (names []string) {
	for _, name := range []string{ci.ObjectID, ci.ResourceID, ci.ARN, ci.FQDN} {
		if id := cmdb.AsID(name); id != "" && !ci.BorrowsID && !slices.Contains(names, id) {
			names = append(names, id)
		}
	}
	return names
}

func (ci ciRow) affected(address string, depth int, via Via, detail string) Affected {
	return Affected{
		Address: address, Stack: ci.Stack, StackID: ci.StackID, Owner: ci.Owner, Group: ci.Group,
		CI: ci.ID, Class: ci.Class, Name: ci.Name, ObjectID: ci.ObjectID, CIAddress: ci.Address,
		Depth: depth, Via: via, Detail: detail,
	}
}

// selectCIs takes the rows of cis as c. A CI has no identity if it is a part, or if no mapping knows its type. Among
// resources with one id, the whole is then taken to be the one whose type has the shortest name.
func selectCIs(ctx context.Context, db postgres.DB, from string, args ...any) ([]ciRow, error) {
	cis, err := postgres.Select[ciRow](ctx, db, `
		SELECT c.id, c.class, c.name, c.object_id, c.address, c.resource_type, c.resource_id,
		       coalesce(c.attributes->>'arn', '') AS arn, coalesce(c.attributes->>'fqdn', '') AS fqdn,
		       coalesce(s.name, '') AS stack, coalesce(c.stack_id, '') AS stack_id,
		       coalesce(s.owner, c.attributes->>'owner', '') AS owner,
		       coalesce(s.group_name, c.attributes->>'group', '') AS "group",
		       c.identity IS NULL AND c.resource_id <> '' AND (c.class <> '`+cmdb.ResourceClass+`' OR EXISTS (
		           SELECT FROM (SELECT * FROM cis WHERE resource_id = c.resource_id LIMIT 50) whole
		           WHERE NOT whole.retired AND length(whole.resource_type) < length(c.resource_type)
		       )) AS borrows_id
		FROM (`+from+`) c LEFT JOIN LATERAL (SELECT * FROM stacks WHERE id = c.stack_id OFFSET 0) s ON true
		ORDER BY c.address, c.id`, args...)
	return cis, fault.Wrap(err, "reading the CIs of an impact")
}

func selectLive(ctx context.Context, db postgres.DB, stackID string) ([]ciRow, error) {
	return selectCIs(ctx, db, `SELECT * FROM cis WHERE stack_id = $1 AND NOT retired`, stackID)
}

func selectAt(
	ctx context.Context, db postgres.DB, stackID string, addresses []string, orRetired bool,
) ([]ciRow, error) {
	return selectCIs(ctx, db, `SELECT * FROM cis WHERE stack_id = $1 AND retired IN (false, $3) AND address = ANY($2)`,
		stackID, addresses, orRetired)
}

// In the queries below, OFFSET 0 keeps each row a look-up in an index, whatever the planner thinks of the tables.

func selectByID(ctx context.Context, db postgres.DB, ids []string) ([]ciRow, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return selectCIs(ctx, db, `
		SELECT ci.* FROM unnest($1::text[]) AS wanted (id),
		LATERAL (SELECT * FROM cis WHERE id = wanted.id OFFSET 0) ci`, ids)
}

// selectByResourceID gives the live CIs that other stacks have for resources with these ids.
func selectByResourceID(ctx context.Context, db postgres.DB, stackID string, ids []string) ([]ciRow, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return selectCIs(ctx, db, `
		SELECT ci.* FROM unnest($2::text[]) AS wanted (id),
		LATERAL (SELECT * FROM cis WHERE resource_id = wanted.id OFFSET 0) ci
		WHERE NOT ci.retired AND ci.stack_id <> $1 AND ci.identity IS NOT NULL`, stackID, ids)
}

// link says that a CI depends on the loss with that index.
type link struct {
	ID     string
	Loss   int
	Via    Via
	Detail string
}

// selectLinks gives the links to some losses from the live CIs outside a stack. It leaves out an environment, which
// only lists its members, a mere part of the loss itself, and the security group that comes and goes with a network.
func selectLinks(ctx context.Context, db postgres.DB, stackID string, losses []loss, limit int) ([]link, error) {
	var ids, names []string
	var named []int
	for i, lost := range losses {
		ids = append(ids, lost.ci)
		for _, name := range lost.names {
			names, named = append(names, name), append(named, i)
		}
	}
	links, err := postgres.Select[link](ctx, db, `
		SELECT found.id, found.loss, found.via, found.detail FROM (
			SELECT r.id, lost.n::int - 1 AS loss, 'relation' AS via, r.type AS detail
			FROM unnest($2::text[]) WITH ORDINALITY AS lost (id, n), LATERAL (
				SELECT parent AS id, type FROM ci_relations WHERE child = lost.id AND type <> $5
				UNION ALL SELECT child, type FROM ci_relations WHERE parent = lost.id AND type = $5 OFFSET 0
			) r
			UNION ALL
			SELECT m.ci_id, lost.n, 'attribute', m.attribute
			FROM unnest($3::text[], $4::int[]) AS lost (name, n),
			LATERAL (SELECT ci_id, attribute FROM ci_mentions WHERE name = lost.name OFFSET 0) m
		) found, LATERAL (
			SELECT FROM cis
			WHERE id = found.id AND NOT retired AND stack_id IS DISTINCT FROM $1 AND class <> $6
			  AND (identity IS NOT NULL OR attributes->>'part_of' IS DISTINCT FROM ($2::text[])[found.loss + 1])
			  AND NOT (unowned AND class = 'cmdb_ci_compute_security_group' AND name = 'default')
			  AND NOT (stack_id IS NULL AND NOT unowned AND EXISTS (
				SELECT FROM cis whole WHERE whole.id = cis.attributes->>'part_of' AND whole.stack_id = $1))
			OFFSET 0
		) live
		LIMIT $7`, stackID, ids, names, named, cmdb.Contains, cmdb.EnvironmentClass, limit)
	return links, fault.Wrap(err, "finding what depends on a plan's losses")
}

// taker is a stack that takes an output.
type taker struct{ Stack, StackID, Owner, Group, Output string }

func selectTakers(ctx context.Context, db postgres.DB, stackID string) ([]taker, error) {
	takers, err := postgres.Select[taker](ctx, db, `
		SELECT DISTINCT s.name AS stack, d.stack_id, s.owner, s.group_name AS "group", d.output
		FROM dependencies d JOIN stacks s ON s.id = d.stack_id
		WHERE d.source_id = $1 AND s.ended_at IS NULL ORDER BY stack, output`, stackID)
	return takers, fault.Wrap(err, "finding the stacks that take a stack's outputs")
}

func selectVisibleStacks(ctx context.Context, db postgres.DB, caller auth.Caller, ids []string) ([]string, error) {
	var filter postgres.Filter
	filter.Add("id = ANY(?::text[])", ids)
	filter.Add(caller.Sees(&filter, "s"))
	visible, err := postgres.Column[string](ctx, db, `SELECT id FROM stacks s`+filter.Where(), filter.Args...)
	return visible, fault.Wrap(err, "finding the stacks that the caller may see")
}
