package cmdb

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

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
const selectDependants = `
	SELECT DISTINCT ON (id) * FROM (
		SELECT ci.id, ci.class, ci.name, ci.object_id, $3::int, r.through, r.type,
		       coalesce(s.name, ''), coalesce(s.owner, ''), coalesce(s.group_name, '')
		FROM (
			SELECT parent AS id, child AS through, type FROM ci_relations WHERE child = ANY($1) AND type <> $5
			UNION ALL SELECT child, parent, type FROM ci_relations WHERE parent = ANY($1) AND type = $5
		) r
		JOIN cis ci ON ci.id = r.id AND NOT ci.retired
		LEFT JOIN stacks s ON s.id = ci.stack_id
		WHERE r.id <> ALL($2) LIMIT $4
	) found ORDER BY id, through`

// ImpactOf lists what depends on a CI, directly or through up to depth relations.
func ImpactOf(ctx context.Context, db postgres.DB, id string, depth, limit int) (Impact, error) {
	impact := Impact{Items: []Dependant{}}
	if _, err := Get(ctx, db, id); err != nil {
		return impact, err
	}
	seen, frontier := []string{id}, []string{id}
	for level := 1; level <= depth && len(frontier) > 0; {
		room := limit - len(impact.Items)
		found, err := postgres.Rows[Dependant](ctx, db, selectDependants, pgx.QueryExecModeDescribeExec, frontier, seen, level, room+1, Contains)
		if err != nil || len(found) > room {
			impact.Items, impact.Truncated = append(impact.Items, found[:min(room, len(found))]...), true
			return impact, err
		}
		impact.Items = append(impact.Items, found...)
		for _, dependant := range found {
			seen = append(seen, dependant.ID)
		}
		// One CI may be reached by several relations, which use up the query's limit, so a level ends when it yields nothing more.
		if len(found) == 0 {
			frontier = nil
			for _, dependant := range impact.Items {
				if dependant.Depth == level {
					frontier = append(frontier, dependant.ID)
				}
			}
			level++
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
