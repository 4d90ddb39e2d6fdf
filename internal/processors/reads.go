package processors

import (
	"context"
	"encoding/json"
	"fmt"

	"cmpd/internal/cmdb"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
)

const maxRows = 10_000

// glideQuery is what a GlideRecord or GlideAggregate asks for.
type glideQuery struct {
	cmdb.Search
	GroupBy    []string         `json:"group_by"`
	Aggregates []cmdb.Aggregate `json:"aggregates"`
}

// read answers a script's question to the CMDB, as JSON.
func (s *Session) read(ctx context.Context, request, argument string) (string, error) {
	switch request {
	case "record":
		ci, err := cmdb.Get(ctx, s.order.DB, argument)
		if err != nil {
			return "", err
		}
		return jsonval.Text(jsonval.ForScript(ci.Record())), nil
	case "columns":
		schema, err := s.service.cmdb.Schema(ctx, s.order.DB)
		if class := cmdb.FullName(argument); schema[class] != nil {
			return jsonval.Text(schema.Columns(class)), nil
		} else if s.service.cmdb.IsView(argument) {
			return "[]", err
		}
		return "null", err
	}
	var query glideQuery
	if err := json.Unmarshal([]byte(argument), &query); err != nil {
		return "", err
	}
	query.Caller, query.OnlyOffered = auth.Server, true
	query.Offset = max(0, query.Offset)
	if query.Limit <= 0 || query.Limit > maxRows {
		query.Limit = maxRows + 1
	}
	rows, err := s.rows(ctx, request, query)
	if len(rows) > maxRows {
		return "", fmt.Errorf("the query of %s finds more than %d rows: narrow it, or use setLimit",
			query.Table, maxRows)
	}
	return jsonval.Text(rows), err
}

func (s *Session) rows(ctx context.Context, request string, query glideQuery) ([]any, error) {
	rows := []any{}
	if request == "aggregate" {
		groups, err := s.service.cmdb.Aggregate(ctx, s.order.DB, query.Search, query.GroupBy, query.Aggregates)
		for _, group := range groups {
			rows = append(rows, group)
		}
		return rows, err
	}
	records, err := s.service.cmdb.Search(ctx, s.order.DB, query.Search)
	for _, record := range records {
		rows = append(rows, jsonval.ForScript(record))
	}
	return rows, err
}
