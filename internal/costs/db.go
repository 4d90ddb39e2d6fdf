package costs

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// todaysVersions changes with each price list and class, and is empty while there is no price list.
const todaysVersions = `coalesce((
	SELECT md5(string_agg(kind || ' ' || name || ' ' || version, ',' ORDER BY kind, name)) FROM definitions
	WHERE kind IN ('PriceList', 'CIClass') HAVING bool_or(kind = 'PriceList')), '')`

func selectVersions(ctx context.Context, db postgres.DB) (versions string, err error) {
	err = db.QueryRow(ctx, `SELECT `+todaysVersions).Scan(&versions)
	return versions, fault.Wrap(err, "reading the versions of the price lists")
}

func selectIsStale(ctx context.Context, db postgres.DB) (isStale bool, err error) {
	err = db.QueryRow(ctx, `
		SELECT versions <> `+todaysVersions+` OR EXISTS (SELECT FROM cost_changes) FROM cost_basis`).Scan(&isStale)
	return isStale, fault.Wrap(err, "looking for costs that have changed")
}

// lockBasis makes the transaction the only one that writes sums, and gives the versions that they are of.
func lockBasis(ctx context.Context, tx pgx.Tx) (versions string, err error) {
	err = tx.QueryRow(ctx, `SELECT versions FROM cost_basis FOR UPDATE`).Scan(&versions)
	return versions, fault.Wrap(err, "locking the sums")
}

// changeBasis notes every share as changed.
func changeBasis(ctx context.Context, tx pgx.Tx, versions string) error {
	_, err := tx.Exec(ctx, `
		WITH changed AS (UPDATE cost_basis SET versions = $1)
		INSERT INTO cost_changes
		SELECT id FROM stacks WHERE ended_at IS NULL
		UNION SELECT share FROM cost_sums
		UNION SELECT ending FROM generate_series(0, 255) n, lpad(to_hex(n), 2, '0') ending
		WHERE (SELECT true FROM cis WHERE unowned AND right(id, 2) = ending ORDER BY right(id, 2) LIMIT 1)`, versions)
	return fault.Wrap(err, "noting that the prices have changed")
}

// takeChanges gives a batch of the shares that have changed, and forgets that they have.
func takeChanges(ctx context.Context, tx pgx.Tx) ([]string, error) {
	shares, err := postgres.Column[string](ctx, tx, `
		WITH taken AS (
			DELETE FROM cost_changes WHERE share = ANY(ARRAY(
				(SELECT DISTINCT share FROM cost_changes WHERE length(share) > 2 ORDER BY share LIMIT $1)
				UNION ALL (SELECT DISTINCT share FROM cost_changes WHERE length(share) = 2 ORDER BY share LIMIT $2)))
			RETURNING share)
		SELECT DISTINCT share FROM taken`, stacksInBatch, unownedInBatch)
	return shares, fault.Wrap(err, "reading what has changed")
}

const (
	dimensions = `is_unowned, owner, group_name, item, account, labels, currency`
	measures   = `monthly, if_started, stopped, unpriced`
	negated    = `-monthly AS monthly, -if_started AS if_started, -stopped AS stopped, -unpriced AS unpriced`
	// addToHistory follows a WITH that has the table differences.
	addToHistory = `
		INSERT INTO cost_history AS h (day, ` + dimensions + `, ` + measures + `)
		SELECT (now() AT TIME ZONE 'UTC')::date, ` + dimensions + `,
			sum(monthly), sum(if_started), sum(stopped), sum(unpriced)
		FROM differences GROUP BY ` + dimensions + `
		HAVING (sum(monthly), sum(if_started), sum(stopped), sum(unpriced)) <> (0, 0, 0, 0)
		ON CONFLICT (currency, day, is_unowned, owner, group_name, item, account, md5(labels::text)) DO UPDATE SET
			monthly = h.monthly + excluded.monthly, if_started = h.if_started + excluded.if_started,
			stopped = h.stopped + excluded.stopped, unpriced = h.unpriced + excluded.unpriced`
)

// replaceSums stores the sums of some shares, and adds their difference from the old ones to today's history.
func replaceSums(ctx context.Context, tx pgx.Tx, shares []string, sums []shareSum, currency string) error {
	_, err := tx.Exec(ctx, `
		WITH fresh AS (
			SELECT share COLLATE "C" AS share, s.id IS NULL AS is_unowned, coalesce(owner, '') AS owner,
				coalesce(group_name, '') AS group_name, coalesce(item, '') AS item,
				coalesce(s.account, given.account) AS account, coalesce(labels, '{}') AS labels, $3::text AS currency,
				`+measures+`
			FROM jsonb_to_recordset($2::text::jsonb) AS given (
				share text, account text, monthly numeric, if_started numeric, stopped integer, unpriced integer)
			LEFT JOIN stacks s ON s.id = share WHERE s.ended_at IS NULL
		), differences AS (
			SELECT `+dimensions+`, `+measures+` FROM fresh
			UNION ALL SELECT `+dimensions+`, `+negated+` FROM cost_sums WHERE share = ANY($1)
		), removed AS (
			DELETE FROM cost_sums WHERE share = ANY($1) AND (share, account) NOT IN (SELECT share, account FROM fresh)
		), stored AS (
			INSERT INTO cost_sums (share, `+dimensions+`, `+measures+`) SELECT * FROM fresh
			ON CONFLICT (share, account) DO UPDATE SET
				owner = excluded.owner, group_name = excluded.group_name, item = excluded.item,
				labels = excluded.labels, currency = excluded.currency, monthly = excluded.monthly,
				if_started = excluded.if_started, stopped = excluded.stopped, unpriced = excluded.unpriced
		)`+addToHistory, shares, jsonval.Text(sums), currency)
	return fault.Wrap(err, "storing the sums")
}

// dropSums is for when there is no price list. The history keeps what they were.
func dropSums(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `
		WITH forgotten AS (DELETE FROM cost_changes),
		differences AS (DELETE FROM cost_sums RETURNING `+dimensions+`, `+negated+`)`+addToHistory)
	return fault.Wrap(err, "dropping the sums")
}

type stackSum struct {
	Share string
	// IsStale says that the stack, or the prices, have changed since.
	IsStale bool
	Sum
}

// selectStackSums leaves out the stacks that have ended.
func selectStackSums(ctx context.Context, db postgres.DB, ids []string, versions string) ([]stackSum, error) {
	sums, err := postgres.Select[stackSum](ctx, db, `
		SELECT s.id AS share, coalesce(monthly, 0) AS monthly, coalesce(if_started, 0) AS if_started,
			coalesce(stopped, 0) AS stopped, coalesce(unpriced, 0) AS unpriced,
			(SELECT versions <> $2 FROM cost_basis) OR EXISTS (SELECT FROM cost_changes WHERE share = s.id) AS is_stale
		FROM stacks s LEFT JOIN cost_sums ON share = s.id WHERE s.id = ANY($1::text[]) AND ended_at IS NULL`,
		postgres.Planned(ids, versions)...)
	return sums, fault.Wrap(err, "reading what stacks cost")
}

// groupRow is today's sum of a group or, if it has a day, by how much that changed then.
type groupRow struct {
	Day *time.Time
	Row
}

// selectGroups gives, from one moment, today's sums and their changes after a day, as far as the caller may see them.
func selectGroups(
	ctx context.Context, db postgres.DB, caller auth.Caller, by grouping, currency string, after time.Time,
) ([]groupRow, error) {
	filter := &postgres.Filter{}
	filter.Add("currency = ?", currency)
	filter.Add(caller.Sees(filter, "s"))
	if !caller.SeesEveryStack() {
		filter.Add("NOT is_unowned")
	}
	key := by.column
	if by.label != "" {
		key = `coalesce(labels ->> ` + filter.Arg(by.label) + `::text, '')`
	}
	if by.column != "account" {
		key = `CASE WHEN is_unowned THEN '` + UnownedKey + `' ELSE ` + key + ` END`
	}
	sums := key + ` AS key, currency, sum(monthly) AS monthly, sum(if_started) AS if_started, sum(stopped) AS stopped,
		sum(unpriced) AS unpriced, coalesce(sum(monthly) FILTER (WHERE is_unowned), 0) AS unowned`
	later := filter.Arg(after)
	rows, err := postgres.Select[groupRow](ctx, db, `
		SELECT NULL::date AS day, `+sums+` FROM cost_sums s `+filter.Where()+` GROUP BY 2, 3
		UNION ALL SELECT day, `+sums+` FROM cost_history s `+filter.Where()+` AND day > `+later+`::date
		GROUP BY 1, 2, 3`, postgres.Planned(filter.Args...)...)
	return rows, fault.Wrap(err, "adding up the costs")
}

// selectDays gives the first day on which anything was priced in a currency, and today.
func selectDays(ctx context.Context, db postgres.DB, currency string) (first, today time.Time, err error) {
	err = db.QueryRow(ctx, `
		SELECT least((SELECT min(day) FROM cost_history WHERE currency = $1), today), today
		FROM (SELECT (now() AT TIME ZONE 'UTC')::date AS today) t`, currency).Scan(&first, &today)
	return first, today, fault.Wrap(err, "reading the days of the history")
}
