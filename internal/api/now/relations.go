package now

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// relationType gives the name of a type. It takes a sys_id, or a name, which may be new.
func (r *routes) relationType(ctx context.Context, caller auth.Caller, at, id string) (string, error) {
	if strings.Contains(id, "::") {
		return id, nil
	}
	types, err := r.CMDB.Search(ctx, r.DB, cmdb.Search{
		Table: cmdb.RelationTypeTable, AllOf: where("sys_id", "=", id), Limit: 1, Caller: caller,
	})
	if err != nil {
		return "", err
	}
	if len(types) == 0 {
		return "", fault.At(at, "this must be a sys_id of %s, or a name such as %q",
			cmdb.RelationTypeTable, cmdb.DependsOn)
	}
	return jsonval.Text(types[0]["name"]), nil
}

// existing stands in a payload for a CI that is only to be related.
func existing(id string) cmdb.Item {
	return cmdb.Item{Class: cmdb.RootClass, Values: cmdb.Record{"sys_id": id}}
}

// writePayload writes all of a payload or none, and gives the id of its first item. Places name its items in an error.
func (r *routes) writePayload(
	ctx context.Context, caller auth.Caller, in cmdb.Payload, places []string,
) (string, error) {
	for _, relation := range in.Relations {
		if in.Items[relation.Parent].Values["sys_id"] == in.Items[relation.Child].Values["sys_id"] {
			return "", fault.New(fault.Invalid, "a CI can't be related to itself")
		}
	}
	out, err := r.CMDB.Identify(ctx, caller, in)
	if err != nil {
		return "", err
	}
	var problems fault.Problems
	for i, outcome := range slices.Concat(out.Items, out.Relations) {
		place := ""
		if i < len(places) {
			place = places[i]
		}
		for _, message := range outcome.Errors {
			problems.Add(place, "%s", message)
		}
	}
	return out.Items[0].ID, problems.Err("nothing was written")
}

// createRelation adds a record to cmdb_rel_ci. One that is there already is given as it is.
func (e edit) createRelation(ctx context.Context, w http.ResponseWriter) error {
	if err := e.caller.RequireTo(auth.OperateAll, "relate CIs"); err != nil {
		return err
	}
	if err := e.store(ctx, e.name); err != nil {
		return err
	}
	var problems fault.Problems
	take := func(name string) string {
		defer delete(e.values, name)
		text := jsonval.Text(e.values[name])
		if text == "" {
			problems.Add(name, "this is required")
		}
		return text
	}
	parent, child, typeID := take("parent"), take("child"), take("type")
	for _, name := range defs.Keys(e.values) {
		if jsonval.Text(e.values[name]) != "" {
			problems.Add(name, "a relation has only a parent, a child and a type")
		}
	}
	if err := problems.Err("the relation is not valid"); err != nil {
		return err
	}
	name, err := e.relationType(ctx, e.caller, "type", typeID)
	if err != nil {
		return err
	}
	if _, err := e.writePayload(ctx, e.caller, cmdb.Payload{
		Items:     []cmdb.Item{existing(parent), existing(child)},
		Relations: []cmdb.ItemRelation{{Parent: 0, Child: 1, Type: name}},
	}, []string{"parent", "child"}); err != nil {
		return err
	}
	record, err := e.first(ctx, "", slices.Concat(
		where("parent", "=", parent), where("child", "=", child), where("type.name", cmdb.Exactly, name)))
	if err != nil {
		return err
	}
	if record == nil {
		return noRecord(fmt.Sprintf("the relation of %s to %s has been deleted meanwhile", parent, child))
	}
	w.Header().Set("Location", e.link(e.name, jsonval.Text(record["sys_id"])))
	return e.writeRecord(ctx, w, http.StatusCreated, record)
}

func relationOf(record cmdb.Record) cmdb.Relation {
	return cmdb.Relation{
		Parent: jsonval.Text(record["parent"]), Child: jsonval.Text(record["child"]),
		Type: jsonval.Text(record["type.name"]),
	}
}
