package cmdb

import (
	"context"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

func storableRecord(values Record) Record {
	record, _ := jsonval.MapWithKeys(values, storable, postgres.Text).(Record)
	return record
}

var attributeName = regexp.MustCompile(`^[A-Za-z_]\w{0,99}$`)

// installStatus gives the status in one spelling; empty if there is none.
func installStatus(values Record) string {
	status, _ := Column{Type: Integer}.convert(values["install_status"])
	return jsonval.Text(status)
}

// applyEdit applies a person's or a tool's values to a CI, within the rules on what they may change.
func (set *changeSet) applyEdit(ctx context.Context, db postgres.DB, n *node, values Record, by string) error {
	values = storableRecord(values)
	status := installStatus(values)
	_, setsStatus := values["install_status"]
	retires := status == "7" || values["state"] == "terminated" || jsonval.Text(values["operational_status"]) == "6"
	switch id, given := values["object_id"]; {
	case given && n.before != nil && jsonval.Text(id) != n.ObjectID && n.isIdentified():
		return fault.New(fault.Conflict, "the object_id of %s identifies it, and can't change", n.Name)
	case n.Retired && setsStatus && status != "7":
		return fault.New(fault.Conflict, "%s is retired, and stays so: make a new CI", n.Name)
	case n.isScanned() && retires:
		return fault.New(fault.Conflict, "%s was found by a scan, and is retired when a scan finds it gone", n.Name)
	case !n.Retired && n.ResourceType != "" && retires:
		return fault.New(fault.Conflict,
			"%s stands for a resource of a stack, and is retired when that is destroyed", n.Name)
	case given:
		n.ObjectID = jsonval.Text(id)
	}
	for name, value := range values {
		column := set.schema.ColumnFor(n.Class, name, value)
		if !attributeName.MatchString(name) {
			return fault.New(fault.Invalid, "%q is not the name of an attribute: that has letters, digits and _ only",
				jsonval.Shorten(name, 60))
		}
		if (name == "stack_id" || name == "address") && jsonval.Text(value) != jsonval.Text(n.Record()[name]) {
			return fault.New(fault.Invalid, "%s is set by orders alone", name)
		}
		if column.Type == Reference {
			if err := set.editReference(ctx, db, n, name, column, jsonval.Text(value)); err != nil {
				return err
			}
		}
	}
	if err := n.edit(set.schema, values, by); err != nil {
		return err
	}
	if status == "7" && !n.Retired {
		n.retire()
	}
	return nil
}

// isIdentified reports whether an order or a scan looks for the CI by its object_id.
func (n *node) isIdentified() bool { return n.identity != "" || n.StackID != "" || n.Unowned }

// editReference checks a reference that is edited, and gives it its relation, so that impact follows it.
func (set *changeSet) editReference(
	ctx context.Context, db postgres.DB, n *node, name string, column Column, id string,
) error {
	giver := n.ID + " " + name
	set.givers = append(set.givers, giver)
	if id == "" {
		return nil
	}
	other, err := set.referable(ctx, db, id)
	if err != nil || !set.schema.IsA(other.Class, column.Class) {
		return fault.New(fault.Invalid, "the attribute %s must be the sys_id of a %s", name, column.Class)
	}
	if id != n.ID {
		set.edges = append(set.edges, set.schema.relate(n, other, giver))
	}
	return nil
}

func (s *Service) save(
	ctx context.Context, caller auth.Caller, values Record, find func(pgx.Tx, Schema) (*node, error),
) (ci *CI, err error) {
	if err := caller.RequireTo(auth.OperateAll, "create or change a CI"); err != nil {
		return nil, err
	}
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		schema, err := s.Schema(ctx, tx)
		if err != nil {
			return err
		}
		n, err := find(tx, schema)
		if err != nil {
			return err
		}
		set := &changeSet{schema: schema, nodes: []*node{n}}
		if err := set.applyEdit(ctx, tx, n, values, "user "+caller.Name); err != nil {
			return err
		}
		if _, err := set.write(ctx, tx, cause{actor: caller.Name}); err != nil {
			return err
		}
		if ci, err = Get(ctx, tx, n.ID); err != nil {
			return err
		}
		return audit.Record(ctx, tx, caller, "store", "CI "+ci.Name+" "+ci.ID)
	})
	return ci, err
}

// Create makes a CI that belongs to no stack and needs no host.
func (s *Service) Create(ctx context.Context, caller auth.Caller, class string, values Record) (*CI, error) {
	return s.save(ctx, caller, values, func(_ pgx.Tx, schema Schema) (*node, error) {
		class, err := schema.Class(class)
		if err != nil {
			return nil, err
		}
		return newNode(class, "", ""), nil
	})
}

// Update merges values into a CI. Empty text or a null removes an attribute.
func (s *Service) Update(ctx context.Context, caller auth.Caller, id string, values Record) (*CI, error) {
	return s.save(ctx, caller, values, func(tx pgx.Tx, _ Schema) (*node, error) { return lockCI(ctx, tx, id) })
}

// Delete removes a CI with its relations. Its history stays. One that a live stack has, or that
// others are hosted on or refer to, is refused.
func (s *Service) Delete(ctx context.Context, caller auth.Caller, id string) error {
	if err := caller.RequireTo(auth.OperateAll, "delete a CI"); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		n, err := lockCI(ctx, tx, id)
		if err != nil {
			return err
		}
		schema, err := s.Schema(ctx, tx)
		if err != nil {
			return err
		}
		hosts, err := hostsOthers(ctx, tx, id)
		if err != nil {
			return err
		}
		referrers, err := s.Search(ctx, tx, Search{
			Table: RootClass, AllOf: [][]Condition{schema.pointingAt(n.CI)}, Scope: Live, Limit: 2, Caller: auth.Server,
		})
		// One of the two may be the CI itself.
		referrers = slices.DeleteFunc(referrers, func(referrer map[string]any) bool { return referrer["sys_id"] == id })
		switch {
		case err != nil:
			return err
		case n.StackID != "" && !n.Retired:
			return fault.New(fault.Conflict, "%s belongs to a stack, and is retired when that is destroyed", n.Name)
		case len(referrers) > 0:
			return fault.New(fault.Conflict, "%s refers to %s", referrers[0]["name"], n.Name)
		case hosts:
			return fault.New(fault.Conflict, "%s hosts other CIs", n.Name)
		}
		if err := deleteCI(ctx, tx, id, caller.Name); err != nil {
			return err
		}
		return audit.Record(ctx, tx, caller, "delete", "CI "+n.Name+" "+id)
	})
}

// pointingAt gives a condition for each declared reference that could hold the CI's id.
func (s Schema) pointingAt(ci *CI) (conditions []Condition) {
	for _, class := range s {
		for name, column := range class.Attributes {
			condition := Condition{Field: name, Value: ci.ID}
			if s.IsA(ci.Class, column.Class) && !slices.Contains(conditions, condition) {
				conditions = append(conditions, condition)
			}
		}
	}
	return conditions
}
