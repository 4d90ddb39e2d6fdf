package cmdb

import (
	"context"
	"slices"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Table is a read-only table that the database works out, so that it may be far larger than a View.
type Table struct {
	// Columns has each column of the rows, which are all text. A query follows a reference to a CI by itself. What can
	// be read through any other reference is a column too, with a name such as type.name.
	Columns map[string]Column
	// Order is the SQL that sorts the rows which a search's own order leaves equal.
	Order string
	// Rows gives a SELECT of the rows that the caller may see.
	Rows func(filter *postgres.Filter, caller auth.Caller) string
	// rowsOfCIs takes the place of Rows in a table that shows as much as the caller sees of the CIs.
	rowsOfCIs func(filter *postgres.Filter, v *visibility, search Search) string
	// page, if set, gives a cheaper SELECT than that of all columns, for the SQL from FROM on.
	page func(filter *postgres.Filter, clauses string) string
}

// AddTable adds a table. Call it before the service is used.
func (s *Service) AddTable(name string, table *Table) { s.tables[name] = table }

// TableColumns gives the columns of a Table, and nil for a class or a view.
func (s *Service) TableColumns(name string) map[string]Column {
	if table := s.tables[name]; table != nil {
		return table.Columns
	}
	return nil
}

func (s *Service) fromTable(ctx context.Context, db postgres.DB, st *statement, search Search) (err error) {
	st.table = s.tables[search.Table]
	if st.table.Rows != nil {
		st.visible = &visibility{everything: true}
		st.from = " FROM (" + st.table.Rows(st.Filter, search.Caller) + ") records"
		return nil
	}
	if st.schema, err = s.Schema(ctx, db); err != nil {
		return err
	}
	if st.visible, err = visibilityOf(ctx, db, search.Caller, Near); err != nil {
		return err
	}
	if err := s.addNear(ctx, db, st.visible, nearTo{all: true}); err != nil {
		return err
	}
	st.from = " FROM (" + st.table.rowsOfCIs(st.Filter, st.visible, search) + ") records"
	if st.visible.everything {
		st.undeclared, err = undeclaredAttributes(ctx, db)
	} else {
		st.undeclared, err = visibleUndeclaredAttributes(ctx, db, st.visible)
	}
	return err
}

// tableOperand is operand for a Table.
func (c compiler) tableOperand(field string) (o operand, inner *compiler, rest string, err error) {
	columns := c.table.Columns
	name, rest, _ := strings.Cut(field, ".")
	if rest == "sys_id" && columns[name].Type == Reference {
		field = name
	}
	if column, ok := columns[field]; ok {
		isID := field == "sys_id" || column.Type == Reference
		return operand{own: `records."` + field + `"`, isID: isID, Column: column}, nil, "", nil
	}
	if class := columns[name].Class; c.schema[class] != nil {
		c.table, c.class = nil, class
		return operand{own: `records."` + name + `"`}, &c, rest, nil
	}
	return o, nil, "", fault.New(fault.Invalid, "the table has no column %q%s",
		field, fault.Suggest(field, defs.Keys(columns)))
}

// askedID gives the sys_id that a search requires, if AllOf has such a condition.
func (search Search) askedID() (id string, ok bool) {
	i := slices.IndexFunc(search.AllOf, func(group []Condition) bool {
		return len(group) == 1 && group[0].Field == "sys_id" && group[0].Operator == "="
	})
	if i < 0 {
		return "", false
	}
	id = search.AllOf[i][0].Value
	return id, postgres.IsID(id)
}
