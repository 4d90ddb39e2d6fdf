package now

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
)

const (
	maxFields = 200
	maxWalk   = 5
)

// The values of sysparm_display_value.
const (
	stored    = "false"
	displayed = "true"
	both      = "all"
	// namedReferences is how the CMDB Instance API shows a record: as stored, but a reference with its name too.
	namedReferences = "references"
)

// format says how records are shown.
type format struct {
	// fields is nil for every column.
	fields  []string
	display string
	noLinks bool
}

func readFormat(p *params) format {
	f := format{
		display: cmp.Or(strings.ToLower(p.text("sysparm_display_value")), stored),
		noLinks: p.flag("sysparm_exclude_reference_link"),
	}
	if !slices.Contains([]string{stored, displayed, both}, f.display) {
		p.Add("sysparm_display_value", "this must be true, false or all")
	}
	for field := range strings.SplitSeq(p.text("sysparm_fields"), ",") {
		if field = strings.TrimSpace(field); field != "" {
			f.fields = append(f.fields, field)
		}
	}
	if len(f.fields) > maxFields ||
		slices.ContainsFunc(f.fields, func(field string) bool { return strings.Count(field, ".") >= maxWalk }) {
		p.Add("sysparm_fields", "there may be %d fields, of up to %d steps each", maxFields, maxWalk)
	}
	return f
}

// row is a record as it is shown. Each value is text, or a pair.
type row map[string]any

// pair is a reference, or a value beside its display value.
type pair struct {
	DisplayValue *string `json:"display_value,omitempty"`
	Link         string  `json:"link,omitempty"`
	Value        *string `json:"value,omitempty"`
}

// presenter shows a page of records.
type presenter struct {
	*table
	// linked holds the CIs that references lead to, and nil for one that is gone.
	// wanted holds the ids of those not yet read.
	linked map[string]cmdb.Record
	wanted map[string]bool
	// columns holds those of each class met so far.
	columns map[string][]string
}

// show goes over the page again for each step of the dot-walks, which costs one query a step and not one a record.
func (t *table) show(ctx context.Context, records []cmdb.Record) ([]row, error) {
	s := presenter{t, map[string]cmdb.Record{}, map[string]bool{}, map[string][]string{}}
	for rows := make([]row, len(records)); ; clear(s.wanted) {
		for i, record := range records {
			rows[i] = s.row(record)
		}
		if len(s.wanted) == 0 {
			return rows, nil
		}
		ids := defs.Keys(s.wanted)
		found, err := t.CMDB.Search(ctx, t.DB, cmdb.Search{
			Table: cmdb.RootClass, AllOf: where("sys_id", "IN", strings.Join(ids, ",")),
			Scope: cmdb.LiveAndRetired, Limit: len(ids),
			Caller: t.caller, Reach: cmdb.Near,
		})
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			s.linked[id] = nil
		}
		for _, record := range found {
			s.linked[jsonval.Text(record["sys_id"])] = record
		}
	}
}

func (s presenter) follow(id string) cmdb.Record {
	record, known := s.linked[id]
	if !known && postgres.IsID(id) {
		s.wanted[id] = true
	}
	return record
}

func (s presenter) row(record cmdb.Record) row {
	class, fields := jsonval.Text(record["sys_class_name"]), s.format.fields
	if fields == nil {
		// What a table has of the records that it refers to is shown only if it is asked for.
		fields = slices.DeleteFunc(defs.Keys(record), func(name string) bool {
			return s.schema[class] == nil && strings.Contains(name, ".")
		})
		fields = append(fields, s.columnsOf(class)...)
	}
	shown := make(row, len(fields))
	for _, field := range fields {
		// As in ServiceNow, a field that doesn't exist is left out: clients ask every table for their usual ones.
		if value, exists := s.field(class, record, field); exists {
			shown[field] = value
		}
	}
	return shown
}

func (s presenter) columnsOf(class string) []string {
	if s.columns[class] == nil && s.schema[class] != nil {
		s.columns[class] = append(s.schema.Columns(class), usualColumns...)
		if s.isGuest(class) {
			s.columns[class] = append(s.columns[class], s.schema.Columns(serverClass)...)
		}
	}
	return s.columns[class]
}

// field follows a path from a record, which is nil past an empty reference.
func (s presenter) field(class string, record cmdb.Record, path string) (shown any, exists bool) {
	name, rest, isWalk := strings.Cut(path, ".")
	if _, isWhole := s.CMDB.TableColumns(class)[path]; isWhole {
		name, isWalk = path, false
	}
	column, isDeclared := s.column(class, name)
	value, isSet := record[name]
	switch {
	case !isSet && !isDeclared:
		return nil, false
	case !isWalk:
		return s.cell(record, name, column, jsonval.Text(value)), true
	case column.Type == cmdb.Reference && s.schema[column.Class] == nil:
		return s.cell(record, path, cmdb.Column{}, jsonval.Text(value)), rest == "sys_id"
	case column.Type == cmdb.Reference:
		target := s.follow(jsonval.Text(value))
		return s.field(cmp.Or(jsonval.Text(target["sys_class_name"]), column.Class), target, rest)
	case column.Type == cmdb.Object || column.Type == cmdb.List || jsonval.Depth(value) > 0:
		part, ok := jsonval.Child(value, rest) // a tag's key may hold dots
		if !ok {
			part = jsonval.At(value, rest)
		}
		return s.cell(record, path, cmdb.Column{}, jsonval.Text(part)), true
	}
	return nil, false
}

func (s presenter) cell(record cmdb.Record, name string, column cmdb.Column, value string) any {
	display, link := cmp.Or(s.choicesOf(name)[value], value), ""
	if column.Type == cmdb.Reference && value != "" {
		if s.schema[column.Class] == nil {
			display = cmp.Or(jsonval.Text(record[name+".name"]), jsonval.Text(record[name+".number"]))
		} else if s.format.display != stored {
			display = jsonval.Text(s.follow(value)["name"])
		}
		if !s.format.noLinks {
			link = s.link(column.Class, value)
		}
	}
	switch mode := s.format.display; {
	case mode == both, mode == namedReferences && link != "":
		return pair{new(display), link, new(value)}
	case mode == displayed && link != "":
		return pair{DisplayValue: new(display), Link: link}
	case mode == displayed:
		return display
	case link != "":
		return pair{Link: link, Value: new(value)}
	}
	return value
}
