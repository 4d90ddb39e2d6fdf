package cmdb

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// selectOfResources gives the ids of the CIs, live or retired, that stand for resources with these types and ids, and
// are hosted on the CI with that identity, however far below it.
func selectOfResources(ctx context.Context, db postgres.DB, types, ids []string, host string) ([]string, error) {
	found, err := postgres.Column[string](ctx, db, `
		SELECT ci.id FROM unnest($2::text[]) AS listed (id),
		LATERAL (SELECT id FROM cis WHERE resource_id = listed.id AND resource_type = ANY($1) OFFSET 0) ci
		WHERE EXISTS (
			WITH RECURSIVE hosts (id) AS (
				SELECT ci.id UNION SELECT up.child FROM hosts,
				LATERAL (SELECT child FROM ci_relations WHERE parent = hosts.id AND type = $4 OFFSET 0) up
			) SELECT FROM hosts WHERE id = (SELECT id FROM cis WHERE identity = $3 AND NOT retired))`,
		postgres.Planned(types, ids, host, HostedOn)...)
	return found, fault.Wrap(err, "finding the CIs of resources")
}

// lockSightedCIs reads, for each identity, its live CI and its newest retired one; the CIs with these ids; and those
// with these object_ids that people have entered with no host. Each is a look-up, since the planner's statistics know
// nothing yet of what a first scan is adding.
func lockSightedCIs(ctx context.Context, tx pgx.Tx, identities, ids, objectIDs []string) ([]*CI, error) {
	return selectCIs(ctx, tx, `WHERE id = ANY(ARRAY(
		SELECT unnest($2::text[])
		UNION SELECT ci.id FROM unnest($1::text[]) AS wanted (identity), LATERAL (
			SELECT id FROM cis WHERE identity = wanted.identity AND NOT retired
			UNION ALL SELECT max(id || '') FROM cis WHERE identity = wanted.identity AND retired) ci
		UNION SELECT ci.id FROM unnest($3::text[]) AS wanted (object_id), LATERAL (
			SELECT * FROM cis WHERE lower(object_id) = lower(wanted.object_id) OFFSET 0) ci
		WHERE ci.identity IS NULL AND ci.stack_id IS NULL AND ci.resource_type = '' AND NOT ci.retired
	)) ORDER BY id FOR NO KEY UPDATE`, postgres.Planned(identities, ids, objectIDs)...)
}

// selectPasts gives the past of those of some CIs that are retired, or whose stack has ended.
func selectPasts(ctx context.Context, db postgres.DB, ids []string) (map[string]past, error) {
	rows, err := postgres.Select[past](ctx, db, `
		SELECT cis.id, coalesce(h.at, s.ended_at, cis.updated_at) AS at,
			coalesce(o.operation = 'DeleteStack', false) OR EXISTS (
				SELECT FROM journal j
				WHERE j.order_id = o.id AND j.address = cis.address AND j.action IN ('delete', 'replace')
			) AS destroyed
		FROM cis LEFT JOIN stacks s ON s.id = cis.stack_id
		LEFT JOIN LATERAL (
			SELECT at, order_id FROM ci_history WHERE cis.retired AND ci_id = cis.id AND action = $2
			ORDER BY id DESC LIMIT 1
		) h ON true LEFT JOIN orders o ON o.id = h.order_id
		WHERE cis.id = ANY($1::text[]) AND (cis.retired OR s.ended_at IS NOT NULL)`,
		postgres.Planned(ids, WasRetired)...)
	pasts := make(map[string]past, len(rows))
	for _, row := range rows {
		pasts[row.ID] = row
	}
	return pasts, fault.Wrap(err, "reading how CIs have ended")
}

func storeSightings(ctx context.Context, tx pgx.Tx, l Listing, ids []string) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO ci_sightings AS s (ci_id, account_id, location, type, seen_at)
		SELECT DISTINCT id, $2::text, $3::text, $4::text, $5::timestamptz FROM unnest($1::text[]) id
		ON CONFLICT (ci_id) DO UPDATE SET account_id = excluded.account_id, location = excluded.location,
			type = excluded.type, seen_at = greatest(s.seen_at, excluded.seen_at), gone = false`,
		ids, l.Place.AccountID, l.location(), l.Type, l.Began)
	return fault.Wrap(err, "noting what was seen")
}

func storeGone(ctx context.Context, tx pgx.Tx, l Listing, ids []string) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO ci_sightings (ci_id, account_id, location, type, gone)
		SELECT id, $2, $3, $4, true FROM unnest($1::text[]) id ON CONFLICT (ci_id) DO UPDATE SET gone = true`,
		ids, l.Place.AccountID, l.location(), l.Type)
	return fault.Wrap(err, "noting what is gone")
}

// lockMissing reads the live CIs that a listing should have had, and hasn't: those that it had before, and those of
// its types on its datacenters. It leaves out what the CMDB has heard of since the listing began, and the CIs of stacks
// that aren't quiet.
func lockMissing(ctx context.Context, tx pgx.Tx, l Listing, host string, quietSince time.Time) ([]*CI, error) {
	return selectCIs(ctx, tx, `WHERE id = ANY(ARRAY(
		WITH host AS (SELECT id FROM cis WHERE identity = $4 AND NOT retired),
		datacenters AS (
			SELECT id FROM host
			UNION ALL SELECT parent FROM ci_relations WHERE $9 AND child = (SELECT id FROM host) AND type = $5
		), unseen AS (
			SELECT parent AS id FROM datacenters d,
				LATERAL (SELECT parent FROM ci_relations WHERE child = d.id AND type = $5 OFFSET 0) hosted
			EXCEPT SELECT ci_id FROM ci_sightings WHERE account_id = $1
		)
		SELECT ci_id FROM ci_sightings
		WHERE account_id = $1 AND location = $2 AND type = $3 AND (seen_at IS NULL OR seen_at < $7)
		UNION ALL SELECT ci.id FROM unseen, LATERAL (
			SELECT id FROM cis WHERE id = unseen.id AND resource_type = ANY($6) AND resource_id <> '' OFFSET 0) ci
	)) AND NOT retired AND CASE
		WHEN stack_id IS NULL THEN unowned OR updated_at < $7
		ELSE `+IsQuietSQL("cis.stack_id", "$8")+` END
	ORDER BY id FOR NO KEY UPDATE`, postgres.Planned(l.Place.AccountID, l.location(), l.Type, host, HostedOn,
		l.Types(), l.Began, quietSince, l.Global)...)
}

// IsQuietSQL holds if no order can have changed a stack's resources since a time. It takes the SQL of both.
func IsQuietSQL(stackID, since string) string {
	return `NOT EXISTS (
		SELECT FROM orders WHERE orders.stack_id = ` + stackID + ` AND NOT read_only
		AND (status = 'running' OR had_effect AND (finished_at IS NULL OR finished_at > ` + since + `)))`
}

// GoneAddresses gives the addresses of a stack's resources that a complete listing has lacked.
func GoneAddresses(ctx context.Context, db postgres.DB, stackID string) ([]string, error) {
	addresses, err := postgres.Column[string](ctx, db, `
		SELECT DISTINCT address FROM cis JOIN ci_sightings ON ci_id = id
		WHERE stack_id = $1 AND NOT retired AND gone ORDER BY address`, stackID)
	return addresses, fault.Wrap(err, "listing what is gone")
}

// MarkGone marks as drifted the CIs of a stack that a complete listing has lacked. With alone, it unmarks all others.
func MarkGone(ctx context.Context, db postgres.DB, stackID string, alone bool) error {
	_, err := db.Exec(ctx, `
		UPDATE cis SET drifted = NOT drifted WHERE stack_id = $1 AND ($2 OR NOT drifted)
		AND drifted <> (NOT retired AND EXISTS (SELECT FROM ci_sightings WHERE ci_id = cis.id AND gone))`,
		stackID, alone)
	return fault.Wrap(err, "marking the CIs that are gone")
}

// wantedResource is a resource of a stack, where its entry has it.
type wantedResource struct {
	AccountID string `json:"account_id"`
	Location  string `json:"location"`
	Type      string `json:"type"`
	ID        string `json:"id"`
}

// lockUnowned gives, for each resource, the unowned CI that scans have for it, or nil.
func lockUnowned(ctx context.Context, tx pgx.Tx, wanted []wantedResource) ([]*CI, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	ids, err := postgres.Column[string](ctx, tx, `
		SELECT coalesce((
			SELECT min(ci_id) FROM (SELECT * FROM cis WHERE resource_id = w.id OFFSET 0) ci
			JOIN ci_sightings s ON ci_id = ci.id
			WHERE unowned AND resource_type = w.type AND s.account_id = w.account_id
			  AND s.location IN (w.location, $2)), '')
		FROM ROWS FROM (jsonb_to_recordset($1) AS (account_id text, location text, type text, id text))
			WITH ORDINALITY AS w (account_id, location, type, id, position)
		ORDER BY position`, jsonval.Text(wanted), Global)
	if err != nil || slices.Max(ids) == "" {
		return nil, fault.Wrap(err, "looking for unowned CIs")
	}
	cis, err := selectCIs(ctx, tx, `WHERE id = ANY($1::text[]) AND unowned ORDER BY id FOR NO KEY UPDATE`, ids)
	byID := map[string]*CI{}
	for _, ci := range cis {
		byID[ci.ID] = ci
	}
	found := make([]*CI, len(ids))
	for i, id := range ids {
		found[i] = byID[id]
	}
	return found, err
}

// Lost is a resource that an order may have made, and that its stack's state lacks.
type Lost struct {
	StackID, OrderID, Address string
	// ID is empty unless the engine has told it.
	ID string
}

// Suggest gives the ids of up to five unowned resources that may be a lost one. Unless its id is known, those are of
// the type in its address, in its stack's place, and were first found after its order began. If some of them have the
// stack's name in their name or tags, it gives only those.
func Suggest(ctx context.Context, db postgres.DB, lost Lost) ([]string, error) {
	ids, err := postgres.Column[string](ctx, db, `
		SELECT resource_id FROM (
			SELECT ci.resource_id, ci.created_at, rank() OVER (ORDER BY
				strpos(concat(ci.name, ' ', ci.attributes -> 'tags'), s.name) = 0) AS rank
			FROM stacks s JOIN ci_sightings seen USING (account_id) JOIN cis ci ON ci.id = seen.ci_id
			WHERE s.id = $1 AND ci.unowned AND strpos('.' || $3, '.' || ci.resource_type || '.') > 0 AND (
				ci.resource_id = $4 OR $4 = '' AND seen.location IN (s.location, $5)
				AND ci.created_at > (SELECT started_at FROM orders WHERE id = $2)
				AND ci.resource_id NOT IN (SELECT resource_id FROM unsettled WHERE NOT settled))
		) candidates WHERE rank = 1 ORDER BY created_at DESC, resource_id LIMIT 5`,
		lost.StackID, lost.OrderID, lost.Address, lost.ID, Global)
	return ids, fault.Wrap(err, "looking for a lost resource")
}

func replaceOffers(ctx context.Context, db postgres.DB, account, accountID string, classes []string) error {
	_, err := db.Exec(ctx, `
		WITH withdrawn AS (DELETE FROM ci_offers WHERE account = $1 AND class <> ALL($3::text[]))
		INSERT INTO ci_offers SELECT DISTINCT $1, $2::text, class FROM unnest($3::text[]) class
		ON CONFLICT (account, class) DO UPDATE SET account_id = excluded.account_id`, account, accountID, classes)
	return fault.Wrap(err, "storing what an account offers")
}
