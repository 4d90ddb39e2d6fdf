package cmdb

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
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
// OFFSET 0 keeps each CI a look-up by its id, which spares the planner most of its work. With $5, CIs of other stacks are left out.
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
		FROM cis LEFT JOIN stacks s ON s.id = stack_id
		WHERE cis.id = r.id AND NOT retired AND ($5::text[] IS NULL OR stack_id IS NULL OR stack_id = ANY($5)) OFFSET 0
	) ci
	LIMIT $3`

// selectSeenDependants leaves the planner free to start from the caller's CIs, $5 and $6, which may be far fewer than a CI's relations.
const selectSeenDependants = `
	SELECT cis.id, class, cis.name, object_id, $2::int, r.through, r.type,
	       coalesce(s.name, ''), coalesce(owner, ''), coalesce(group_name, '')
	FROM (
		SELECT parent AS id, child AS through, type FROM ci_relations WHERE child = ANY($1) AND type <> $4
		UNION ALL SELECT child, parent, type FROM ci_relations WHERE parent = ANY($1) AND type = $4
	) r JOIN cis USING (id) LEFT JOIN stacks s ON s.id = stack_id
	WHERE NOT retired AND (stack_id = ANY($5) OR cis.id = ANY($6))
	LIMIT $3`

// dependants takes one step from some CIs. With own, all are the caller's, so whatever they reach of no stack is near.
func (s *Service) dependants(ctx context.Context, v *sight, ids []string, own bool, level, limit int) ([]Dependant, error) {
	if v == nil {
		return postgres.Rows[Dependant](ctx, s.pool, selectDependants, ids, level, limit, Contains, nil)
	} else if own {
		return postgres.Rows[Dependant](ctx, s.pool, selectDependants, ids, level, limit, Contains, v.stacks)
	}
	if err := s.loadNear(ctx, s.pool, v); err != nil {
		return nil, err
	}
	return postgres.Rows[Dependant](ctx, s.pool, selectSeenDependants, planned(ids, level, limit, Contains, v.stacks, v.near)...)
}

// Impact lists what depends on a CI, directly or through up to depth relations. It stops at what the caller may not see.
func (s *Service) Impact(ctx context.Context, caller auth.Caller, id string, depth, limit int) (Impact, error) {
	// One CI may be reached by several relations.
	const rowsPerCI = 20
	impact := Impact{Items: []Dependant{}}
	ci, v, err := s.read(ctx, caller, id)
	if err != nil {
		return impact, err
	}
	seen, frontier, own := map[string]bool{id: true}, []string{id}, ci.StackID != ""
	for level := 1; level <= depth && len(frontier) > 0 && !impact.Truncated; level++ {
		found, err := s.dependants(ctx, v, frontier, own, level, rowsPerCI*limit)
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
				own = own && dependant.Stack != ""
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

// History lists the changes of a CI, newest first, but for those of orders that the caller may not see.
// For one who sees everything, it outlives the CI.
func (s *Service) History(ctx context.Context, caller auth.Caller, id string, page postgres.Page) (list postgres.List[Event], err error) {
	var filter postgres.Filter
	filter.Add("ci_id = ?", postgres.Text(id))
	var v *sight
	if !caller.SeesEveryStack() {
		if _, v, err = s.read(ctx, caller, id); err != nil {
			return list, err
		}
		filter.Add("(h.order_id IS NULL OR o.stack_id = ANY(?))", v.stacks)
	}
	clauses, err := filter.Paged(page, "lpad(h.id::text, 20, '0')", true)
	if err != nil {
		return list, err
	}
	events, err := postgres.Rows[Event](ctx, s.pool, `
		SELECT h.id, at, action, coalesce(o.requester, actor), coalesce(o.id, ''), coalesce(o.number, 0), changes
		FROM ci_history h LEFT JOIN orders o ON o.id = h.order_id`+clauses, filter.Args...)
	switch {
	case err != nil:
	case v != nil:
		err = s.hideInEvents(ctx, v, id, events)
	case len(events) == 0:
		_, err = Get(ctx, s.pool, id)
	}
	return postgres.Cut(page, events, func(e Event) string { return fmt.Sprintf("%020d", e.Number) }), err
}

// hideInEvents has each id of what the caller may not see read as no value.
func (s *Service) hideInEvents(ctx context.Context, v *sight, id string, events []Event) error {
	changes := make([]map[string]Difference, len(events))
	var values []any
	for i, event := range events {
		if err := jsonval.Unmarshal(event.Changes, &changes[i]); err != nil {
			return err
		}
		for _, difference := range changes[i] {
			values = append(values, difference.From, difference.To)
		}
	}
	hidden, err := s.hidden(ctx, s.pool, v, []string{id}, values)
	for i := range events {
		for name, difference := range changes[i] {
			for _, value := range []*any{&difference.From, &difference.To} {
				if id, _ := (*value).(string); hidden[id] {
					*value = nil
				}
			}
			if changes[i][name] = difference; difference.From == nil && difference.To == nil {
				delete(changes[i], name)
			}
		}
		events[i].Changes = json.RawMessage(jsonval.Text(changes[i]))
	}
	return err
}
