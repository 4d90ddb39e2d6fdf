package now

import (
	"context"
	"fmt"
	"net/http"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/cmdb"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// table is a class or a view, as one request reads it.
type table struct {
	*routes
	caller auth.Caller
	name   string
	schema cmdb.Schema
	format format
	// origin starts every link.
	origin string
}

// openTable is called once a route has taken its own parameters.
func (r *routes) openTable(ctx context.Context, c *call) (t *table, err error) {
	format := readFormat(&c.params)
	t = &table{
		routes: r, caller: c.caller, name: chi.URLParam(c.Request, "table"),
		format: format, origin: r.Gate.BaseURL(c.Request),
	}
	if err := c.params.done(); err != nil {
		return nil, err
	}
	if t.schema, err = r.CMDB.Schema(ctx, r.DB); err != nil {
		return nil, err
	}
	if !r.CMDB.IsView(t.name) {
		t.name, err = t.schema.Class(t.name)
	} else if c.Method != http.MethodGet {
		err = fault.New(fault.Forbidden, "the table %s is read-only", t.name)
	}
	return t, err
}

func (t *table) link(table, id string) string {
	return t.origin + Prefix + "/table/" + table + "/" + id
}

func where(field, operator, value string) [][]cmdb.Condition {
	return [][]cmdb.Condition{{{Field: field, Operator: operator, Value: value}}}
}

// find reads the record in the route, which must be of the table in the route.
func (t *table) find(ctx context.Context, c *call) (cmdb.Record, error) {
	id := chi.URLParam(c.Request, "id")
	records, err := t.CMDB.Search(ctx, t.DB, cmdb.Search{
		Table: t.name, AllOf: where("sys_id", "=", id), Scope: cmdb.LiveAndRetired,
		Limit: 1, Caller: t.caller, Reach: cmdb.Near,
	})
	// A view that the caller may not list has no record for them.
	if err != nil && fault.CodeOf(err) != fault.Forbidden {
		return nil, err
	}
	if len(records) == 0 {
		return nil, noRecord(fmt.Sprintf("%s has no record %q", t.name, id))
	}
	return records[0], nil
}

func (t *table) writeRecord(ctx context.Context, w http.ResponseWriter, status int, record cmdb.Record) error {
	rows, err := t.show(ctx, []cmdb.Record{record})
	if err != nil {
		return err
	}
	return writeJSON(w, status, result[row]{rows[0]})
}

func (r *routes) getRecord(ctx context.Context, w http.ResponseWriter, c *call) error {
	// Some clients send the options of a list with every read.
	if page := readPage(&c.params); page.offset > 0 || page.query != "" {
		c.params.Add("", "sysparm_query and sysparm_offset are for lists")
	}
	t, err := r.openTable(ctx, c)
	if err != nil {
		return err
	}
	record, err := t.find(ctx, c)
	if err != nil {
		return err
	}
	return t.writeRecord(ctx, w, http.StatusOK, record)
}
