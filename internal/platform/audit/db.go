package audit

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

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

// An entry is never changed, so its order and its stack are read from its target. A target may hold users' text too,
// so this is done only for the actions whose target starts with cmpd's own words.
const (
	orderInTarget = `CASE WHEN split_part(action, ' ', 1) IN (
				'order', 'cancel', 'approve', 'reject', 'dismiss', 'read', 'give', 'proceed')
			OR action = 'denied' AND starts_with(target, 'stack ')
		THEN left(split_part(target, 'order ', 2), 32)
		WHEN action IN ('settle as absent', 'move to another item') THEN right(target, 32) END`
	stackInTarget = `CASE WHEN split_part(action, ' ', 1) IN ('change', 'reveal', 'read', 'export')
		THEN left(split_part(target, ' ', 3), 32) END`

	isDenial  = `action IN ('denied', 'refuse webhook')`
	isFailure = `action IN ('sign-in failed', 'fail webhook')`
	isOrder   = `split_part(action, ' ', 1) = 'order'`
	// orderOutcome is that of the order o.
	orderOutcome = `CASE WHEN o.preview AND o.status = 'succeeded' THEN 'previewed' ELSE o.status END`
	outcome      = `CASE WHEN ` + isDenial + ` THEN 'denied' WHEN ` + isFailure + ` THEN 'failed'
		WHEN ` + isOrder + ` THEN coalesce(` + orderOutcome + `, 'done') ELSE 'done' END`

	// OFFSET 0 keeps each a look-up by its id, so that a page costs the same however long the log is.
	selectEntries = `
		SELECT audit.id::text, at, actor, source, action, target, ` + outcome + ` AS outcome,
			coalesce(o.id, '') AS order_id, coalesce(o.number, 0) AS order_number,
			coalesce(s.name, '') AS stack, coalesce(s.id, '') AS stack_id
		FROM audit
		LEFT JOIN LATERAL (
			SELECT id, number, status, preview, stack_id FROM orders WHERE id = ` + orderInTarget + ` OFFSET 0
		) o ON true
		LEFT JOIN LATERAL (
			SELECT id, name FROM stacks WHERE id = coalesce(o.stack_id, ` + stackInTarget + `) OFFSET 0
		) s ON true`
)

// List gives entries, newest first.
func List(
	ctx context.Context, db postgres.DB, caller auth.Caller, query Query, page postgres.Page, plurals Plurals,
) (list postgres.List[Entry], err error) {
	if err := caller.Require(auth.ReadAudit); err != nil {
		return list, err
	}
	filter, err := matching(query)
	if err != nil {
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
	entries, err := postgres.Select[Entry](ctx, db, selectEntries+clauses, postgres.Planned(filter.Args...)...)
	for i := range entries {
		entries[i].Link = entries[i].link(plurals)
	}
	return postgres.Cut(page, entries, func(e Entry) string { return e.ID }), fault.Wrap(err, "reading the audit log")
}

func matching(query Query) (*postgres.Filter, error) {
	filter := &postgres.Filter{}
	filter.AddIf("lower(actor) = lower(?)", strings.TrimSpace(query.Actor))
	filter.AddIf("strpos(lower(target), lower(?)) > 0", query.Target)
	startsWithWords(filter, "action", query.actionWords())
	startsWithWords(filter, "source", strings.ToLower(strings.TrimSpace(query.Source)))
	since, until, err := query.period()
	if err != nil {
		return nil, err
	}
	if !since.IsZero() {
		filter.Add("at >= ?", since)
	}
	if !until.IsZero() {
		filter.Add("at < ?", until)
	}
	if err := keepOrder(filter, query.Order); err != nil {
		return nil, err
	}
	return filter, keepOutcome(filter, query.Outcome)
}

func keepOrder(filter *postgres.Filter, idOrNumber string) error {
	var order string
	idOrNumber = strings.ToLower(strings.TrimSpace(idOrNumber))
	// The portal's table has "Order 7".
	number, err := strconv.ParseInt(strings.TrimLeft(strings.TrimPrefix(idOrNumber, "order"), " #"), 10, 64)
	switch {
	case idOrNumber == "":
		return nil
	case postgres.IsID(idOrNumber):
		order = "orders WHERE id = " + filter.Arg(idOrNumber)
	case err == nil:
		order = "orders WHERE number = " + filter.Arg(number)
	default:
		return fault.At("order", "this must be an order's number or id")
	}
	// The last condition decides. The others spare most entries the look-up of their order.
	id := "(SELECT id FROM " + order + ")"
	filter.Add("at >= (SELECT created_at FROM " + order + ") AND strpos(target, " + id + ") > 0 AND o.id = " + id)
	return nil
}

func keepOutcome(filter *postgres.Filter, asked string) error {
	asked = strings.Join(strings.Fields(strings.ToLower(asked)), "_")
	// This is the inverse of outcome, in a form that needs no look-up of each entry's order.
	const ofOrder = isOrder + ` AND ` + orderInTarget + ` IN (SELECT id FROM orders o WHERE ` + orderOutcome + ` = ?)`
	switch {
	case asked == "":
	case asked == "denied":
		filter.Add(isDenial)
	case asked == "done":
		filter.Add("NOT (" + isDenial + " OR " + isFailure + " OR " + isOrder + ")")
	case asked == "failed":
		filter.Add("("+isFailure+" OR "+ofOrder+")", asked)
	case slices.Contains(Outcomes, asked):
		filter.Add(ofOrder, asked)
	default:
		return fault.At("outcome", "this must be one of: %s", strings.Join(Outcomes, ", "))
	}
	return nil
}

// startsWithWords lets the index on the column's first word do most of the work. That word has no capitals.
func startsWithWords(filter *postgres.Filter, column, words string) {
	first, rest, _ := strings.Cut(words, " ")
	filter.AddIf("split_part("+column+", ' ', 1) = ?", first)
	if rest != "" {
		filter.AddIf("starts_with(lower("+column+") || ' ', ?)", words+" ")
	}
}
