// Package cmdb keeps the configuration items: it identifies what processors report, relates it,
// retires what is gone, and answers queries.
package cmdb

import (
	"context"
	"fmt"
	"maps"
	"time"

	"cmpd/internal/fault"
	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"

	"github.com/jackc/pgx/v5"
)

// CI is a configuration item.
type CI struct {
	ID           string         `json:"id"`
	Class        string         `json:"class"`
	Name         string         `json:"name"`
	ObjectID     string         `json:"object_id"`
	StackID      string         `json:"stack_id,omitempty"`
	Address      string         `json:"address" doc:"The Terraform address of its resource, if it has one."`
	ResourceType string         `json:"resource_type,omitempty"`
	Retired      bool           `json:"retired"`
	Attributes   map[string]any `json:"attributes"`
	CreatedAt    time.Time      `json:"created_at"`
	UpdatedAt    time.Time      `json:"updated_at"`

	identity, resourceID string
}

// Record is a row of a table, as expressions and scripts read it.
type Record = map[string]any

// Record gives the CI's attributes together with its own columns.
func (ci *CI) Record() Record {
	record := maps.Clone(ci.Attributes)
	maps.Copy(record, Record{"sys_id": ci.ID, "sys_class_name": ci.Class, "name": ci.Name, "object_id": ci.ObjectID})
	return record
}

func selectCIs(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]*CI, error) {
	rows, _ := db.Query(ctx, `
		SELECT id, class, name, object_id, coalesce(stack_id, ''), address, resource_type, retired, attributes,
		       created_at, updated_at, coalesce(identity, ''), resource_id
		FROM cis `+clauses, args...)
	cis, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*CI, error) {
		var ci CI
		var attributes []byte
		if err := row.Scan(&ci.ID, &ci.Class, &ci.Name, &ci.ObjectID, &ci.StackID, &ci.Address, &ci.ResourceType,
			&ci.Retired, &attributes, &ci.CreatedAt, &ci.UpdatedAt, &ci.identity, &ci.resourceID); err != nil {
			return nil, err
		}
		return &ci, jsonval.Unmarshal(attributes, &ci.Attributes)
	})
	if err != nil {
		return nil, fmt.Errorf("reading CIs: %w", err)
	}
	return cis, nil
}

// Query narrows a list of CIs.
type Query struct {
	// StackID keeps the CIs of that stack's managed resources.
	StackID string
	// Class includes the classes below it.
	Class   string
	Retired bool
}

// List gives CIs, oldest first.
func List(ctx context.Context, db postgres.DB, query Query, page postgres.Page) (list postgres.List[*CI], err error) {
	var filter postgres.Filter
	filter.Add("retired = ?", query.Retired)
	filter.AddIf("stack_id = ?", query.StackID)
	if query.Class != "" {
		class, err := ClassNamed(query.Class)
		if err != nil {
			return list, fault.At("class", "%s", err)
		}
		filter.Add("class = ANY(?)", withDescendants(class))
	}
	clauses, err := filter.Paged(page, "id", false)
	if err != nil {
		return list, err
	}
	cis, err := selectCIs(ctx, db, clauses, filter.Args...)
	return postgres.Cut(page, cis, func(ci *CI) string { return ci.ID }), err
}

// Get reads one CI, live or retired.
func Get(ctx context.Context, db postgres.DB, id string) (*CI, error) {
	cis, err := selectCIs(ctx, db, `WHERE id = $1`, postgres.Text(id))
	if err != nil {
		return nil, err
	}
	if len(cis) == 0 {
		return nil, fault.New(fault.NotFound, "there is no CI %q", id)
	}
	return cis[0], nil
}

// InStack finds the live CI of a stack that has the given address or, failing that, name.
func InStack(ctx context.Context, db postgres.DB, stackID, alias string) (*CI, error) {
	for _, column := range []string{"address", "name"} {
		cis, err := selectCIs(ctx, db, `WHERE stack_id = $1 AND NOT retired AND `+column+` = $2 LIMIT 2`, stackID, postgres.Text(alias))
		switch {
		case err != nil:
			return nil, err
		case len(cis) == 1:
			return cis[0], nil
		case len(cis) > 1:
			return nil, fmt.Errorf("several of the stack's CIs have the %s %q", column, alias)
		}
	}
	return nil, fmt.Errorf("the stack has no CI with the name or address %q", alias)
}

// Relation joins two CIs.
type Relation struct {
	Type   string `json:"type"`
	Parent string `json:"parent"`
	Child  string `json:"child"`
}

// Relations lists the relations that a CI has, as parent or as child.
func Relations(ctx context.Context, db postgres.DB, id string, page postgres.Page) (list postgres.List[Relation], err error) {
	if _, err := Get(ctx, db, id); err != nil {
		return list, err
	}
	var filter postgres.Filter
	filter.Add("(parent = ? OR child = ?)", id, id)
	clauses, err := filter.Paged(page, "parent || child || type", false)
	if err != nil {
		return list, err
	}
	relations, err := postgres.Rows[Relation](ctx, db, `SELECT type, parent, child FROM ci_relations`+clauses, filter.Args...)
	return postgres.Cut(page, relations, func(r Relation) string { return r.Parent + r.Child + r.Type }), err
}
