package audit

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Record writes one entry. Give it the transaction of the change, so that both are kept or neither.
func Record(ctx context.Context, db postgres.DB, caller auth.Caller, action, target string) error {
	// The name in a refused sign-in is any text, and an index takes only so much.
	actor, source := jsonval.Shorten(caller.Name, 1000), jsonval.Shorten(caller.Source, 1000)
	_, err := db.Exec(ctx, `INSERT INTO audit (actor, source, action, target) VALUES ($1, $2, $3, $4)`,
		postgres.Text(actor), postgres.Text(source), postgres.Text(action), postgres.Text(target))
	return fault.Wrap(err, "writing the audit log")
}

// List gives entries, newest first.
func List(
	ctx context.Context, db postgres.DB, caller auth.Caller, query Query, page postgres.Page,
) (list postgres.List[Entry], err error) {
	if err := caller.Require(auth.ReadAudit); err != nil {
		return list, err
	}
	var filter postgres.Filter
	filter.AddIf("actor = ?", query.Actor)
	filter.AddIf("strpos(lower(target), lower(?)) > 0", query.Target)
	startsWithWords(&filter, "action", query.Action)
	startsWithWords(&filter, "source", query.Source)
	if err := addTimeBound(&filter, "at >= ?", "since", query.Since); err != nil {
		return list, err
	}
	if err := addTimeBound(&filter, "at < ?", "until", query.Until); err != nil {
		return list, err
	}
	after, err := page.After()
	if err != nil {
		return list, err
	}
	if _, err := strconv.ParseInt(cmp.Or(after, "0"), 10, 64); err != nil {
		return list, postgres.ErrCursor
	}
	clauses, err := filter.Paged(page, "audit.id", true)
	if err != nil {
		return list, err
	}
	// A plan that was cached for a common value would read the whole log for a rare one.
	args := append([]any{pgx.QueryExecModeCacheDescribe}, filter.Args...)
	entries, err := postgres.Select[Entry](ctx, db,
		`SELECT id::text, at, actor, source, action, target FROM audit`+clauses, args...)
	return postgres.Cut(page, entries, func(e Entry) string { return e.ID }), fault.Wrap(err, "reading the audit log")
}

// startsWithWords lets the index on the column's first word do most of the work.
func startsWithWords(filter *postgres.Filter, column, words string) {
	first, rest, _ := strings.Cut(words, " ")
	filter.AddIf("split_part("+column+", ' ', 1) = ?", first)
	if rest != "" {
		filter.AddIf("starts_with("+column+" || ' ', ?)", words+" ")
	}
}

func addTimeBound(filter *postgres.Filter, condition, location, text string) error {
	if text == "" {
		return nil
	}
	at, ok := parseTime(text)
	if !ok {
		return fault.At(location,
			"this must be a time such as 2026-03-01T08:00:00Z, a date, or a time ago, such as 24h or 7d")
	}
	filter.Add(condition, at)
	return nil
}
