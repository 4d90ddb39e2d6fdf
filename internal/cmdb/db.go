package cmdb

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// This file has the queries that are the same for every caller. Those that depend on what a caller may see are in
// db_visible.go, those that write a change set in db_write.go,
// and those that are compiled from a search in db_search.go and compile.go.

// ciRow is a CI as it is read. Its JSON stays bytes, since pgx would round large numbers.
type ciRow struct {
	ID, Class, Name, ObjectID, Identity        string
	StackID, Address, ResourceType, ResourceID string
	Owner, Group                               string
	Retired, Drifted, Unowned, Hidden          bool
	LastSeen                                   *time.Time
	Attributes, Sources                        []byte
	CreatedAt, UpdatedAt                       time.Time
}

func scanCI(row pgx.CollectableRow) (*CI, error) {
	r, err := pgx.RowToStructByName[ciRow](row)
	if err != nil {
		return nil, err
	}
	ci := &CI{
		ID: r.ID, Class: r.Class, Name: r.Name, ObjectID: r.ObjectID, identity: r.Identity,
		StackID: r.StackID, Address: r.Address, ResourceType: r.ResourceType, resourceID: r.ResourceID,
		Retired: r.Retired, Drifted: r.Drifted, CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt,
		Owner: r.Owner, Group: r.Group, Unowned: r.Unowned, hidden: r.Hidden, LastSeen: r.LastSeen,
	}
	if err := jsonval.Unmarshal(r.Attributes, &ci.Attributes); err != nil {
		return nil, err
	}
	if err := jsonval.Unmarshal(r.Sources, &ci.sources); err != nil {
		return nil, err
	}
	return ci, nil
}

func selectCIs(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]*CI, error) {
	rows, _ := db.Query(ctx, `
		SELECT id, class, name, object_id, coalesce(stack_id, '') AS stack_id, address, resource_type, retired,
		       drifted, attributes, created_at, updated_at, coalesce(identity, '') AS identity, resource_id, sources,
		       unowned, hidden, (SELECT seen_at FROM ci_sightings WHERE ci_id = cis.id) AS last_seen,
		       coalesce((SELECT owner FROM stacks WHERE stacks.id = cis.stack_id), '') AS owner,
		       coalesce((SELECT group_name FROM stacks WHERE stacks.id = cis.stack_id), '') AS "group"
		FROM cis `+clauses, args...) // CollectRows reports the error
	cis, err := pgx.CollectRows(rows, scanCI)
	return cis, fault.Wrap(err, "reading CIs")
}

// OfTypes gives a stack's live CIs that stand for resources of some types.
func OfTypes(ctx context.Context, db postgres.DB, stackID string, resourceTypes []string) ([]*CI, error) {
	if len(resourceTypes) == 0 {
		return nil, nil
	}
	return selectCIs(ctx, db, `WHERE stack_id = $1 AND NOT retired AND resource_type = ANY($2) ORDER BY address`,
		stackID, resourceTypes)
}

// Get reads one CI, live or retired, for cmpd itself. Read is for users.
func Get(ctx context.Context, db postgres.DB, id string) (*CI, error) {
	cis, err := selectCIs(ctx, db, `WHERE id = $1`, postgres.Text(id))
	if err != nil {
		return nil, err
	}
	if len(cis) == 0 {
		return nil, noCI(id)
	}
	return cis[0], nil
}

// lockCI reads a CI under its row lock.
func lockCI(ctx context.Context, tx pgx.Tx, id string) (*node, error) {
	if _, err := tx.Exec(ctx, `SELECT FROM cis WHERE id = $1 FOR NO KEY UPDATE`, postgres.Text(id)); err != nil {
		return nil, fmt.Errorf("locking a CI: %w", err)
	}
	ci, err := Get(ctx, tx, id)
	if err != nil {
		return nil, err
	}
	return existingNode(ci), nil
}

// lockKeys makes two transactions that report the same new CI wait for each other.
// The locks are taken in order, so that they can't deadlock.
func lockKeys(ctx context.Context, tx pgx.Tx, keys []string) error {
	slices.Sort(keys)
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended(key, 0)) FROM unnest($1::text[]) key`,
		slices.Compact(keys))
	return fault.Wrap(err, "waiting for other reports")
}

// lockReportedCIs reads a stack's live CIs and, for each identity, its live CI and its newest retired one.
func lockReportedCIs(ctx context.Context, tx pgx.Tx, stackID string, identities []string) ([]*CI, error) {
	return selectCIs(ctx, tx, `WHERE id IN (
		SELECT id FROM cis WHERE stack_id = $1 AND NOT retired
		UNION ALL SELECT id FROM cis WHERE identity = ANY($2) AND NOT retired
		UNION ALL SELECT max(id) FROM cis WHERE identity = ANY($2) AND retired GROUP BY identity
	) ORDER BY id FOR NO KEY UPDATE`, stackID, identities)
}

// matchBy is a way to find the CI of another tool's item, as a condition on $2.
type matchBy string

const (
	matchID       matchBy = `id = $2`
	matchIdentity matchBy = `NOT retired AND identity = $2`
	matchObjectID matchBy = `NOT retired AND lower(object_id) = lower($2) AND object_id = $2`
	matchName     matchBy = `NOT retired AND lower(name) = lower($2)`
)

// lockMatches gives at most two CIs, which is enough to tell that a match is ambiguous.
func lockMatches(ctx context.Context, tx pgx.Tx, classes []string, by matchBy, value string) ([]*CI, error) {
	return selectCIs(ctx, tx, `WHERE class = ANY($1) AND `+string(by)+` LIMIT 2 FOR NO KEY UPDATE`, classes, value)
}

// selectInStack gives at most two of a stack's live CIs that have the value in that column.
func selectInStack(ctx context.Context, db postgres.DB, stackID, column, value string) ([]*CI, error) {
	return selectCIs(ctx, db, `WHERE stack_id = $1 AND NOT retired AND `+column+` = $2 LIMIT 2`,
		stackID, postgres.Text(value))
}

// selectByResource gives the live CIs that the stacks of an account have for resources with these ids and types.
func selectByResource(ctx context.Context, db postgres.DB, accountID string, ids, types []string) ([]*CI, error) {
	return selectCIs(ctx, db, `
		WHERE NOT retired AND resource_id = ANY($1) AND resource_type = ANY($2)
		  AND (SELECT account_id FROM stacks WHERE stacks.id = stack_id) = $3`, ids, types, accountID)
}

// exists reports whether a query gives any row.
func exists(ctx context.Context, db postgres.DB, query string, args ...any) (bool, error) {
	var found bool
	err := db.QueryRow(ctx, `SELECT EXISTS (`+query+`)`, args...).Scan(&found)
	return found, fault.Wrap(err, "reading the CMDB")
}

func classesHaveCIs(ctx context.Context, db postgres.DB, classes []string) (bool, error) {
	return exists(ctx, db, `SELECT FROM cis WHERE class = ANY($1)`, classes)
}

func stackHasCIsAt(ctx context.Context, db postgres.DB, stackID string, addresses []string) (bool, error) {
	return exists(ctx, db, `SELECT FROM cis WHERE stack_id = $1 AND NOT retired AND address = ANY($2)`,
		stackID, addresses)
}

func hostsOthers(ctx context.Context, db postgres.DB, id string) (bool, error) {
	return exists(ctx, db, `SELECT FROM ci_relations WHERE child = $1 AND type = $2`, id, HostedOn)
}

func relationExists(ctx context.Context, db postgres.DB, r Relation) (bool, error) {
	return exists(ctx, db, `SELECT FROM ci_relations WHERE (parent, type, child) = ($1, $2, $3)`,
		r.Parent, r.Type, r.Child)
}

func selectRelations(ctx context.Context, db postgres.DB, from string, args ...any) ([]Relation, error) {
	relations, err := postgres.Select[Relation](ctx, db, `SELECT type, parent, child FROM `+from, args...)
	return relations, fault.Wrap(err, "reading relations")
}

func relationsOfParents(ctx context.Context, db postgres.DB, parents []string) ([]Relation, error) {
	return selectRelations(ctx, db, `ci_relations WHERE parent = ANY($1)`, parents)
}

func relationsAmong(ctx context.Context, db postgres.DB, ids []string) ([]Relation, error) {
	return selectRelations(ctx, db, `
		ci_relations WHERE parent = ANY($1::text[]) AND child = ANY($1::text[]) ORDER BY parent, child, type`,
		postgres.Planned(ids)...)
}

// stacklessAmong gives those of the ids that are of a CI with no stack.
func stacklessAmong(ctx context.Context, db postgres.DB, ids []string) ([]string, error) {
	stackless, err := postgres.Column[string](ctx, db,
		`SELECT id FROM cis WHERE id = ANY($1::text[]) AND stack_id IS NULL`, postgres.Planned(ids)...)
	return stackless, fault.Wrap(err, "finding CIs with no stack")
}

func undeclaredAttributes(ctx context.Context, db postgres.DB) ([]string, error) {
	names, err := postgres.Column[string](ctx, db, `SELECT name FROM ci_undeclared_attributes`)
	return names, fault.Wrap(err, "listing the undeclared attributes")
}
