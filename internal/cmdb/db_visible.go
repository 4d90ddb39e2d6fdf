package cmdb

import (
	"context"
	"fmt"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// visibleStacks gives the ids of the stacks that the caller may see.
func visibleStacks(ctx context.Context, db postgres.DB, caller auth.Caller) ([]string, error) {
	var filter postgres.Filter
	filter.Add(caller.Sees(&filter, "s"))
	ids, err := postgres.Column[string](ctx, db, `SELECT id FROM stacks s`+filter.Where(),
		postgres.Planned(filter.Args...)...)
	return ids, fault.Wrap(err, "listing the caller's stacks")
}

// offeredSQL holds of the row of cis with that alias unless only scans know of it and no admin has offered it.
func offeredSQL(alias string) string {
	return fmt.Sprintf(`(NOT %[1]s.hidden OR %[1]s.unowned AND EXISTS (
		SELECT FROM ci_sightings sighting JOIN ci_offers offer USING (account_id)
		WHERE sighting.ci_id = %[1]s.id AND offer.class = %[1]s.class))`, alias)
}

// stacklessSQL holds of the row of cis with that alias if it has no stack, and a requester may come to see it.
func stacklessSQL(alias string) string {
	return "(" + alias + ".stack_id IS NULL AND " + offeredSQL(alias) + ")"
}

// listedSQL holds of the row of cis with that alias if a list may have it. It is not for one who sees everything.
func (v *visibility) listedSQL(filter *postgres.Filter, alias string) string {
	sql := alias + ".stack_id = ANY(" + filter.Arg(v.stacks) + "::text[])"
	if v.stackless {
		return "(" + sql + " OR " + stacklessSQL(alias) + ")"
	}
	return sql
}

// visibleSQL is listedSQL, with the CIs that are near.
func (v *visibility) visibleSQL(filter *postgres.Filter, alias string) string {
	return "(" + v.listedSQL(filter, alias) + " OR " + alias + ".id = ANY(" + filter.Arg(v.near) + "::text[]))"
}

// restrict keeps a query on cis to the rows that the caller may see.
func (v *visibility) restrict(filter *postgres.Filter) {
	if !v.everything {
		filter.Add(v.visibleSQL(filter, "cis"))
	}
}

// selectNear gives the CIs of no stack that those of the caller's are related to, or name in a reference. It starts
// from the caller's CIs, so that its cost doesn't grow with all that a datacenter hosts.
func selectNear(
	ctx context.Context, db postgres.DB, v *visibility, references []string, from nearTo,
) ([]string, error) {
	near, err := postgres.Column[string](ctx, db, `
		SELECT id FROM cis WHERE `+stacklessSQL("cis")+` AND id = ANY(ARRAY(
			SELECT DISTINCT other.id FROM cis mine, LATERAL (
				SELECT child::text FROM ci_relations WHERE parent = mine.id
				UNION ALL SELECT parent::text FROM ci_relations WHERE child = mine.id
				UNION ALL SELECT mine.attributes ->> name FROM unnest($2::text[]) name WHERE mine.attributes ? name
				OFFSET 0
			) other (id)
			WHERE mine.stack_id = ANY($1) AND ($3 OR mine.id = ANY($4))))`,
		postgres.Planned(v.stacks, references, from.all, from.ids)...)
	return near, fault.Wrap(err, "finding the CIs that are near the caller's")
}

// outsider is a CI or a stack that is in none of the caller's stacks.
type outsider struct {
	ID        string
	Stackless bool
}

func selectOutsiders(ctx context.Context, db postgres.DB, v *visibility, ids []string) ([]outsider, error) {
	outsiders, err := postgres.Select[outsider](ctx, db, `
		SELECT id, `+stacklessSQL("cis")+` AS stackless FROM cis
		WHERE id = ANY($1) AND (stack_id = ANY($2)) IS NOT TRUE
		UNION ALL SELECT id, false FROM stacks WHERE id = ANY($1) AND (id = ANY($2)) IS NOT TRUE`, ids, v.stacks)
	return outsiders, fault.Wrap(err, "checking references")
}

func selectVisibleCIs(ctx context.Context, db postgres.DB, v *visibility, ids []string) ([]*CI, error) {
	var filter postgres.Filter
	filter.Add("id = ANY(?::text[])", ids)
	v.restrict(&filter)
	return selectCIs(ctx, db, filter.Where()+" ORDER BY id", postgres.Planned(filter.Args...)...)
}

// visibleUndeclaredAttributes leaves out the names that only hidden CIs have.
func visibleUndeclaredAttributes(ctx context.Context, db postgres.DB, v *visibility) ([]string, error) {
	var filter postgres.Filter
	v.restrict(&filter)
	names, err := postgres.Column[string](ctx, db, `
		SELECT name FROM ci_undeclared_attributes
		INTERSECT SELECT jsonb_object_keys(attributes) FROM cis`+filter.Where(), postgres.Planned(filter.Args...)...)
	return names, fault.Wrap(err, "listing the undeclared attributes")
}

func listRelations(
	ctx context.Context, db postgres.DB, v *visibility, id string, page postgres.Page,
) (list postgres.List[Relation], err error) {
	var filter postgres.Filter
	from := "ci_relations"
	if v.everything {
		filter.Add("(parent = ? OR child = ?)", id, id)
	} else {
		from = fmt.Sprintf(`(
			SELECT r.* FROM ci_relations r JOIN cis ON id = child WHERE parent = %s AND %s
			UNION SELECT r.* FROM ci_relations r JOIN cis ON id = parent WHERE child = %[1]s AND %[2]s) seen`,
			filter.Arg(id), v.visibleSQL(&filter, "cis"))
	}
	clauses, err := filter.Paged(page, "parent || child || type", false)
	if err != nil {
		return list, err
	}
	relations, err := selectRelations(ctx, db, from+clauses, postgres.Planned(filter.Args...)...)
	return postgres.Cut(page, relations, func(r Relation) string { return r.Parent + r.Child + r.Type }), err
}

// listEvents leaves out the changes of orders that the caller may not see.
func listEvents(
	ctx context.Context, db postgres.DB, v *visibility, id string, page postgres.Page,
) (list postgres.List[Event], err error) {
	var filter postgres.Filter
	filter.Add("ci_id = ?", postgres.Text(id))
	if !v.everything {
		filter.Add("(h.order_id IS NULL OR o.stack_id = ANY(?))", v.stacks)
	}
	clauses, err := filter.Paged(page, "lpad(h.id::text, 20, '0')", true)
	if err != nil {
		return list, err
	}
	events, err := postgres.Select[Event](ctx, db, `
		SELECT h.id AS number, at, action, coalesce(o.requester, actor) AS actor, coalesce(o.id, '') AS order_id,
		       coalesce(o.number, 0) AS order_number, changes
		FROM ci_history h LEFT JOIN orders o ON o.id = h.order_id`+clauses, filter.Args...)
	if err != nil {
		return list, fmt.Errorf("reading the history of a CI: %w", err)
	}
	return postgres.Cut(page, events, func(e Event) string { return fmt.Sprintf("%020d", e.Number) }), nil
}

// lookUpDependants takes one step from some CIs: Contains from the parent, and every other relation from the child. It
// finds those of the caller's stacks, and the stackless ones. OFFSET 0 keeps each CI a look-up by its id, which
// spares the planner most of its work.
func lookUpDependants(
	ctx context.Context, db postgres.DB, v *visibility, ids []string, depth, limit int,
) ([]Dependant, error) {
	found, err := postgres.Select[Dependant](ctx, db, `
		SELECT ci.id, ci.class, ci.name, ci.object_id, $2::int AS depth, r.through, r.type AS relation,
		       coalesce(ci.stack, '') AS stack, coalesce(ci.stack_id, '') AS stack_id,
		       coalesce(ci.owner, '') AS owner, coalesce(ci.group_name, '') AS "group"
		FROM unnest($1::text[]) AS frontier (id),
		LATERAL (
			SELECT parent AS id, child AS through, type FROM ci_relations WHERE child = frontier.id AND type <> $4
			UNION ALL SELECT child, parent, type FROM ci_relations WHERE parent = frontier.id AND type = $4 OFFSET 0
		) r,
		LATERAL (
			SELECT cis.id, class, cis.name, object_id, s.name AS stack, stack_id, owner, group_name
			FROM cis LEFT JOIN stacks s ON s.id = stack_id
			WHERE cis.id = r.id AND NOT retired
			  AND ($5 OR `+stacklessSQL("cis")+` OR stack_id = ANY($6::text[])) OFFSET 0
		) ci
		LIMIT $3`, ids, depth, limit, Contains, v.everything, v.stacks)
	return found, fault.Wrap(err, "finding dependants")
}

// searchDependants takes the same step, to the caller's CIs and those near them. The planner is free to start from
// those, which may be far fewer than a CI's relations.
func searchDependants(
	ctx context.Context, db postgres.DB, v *visibility, ids []string, depth, limit int,
) ([]Dependant, error) {
	found, err := postgres.Select[Dependant](ctx, db, `
		SELECT cis.id, class, cis.name, object_id, $2::int AS depth, r.through, r.type AS relation,
		       coalesce(s.name, '') AS stack, coalesce(stack_id, '') AS stack_id,
		       coalesce(owner, '') AS owner, coalesce(group_name, '') AS "group"
		FROM (
			SELECT parent AS id, child AS through, type FROM ci_relations WHERE child = ANY($1) AND type <> $4
			UNION ALL SELECT child, parent, type FROM ci_relations WHERE parent = ANY($1) AND type = $4
		) r JOIN cis USING (id) LEFT JOIN stacks s ON s.id = stack_id
		WHERE NOT retired AND (stack_id = ANY($5) OR cis.id = ANY($6))
		LIMIT $3`, postgres.Planned(ids, depth, limit, Contains, v.stacks, v.near)...)
	return found, fault.Wrap(err, "finding dependants")
}
