package cmdb

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// relationID is the sys_id of a relation r. It starts as its parent's does, so the primary key finds it.
const relationID = `left(r.parent, 16) ||
	left(encode(sha256(convert_to(r.parent || r.type || r.child, 'UTF8')), 'hex'), 16)`

// relationTypeID gives the SQL for the sys_id of the type with that name.
func relationTypeID(filter *postgres.Filter, name string) string {
	return fmt.Sprintf(`coalesce(%s::text::jsonb ->> %s, left(encode(sha256(convert_to(%[2]s, 'UTF8')), 'hex'), 32))`,
		filter.Arg(jsonval.Text(wellKnownTypeIDs)), name)
}

// visibleRelations names, as r, the relations of which the caller may see both ends.
func visibleRelations(filter *postgres.Filter, v *visibility) string {
	if v.everything {
		return "ci_relations r"
	}
	return fmt.Sprintf(`ci_relations r JOIN cis p ON p.id = r.parent AND %s JOIN cis c ON c.id = r.child AND %s`,
		v.visibleSQL(filter, "p"), v.visibleSQL(filter, "c"))
}

// relationRecords selects the records of the relations that from names as r.
func relationRecords(filter *postgres.Filter, from string) string {
	return fmt.Sprintf(`
		SELECT %s AS sys_id, '%s' AS sys_class_name, r.parent, r.child, %s AS type,
		       r.type AS "type.name", r.type AS "type.sys_name",
		       split_part(r.type, '::', 1) AS "type.parent_descriptor",
		       split_part(r.type, '::', 2) AS "type.child_descriptor"
		FROM %s`, relationID, RelationTable, relationTypeID(filter, "r.type"), from)
}

// relationPage works out the sys_ids of a page alone. Each is a hash, and an offset may skip a million.
func relationPage(filter *postgres.Filter, clauses string) string {
	return relationRecords(filter, `(SELECT parent, "type.name" AS type, child`+clauses+`) r`)
}

func relationRows(filter *postgres.Filter, v *visibility, search Search) string {
	sql := relationRecords(filter, visibleRelations(filter, v))
	if id, ok := search.askedID(); ok {
		sql += " WHERE starts_with(r.parent, " + filter.Arg(id[:16]) + ")"
	}
	return sql
}

func relationTypeRows(filter *postgres.Filter, v *visibility, search Search) string {
	names := "SELECT unnest(" + filter.Arg(usualRelationTypes) + "::text[])"
	// Finding the types that are in use reads every relation.
	if id, _ := search.askedID(); !isWellKnownType(id) {
		names += " UNION SELECT DISTINCT r.type FROM " + visibleRelations(filter, v)
	}
	return fmt.Sprintf(`
		SELECT %s AS sys_id, '%s' AS sys_class_name, name, name AS sys_name,
		       split_part(name, '::', 1) AS parent_descriptor, split_part(name, '::', 2) AS child_descriptor
		FROM (%s) types (name)`, relationTypeID(filter, "name"), RelationTypeTable, names)
}

// deleteRelation removes a relation unless something keeps it up to date, and reports whether it did.
func deleteRelation(ctx context.Context, tx pgx.Tx, r Relation) (bool, error) {
	tag, err := tx.Exec(ctx,
		`DELETE FROM ci_relations WHERE (parent, type, child) = ($1, $2, $3) AND given_by IS NULL`,
		r.Parent, r.Type, r.Child)
	return tag.RowsAffected() > 0, fault.Wrap(err, "deleting a relation")
}
