package cmdb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"
)

// Condition asks for a field to have a value.
type Condition struct {
	Field string `json:"field"`
	Value string `json:"value"`
}

// View gives the records of a table that is kept outside the CMDB.
type View func(ctx context.Context) ([]Record, error)

// Tables reads CI classes and views as the tables that expressions and scripts name.
type Tables struct {
	DB    postgres.DB
	Views map[string]View
}

var ownColumns = map[string]string{"sys_id": "id", "sys_class_name": "class", "name": "name", "object_id": "object_id"}

// CheckTable is an error if there is no such table.
func (t Tables) CheckTable(table string) error {
	if t.Views[table] != nil {
		return nil
	}
	_, err := ClassNamed(table)
	return err
}

// Find gives up to limit records that meet every condition. Retired CIs are found only by their sys_id or status.
func (t Tables) Find(ctx context.Context, table string, conditions []Condition, limit int) ([]Record, error) {
	if view := t.Views[table]; view != nil {
		records, err := view(ctx)
		records = slices.DeleteFunc(records, func(record Record) bool {
			return slices.ContainsFunc(conditions, func(c Condition) bool { return jsonval.Text(record[c.Field]) != c.Value })
		})
		return records[:min(limit, len(records))], err
	}
	class, err := ClassNamed(table)
	if err != nil {
		return nil, err
	}
	var filter postgres.Filter
	filter.Add("class = ANY(?)", withDescendants(class))
	liveOnly := true
	for _, c := range conditions {
		liveOnly = liveOnly && !slices.Contains([]string{"sys_id", "install_status", "operational_status"}, c.Field)
		filter.Add(c.sql(&filter))
	}
	if liveOnly {
		filter.Add("NOT retired")
	}
	cis, err := selectCIs(ctx, t.DB, filter.Where()+" ORDER BY id LIMIT "+filter.Arg(limit), filter.Args...)
	records := make([]Record, len(cis))
	for i, ci := range cis {
		records[i] = ci.Record()
	}
	return records, err
}

func (c Condition) sql(filter *postgres.Filter) string {
	const maxWalk = 5
	return equals(filter, strings.SplitN(postgres.Text(c.Field), ".", maxWalk), postgres.Text(c.Value))
}

// equals is the SQL for a field's having a value. A dotted field goes through a reference, or into an object such as tags.
func equals(filter *postgres.Filter, field []string, value string) string {
	if column, ok := ownColumns[field[0]]; ok && len(field) == 1 {
		return column + " = " + filter.Arg(value)
	}
	own := "attributes #>> " + filter.Arg(field) + " = " + filter.Arg(value)
	if len(field) == 1 {
		return own
	}
	return "(" + own + " OR attributes ->> " + filter.Arg(field[0]) + " IN (SELECT id FROM cis WHERE " + equals(filter, field[1:], value) + "))"
}

// Walk follows a path from a record. Where a value is the id of a CI, the path goes on in that CI.
// It gives the last record that it reaches, and what is left of the path.
func (t Tables) Walk(ctx context.Context, record Record, path []string) (Record, []string, error) {
	if len(path) > 1 {
		if id, ok := record[path[0]].(string); ok && postgres.IsID(id) {
			ci, err := Get(ctx, t.DB, id)
			if err != nil {
				return nil, nil, fmt.Errorf("following %s: %w", path[0], err)
			}
			return t.Walk(ctx, ci.Record(), path[1:])
		}
	}
	return record, path, nil
}
