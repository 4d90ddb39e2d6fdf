package now

import (
	"cmp"
	"context"
	"net/http"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// edit is a request that writes a record.
type edit struct {
	*table
	values cmdb.Record
	// displayed says that values may be written as they are displayed.
	displayed bool
}

func (r *routes) openEdit(ctx context.Context, c *call) (e edit, err error) {
	e.displayed = c.params.flag("sysparm_input_display_value")
	if c.params.flag("sysparm_suppress_auto_sys_field") {
		c.params.Add("sysparm_suppress_auto_sys_field", "a record's times are always kept")
	}
	if e.table, err = r.openRecord(ctx, c); err == nil {
		e.values, err = c.object()
	}
	return e, err
}

// store turns values into the form that a record of the class holds them in.
func (e edit) store(ctx context.Context, class string) (err error) {
	for _, name := range defs.Keys(e.values) {
		column, _ := e.column(class, name)
		// A client may send a reference back as it read it.
		if id, ok := jsonval.Child(e.values[name], "value"); ok && column.Type == cmdb.Reference {
			e.values[name] = id
		}
		text, isText := e.values[name].(string)
		if !e.displayed || !isText || text == "" {
			continue
		}
		e.values[name] = choiceOf(e.choicesOf(name), text)
		if column.Type == cmdb.Reference && e.schema[column.Class] != nil && !postgres.IsID(text) {
			if e.values[name], err = e.idOf(ctx, name, column.Class, text); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e edit) idOf(ctx context.Context, field, class, name string) (any, error) {
	records, err := e.CMDB.Search(ctx, e.DB, cmdb.Search{
		Table: class, AllOf: where("name", "=", name), Scope: cmdb.Live, Limit: 2, Caller: e.caller,
	})
	switch {
	case err != nil:
		return nil, err
	case len(records) == 0:
		return nil, fault.At(field, "no live %s is named %q", class, name)
	case len(records) > 1:
		return nil, fault.At(field, "more than one %s is named %q: give a sys_id", class, name)
	}
	return records[0]["sys_id"], nil
}

// newClass gives the class of a new record.
func (e edit) newClass() (string, error) {
	class := cmp.Or(jsonval.Text(e.values["sys_class_name"]), e.name)
	switch {
	case jsonval.Text(e.values["sys_id"]) != "":
		return "", fault.At("sys_id", "a new record's is chosen by cmpd")
	case !e.schema.IsA(class, e.name):
		return "", fault.At("sys_class_name", "this must be %s, or a class below it", e.name)
	}
	return class, nil
}

// keepChanges leaves the values that differ from a record's, in the form that it holds them in.
func (e edit) keepChanges(ctx context.Context, record cmdb.Record) error {
	class := jsonval.Text(record["sys_class_name"])
	// Ansible sends the table that it has found the record in as the class.
	if asked := jsonval.Text(e.values["sys_class_name"]); e.schema.IsA(class, asked) ||
		asked == serverClass && e.schema.IsA(class, machineClass) {
		delete(e.values, "sys_class_name")
	}
	for name, value := range e.values {
		// A client that sends a whole record back has every value as text, and means only those that it changed.
		if value == jsonval.Text(record[name]) {
			delete(e.values, name)
		} else if name == "sys_id" || name == "sys_class_name" {
			return fault.At(name, "this can't change")
		}
	}
	return e.store(ctx, class)
}

func (r *routes) createRecord(ctx context.Context, w http.ResponseWriter, c *call) error {
	e, err := r.openEdit(ctx, c)
	if err != nil {
		return err
	}
	if e.name == cmdb.RelationTable {
		return e.createRelation(ctx, w)
	}
	class, err := e.newClass()
	if err != nil {
		return err
	}
	if err := e.store(ctx, class); err != nil {
		return err
	}
	ci, err := r.CMDB.Create(ctx, c.caller, class, e.values)
	if err != nil {
		return err
	}
	w.Header().Set("Location", e.link(e.name, ci.ID))
	return e.writeRecord(ctx, w, http.StatusCreated, ci.Record())
}

func (r *routes) updateRecord(ctx context.Context, w http.ResponseWriter, c *call) error {
	e, err := r.openEdit(ctx, c)
	if err != nil {
		return err
	}
	record, err := e.find(ctx, c)
	if err != nil {
		return err
	}
	if e.name == cmdb.RelationTable {
		return fault.New(fault.Invalid, "a relation can't change: delete it, and add another")
	}
	if err := e.keepChanges(ctx, record); err != nil {
		return err
	}
	ci, err := r.CMDB.Update(ctx, c.caller, jsonval.Text(record["sys_id"]), e.values)
	if err != nil {
		return err
	}
	return e.writeRecord(ctx, w, http.StatusOK, ci.Record())
}

func (r *routes) deleteRecord(ctx context.Context, w http.ResponseWriter, c *call) error {
	t, err := r.openRecord(ctx, c)
	if err != nil {
		return err
	}
	record, err := t.find(ctx, c)
	if err != nil {
		return err
	}
	if t.name == cmdb.RelationTable {
		err = r.CMDB.Unrelate(ctx, c.caller, relationOf(record))
	} else {
		err = r.CMDB.Delete(ctx, c.caller, jsonval.Text(record["sys_id"]))
	}
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
