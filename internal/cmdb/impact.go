package cmdb

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"cmpd/internal/postgres"
)

// Dependant is a live CI that would suffer from the loss of another.
type Dependant struct {
	ID       string `json:"id"`
	Class    string `json:"class"`
	Name     string `json:"name"`
	ObjectID string `json:"object_id"`
	Depth    int    `json:"depth" doc:"1 for what depends on it directly."`
	Through  string `json:"through" doc:"The id of the CI that it depends on."`
	Relation string `json:"relation"`
	Stack    string `json:"stack"`
	Owner    string `json:"owner"`
	Group    string `json:"group"`
}

// Impact is what depends on a CI, the nearest first.
type Impact struct {
	Items     []Dependant `json:"items" nullable:"false"`
	Truncated bool        `json:"truncated" doc:"Whether the limit left some out."`
}

// selectDependants follows Contains from the parent, and every other relation from the child.
// OFFSET 0 keeps each CI a look-up by its id, which spares the planner most of its work.
const selectDependants = `
	SELECT ci.id, ci.class, ci.name, ci.object_id, $2::int, r.through, r.type,
	       coalesce(ci.stack, ''), coalesce(ci.owner, ''), coalesce(ci.group_name, '')
	FROM unnest($1::text[]) AS frontier (id),
	LATERAL (
		SELECT parent AS id, child AS through, type FROM ci_relations WHERE child = frontier.id AND type <> $4
		UNION ALL SELECT child, parent, type FROM ci_relations WHERE parent = frontier.id AND type = $4 OFFSET 0
	) r,
	LATERAL (
		SELECT cis.id, class, cis.name, object_id, s.name AS stack, owner, group_name
		FROM cis LEFT JOIN stacks s ON s.id = stack_id WHERE cis.id = r.id AND NOT retired OFFSET 0
	) ci
	LIMIT $3`

// ImpactOf lists what depends on a CI, directly or through up to depth relations.
func ImpactOf(ctx context.Context, db postgres.DB, id string, depth, limit int) (Impact, error) {
	// One CI may be reached by several relations.
	const rowsPerCI = 20
	impact := Impact{Items: []Dependant{}}
	if _, err := Get(ctx, db, id); err != nil {
		return impact, err
	}
	seen, frontier := map[string]bool{id: true}, []string{id}
	for level := 1; level <= depth && len(frontier) > 0 && !impact.Truncated; level++ {
		found, err := postgres.Rows[Dependant](ctx, db, selectDependants, frontier, level, rowsPerCI*limit, Contains)
		if err != nil {
			return impact, err
		}
		frontier, impact.Truncated = nil, len(found) == rowsPerCI*limit
		for _, dependant := range found {
			switch {
			case seen[dependant.ID]:
			case len(impact.Items) == limit:
				impact.Truncated = true
			default:
				seen[dependant.ID], frontier, impact.Items = true, append(frontier, dependant.ID), append(impact.Items, dependant)
			}
		}
	}
	return impact, nil
}

// Event is one change in a CI's history.
type Event struct {
	Number      int64           `json:"number"`
	At          time.Time       `json:"at"`
	Action      string          `json:"action" enum:"created,updated,retired,deleted"`
	Actor       string          `json:"actor" doc:"The user who made the change, or the order's requester."`
	OrderID     string          `json:"order_id,omitempty"`
	OrderNumber int64           `json:"order_number,omitempty"`
	Changes     json.RawMessage `json:"changes" doc:"By column, each with from and to."`
}

// History lists the changes of a CI, newest first. It outlives the CI.
func History(ctx context.Context, db postgres.DB, id string, page postgres.Page) (list postgres.List[Event], err error) {
	var filter postgres.Filter
	filter.Add("ci_id = ?", postgres.Text(id))
	clauses, err := filter.Paged(page, "lpad(h.id::text, 20, '0')", true)
	if err != nil {
		return list, err
	}
	events, err := postgres.Rows[Event](ctx, db, `
		SELECT h.id, at, action, coalesce(o.requester, actor), coalesce(o.id, ''), coalesce(o.number, 0), changes
		FROM ci_history h LEFT JOIN orders o ON o.id = h.order_id`+clauses, filter.Args...)
	if err == nil && len(events) == 0 {
		_, err = Get(ctx, db, id)
	}
	return postgres.Cut(page, events, func(e Event) string { return fmt.Sprintf("%020d", e.Number) }), err
}
