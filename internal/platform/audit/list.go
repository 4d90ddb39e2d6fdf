package audit

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"cmpd/internal/format/csvcell"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// Entry is one thing that was done or refused.
type Entry struct {
	ID     string    `json:"id"`
	At     time.Time `json:"at"`
	Actor  string    `json:"actor"`
	Source string    `json:"source" doc:"The client's address; empty for what cmpd does unasked."`
	Action string    `json:"action"`
	Target string    `json:"target"`
}

// Columns head a CSV file of entries.
var Columns = []string{"id", "at", "actor", "source", "action", "target"}

// Row gives the entry's cells under Columns.
func (e Entry) Row() []string {
	return []string{e.ID, e.At.UTC().Format(time.RFC3339Nano), csvcell.Of(e.Actor), csvcell.Of(e.Source), csvcell.Of(e.Action), csvcell.Of(e.Target)}
}

// Query narrows a list of entries. Empty fields don't.
type Query struct {
	Actor  string `query:"actor"`
	Action string `query:"action" doc:"An action, or its first words."`
	Target string `query:"target" doc:"Text that the target holds, in any case."`
	Source string `query:"source" doc:"A client's address."`
	Since  string `query:"since" doc:"From this time on: RFC 3339, a date in UTC, or a time ago, such as 24h or 7d."`
	Until  string `query:"until" doc:"Before this time."`
}

// List gives entries, newest first.
func List(ctx context.Context, db postgres.DB, caller auth.Caller, query Query, page postgres.Page) (list postgres.List[Entry], err error) {
	if err := caller.Require(auth.ReadAudit); err != nil {
		return list, err
	}
	var filter postgres.Filter
	filter.AddIf("actor = ?", query.Actor)
	filter.AddIf("strpos(lower(target), lower(?)) > 0", query.Target)
	startsWithWords(&filter, "action", query.Action)
	startsWithWords(&filter, "source", query.Source)
	if err := cmp.Or(bound(&filter, "at >= ?", "since", query.Since), bound(&filter, "at < ?", "until", query.Until)); err != nil {
		return list, err
	}
	after, _ := page.After() // Paged reports the error
	if _, err := strconv.ParseInt(cmp.Or(after, "0"), 10, 64); err != nil {
		return list, postgres.ErrCursor
	}
	clauses, err := filter.Paged(page, "audit.id", true)
	if err != nil {
		return list, err
	}
	// A plan that was cached for a common value would read the whole log for a rare one.
	args := append([]any{pgx.QueryExecModeCacheDescribe}, filter.Args...)
	entries, err := postgres.Rows[Entry](ctx, db, `SELECT id::text, at, actor, source, action, target FROM audit`+clauses, args...)
	return postgres.Cut(page, entries, func(e Entry) string { return e.ID }), err
}

// startsWithWords lets the index on the column's first word do most of the work.
func startsWithWords(filter *postgres.Filter, column, words string) {
	first, rest, _ := strings.Cut(words, " ")
	if filter.AddIf("split_part("+column+", ' ', 1) = ?", first); rest != "" {
		filter.AddIf("starts_with("+column+" || ' ', ?)", words+" ")
	}
}

func bound(filter *postgres.Filter, condition, location, text string) error {
	if text == "" {
		return nil
	}
	at, ok := parseTime(text)
	if !ok {
		return fault.At(location, "this must be a time such as 2026-03-01T08:00:00Z, a date, or a time ago, such as 24h or 7d")
	}
	filter.Add(condition, at)
	return nil
}

func parseTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Now().AddDate(0, 0, -int(days)), err == nil
	}
	ago, err := time.ParseDuration(text)
	return time.Now().Add(-ago), err == nil && ago >= 0
}
