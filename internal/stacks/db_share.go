package stacks

import (
	"context"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// isSharedWith gives the SQL that holds of the stack s if it shares its outputs with the caller.
func isSharedWith(filter *postgres.Filter, caller auth.Caller) string {
	sql := "s.ended_at IS NULL AND s.share_outputs_with && " + filter.Arg(caller.Groups) + "::text[]"
	if caller.Kind == auth.Webhook {
		sql += " AND s.item = ANY(" + filter.Arg(caller.Items) + "::text[])"
	}
	return "(" + sql + ")"
}

// sourcesOf keeps the stacks s whose outputs the caller may take.
func sourcesOf(caller auth.Caller) *postgres.Filter {
	filter := &postgres.Filter{}
	filter.Add("(" + caller.Sees(filter, "s") + " OR " + isSharedWith(filter, caller) + ")")
	return filter
}

func selectSharing(
	ctx context.Context, db postgres.DB, caller auth.Caller, search string, page postgres.Page,
) ([]*Stack, error) {
	filter := &postgres.Filter{}
	filter.Add(isSharedWith(filter, caller))
	filter.AddIf("strpos(lower(name), lower(?)) > 0", search)
	clauses, err := filter.Paged(page, "id", true)
	if err != nil {
		return nil, err
	}
	return selectStacks(ctx, db, clauses, filter.Args...)
}

func upsertReader(ctx context.Context, db postgres.DB, stackID, reader string) error {
	_, err := db.Exec(ctx, `
		INSERT INTO output_readers (stack_id, reader, read_at) VALUES ($1, $2, now())
		ON CONFLICT (stack_id, reader) DO UPDATE SET read_at = now()`, stackID, reader)
	return err
}

// selectTakenBy gives up to 1,000, with the stacks first.
func selectTakenBy(ctx context.Context, db postgres.DB, stackID string) ([]Taker, error) {
	return postgres.Select[Taker](ctx, db, `
		SELECT s.name AS stack, s.owner, s.group_name, '' AS reader, NULL::timestamptz AS read_at,
			array_agg(DISTINCT d.output ORDER BY d.output) AS outputs
		FROM dependencies d JOIN stacks s ON s.id = d.stack_id WHERE d.source_id = $1 GROUP BY s.id
		UNION ALL SELECT '', '', '', reader, read_at, NULL FROM output_readers WHERE stack_id = $1
		ORDER BY reader, stack LIMIT 1000`, stackID)
}
