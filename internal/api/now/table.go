package now

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/cmdb"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

const (
	serverClass  = "cmdb_ci_server"
	machineClass = "cmdb_ci_vm_instance"
)

// usualColumns are in every class of ServiceNow's, so clients ask for them. They are not declared on cmdb_ci, where
// they would keep a class from having one of another type.
var usualColumns = []string{
	"asset_tag", "assigned_to", "category", "environment", "fqdn", "ip_address", "mac_address", "serial_number",
}

// table is a class or a view, as one request reads it.
type table struct {
	*routes
	caller auth.Caller
	method string
	name   string
	// query is a condition on the one record that the route names.
	query  string
	schema cmdb.Schema
	format format
	// origin starts every link.
	origin string
}

// openTable is called once a route has taken its own parameters.
func (r *routes) openTable(ctx context.Context, c *call) (t *table, err error) {
	format := readFormat(&c.params)
	t = &table{
		routes: r, caller: c.caller, method: c.Method, name: chi.URLParam(c.Request, "table"),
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
	} else if c.Method != http.MethodGet && t.name != cmdb.RelationTable {
		err = fault.New(fault.Forbidden, "the table %s is read-only", t.name)
	}
	return t, err
}

// openRecord is openTable for a route about one record. pysnow sends along the query by which it has found the record,
// and even its last query with a new record, where that can leave nothing out.
func (r *routes) openRecord(ctx context.Context, c *call) (*table, error) {
	query := c.params.text("sysparm_query")
	t, err := r.openTable(ctx, c)
	if err != nil {
		return nil, err
	}
	t.query = query
	return t, nil
}

// column gives a column of a class or of this table, and whether there is one.
func (t *table) column(class, name string) (cmdb.Column, bool) {
	if t.schema[class] == nil {
		column, ok := t.CMDB.TableColumns(class)[name]
		return column, ok
	}
	if column, ok := t.schema.Column(class, name); ok {
		return column, true
	}
	_, ofServers := t.schema.Column(serverClass, name)
	return cmdb.Column{}, slices.Contains(usualColumns, name) || ofServers && t.isGuest(class)
}

// isGuest reports whether the table has records of that class only as machines that count as servers.
func (t *table) isGuest(class string) bool {
	return t.hasMachines() && t.schema.IsA(class, machineClass)
}

// hasMachines reports whether this is the shipped table of servers. A user's class of that name has only its own CIs.
func (t *table) hasMachines() bool { return t.name == serverClass && t.schema.Yields(serverClass) }

func (t *table) link(table, id string) string {
	return t.origin + Prefix + "/table/" + table + "/" + id
}

func where(field, operator, value string) [][]cmdb.Condition {
	return [][]cmdb.Condition{{{Field: field, Operator: operator, Value: value}}}
}

// search starts a search of the table.
//
// ServiceNow lists retired CIs too, and that is how a client that keeps a copy learns of their end. Its Discovery makes
// a server of each running machine, which is where Ansible looks for hosts. Here one CI is both.
func (t *table) search(query string, groups [][]cmdb.Condition) cmdb.Search {
	search := cmdb.Search{
		Table: t.name, Query: query, AllOf: groups, Columns: usualColumns, Scope: cmdb.LiveAndRetired, Caller: t.caller,
	}
	if t.hasMachines() {
		search.WithLive = machineClass
	}
	return search
}

// first gives nil if no record matches.
func (t *table) first(ctx context.Context, query string, groups [][]cmdb.Condition) (cmdb.Record, error) {
	search := t.search(query, groups)
	search.Limit, search.Reach = 1, cmdb.Near
	records, err := t.CMDB.Search(ctx, t.DB, search)
	if len(records) == 0 {
		return nil, err
	}
	return records[0], nil
}

// find reads the record in the route, which must be of the table in the route, and match any query.
func (t *table) find(ctx context.Context, c *call) (cmdb.Record, error) {
	id := chi.URLParam(c.Request, "id")
	record, err := t.first(ctx, t.query, where("sys_id", "=", id))
	switch {
	// A view that the caller may not list has no record for them.
	case err != nil && fault.CodeOf(err) != fault.Forbidden:
		return nil, err
	case record != nil:
		return record, nil
	case t.query != "":
		return nil, noRecord(fmt.Sprintf("%s has no record %q that matches sysparm_query", t.name, id))
	}
	return nil, noRecord(fmt.Sprintf("%s has no record %q", t.name, id))
}

func (t *table) writeRecord(ctx context.Context, w http.ResponseWriter, status int, record cmdb.Record) error {
	rows, err := t.show(ctx, []cmdb.Record{record})
	if err != nil {
		return err
	}
	return writeJSON(w, status, result[row]{rows[0]})
}

func (r *routes) getRecord(ctx context.Context, w http.ResponseWriter, c *call) error {
	t, err := r.openRecord(ctx, c)
	if err != nil {
		return err
	}
	record, err := t.find(ctx, c)
	if err != nil {
		return err
	}
	return t.writeRecord(ctx, w, http.StatusOK, record)
}
