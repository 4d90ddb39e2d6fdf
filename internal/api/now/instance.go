package now

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/cmdb"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

// This file has the reads of the CMDB Instance API, which gives a CI together with its relations.

// instance is a CI. Its outbound relations are those of which it is the parent.
type instance struct {
	Attributes row                `json:"attributes"`
	Outbound   []instanceRelation `json:"outbound_relations"`
	Inbound    []instanceRelation `json:"inbound_relations"`
}

type instanceRelation struct {
	SysID  string `json:"sys_id"`
	Type   pair   `json:"type"`
	Target pair   `json:"target"`
}

// instanceCall is a request about one CI.
type instanceCall struct {
	*table
	// limit and offset page its relations. With a limit of 0, the reply has to have them all.
	limit, offset int
}

func (r *routes) openInstance(ctx context.Context, c *call) (in instanceCall, err error) {
	in.limit = c.params.number("sysparm_relation_limit", 1, 0)
	in.offset = c.params.number("sysparm_relation_offset", 0, 0)
	if in.table, err = r.openRecord(ctx, c); err != nil {
		return in, err
	}
	// This API has one format, whatever the Table API's parameters say.
	in.format.display, in.format.noLinks = namedReferences, false
	return in, in.requireClass()
}

func (t *table) requireClass() error {
	if t.schema[t.name] == nil {
		return fault.New(fault.Invalid, "%s is no CI class", t.name)
	}
	return nil
}

func (r *routes) listInstances(ctx context.Context, w http.ResponseWriter, c *call) error {
	page, pairs := readPage(&c.params), readPairs(&c.params)
	t, err := r.openTable(ctx, c)
	if err != nil {
		return err
	}
	if err := t.requireClass(); err != nil {
		return err
	}
	if t.format.fields == nil {
		t.format.fields = []string{"sys_id", "name"}
	}
	rows, err := t.list(ctx, w, c, page, pairs)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, result[[]row]{rows})
}

func (r *routes) getInstance(ctx context.Context, w http.ResponseWriter, c *call) error {
	in, err := r.openInstance(ctx, c)
	if err != nil {
		return err
	}
	record, err := in.find(ctx, c)
	if err != nil {
		return err
	}
	return in.write(ctx, w, http.StatusOK, record)
}

func (in instanceCall) write(ctx context.Context, w http.ResponseWriter, status int, record cmdb.Record) error {
	attributes, err := in.show(ctx, []cmdb.Record{record})
	if err != nil {
		return err
	}
	id, limit := jsonval.Text(record["sys_id"]), min(cmp.Or(in.limit, maxPage), maxPage)
	relations, err := in.CMDB.Search(ctx, in.DB, cmdb.Search{
		Table: cmdb.RelationTable, AllOf: touching(id), Limit: limit + 1, Offset: in.offset, Caller: in.caller,
	})
	if err != nil {
		return err
	}
	// A write has been made by now, so it is not answered with an error.
	if len(relations) > limit && limit != in.limit && in.method == http.MethodGet {
		return fault.New(fault.Invalid, "the CI has more than %d relations: page them with sysparm_relation_limit "+
			"and sysparm_relation_offset", maxPage)
	}
	rows, err := in.relations().show(ctx, relations[:min(limit, len(relations))])
	if err != nil {
		return err
	}
	reply := instance{attributes[0], []instanceRelation{}, []instanceRelation{}}
	for i, shown := range rows {
		list, end := &reply.Inbound, "parent"
		if relations[i]["parent"] == id {
			list, end = &reply.Outbound, "child"
		}
		relationType, _ := shown["type"].(pair)
		target, _ := shown[end].(pair)
		target.Link = in.origin + Prefix + "/cmdb/instance/" + cmdb.RootClass + "/" + jsonval.Text(relations[i][end])
		*list = append(*list, instanceRelation{jsonval.Text(shown["sys_id"]), relationType, target})
	}
	return writeJSON(w, status, result[instance]{reply})
}

// relations gives the table cmdb_rel_ci, for the same request.
func (in instanceCall) relations() *table {
	t := *in.table
	t.name, t.format.fields = cmdb.RelationTable, nil
	return &t
}

// touching picks the relations that a CI has, as parent or as child.
func touching(id string) [][]cmdb.Condition {
	return [][]cmdb.Condition{slices.Concat(where("parent", "=", id)[0], where("child", "=", id)[0])}
}

func (r *routes) deleteInstanceRelation(ctx context.Context, w http.ResponseWriter, c *call) error {
	in, err := r.openInstance(ctx, c)
	if err != nil {
		return err
	}
	record, err := in.find(ctx, c)
	if err != nil {
		return err
	}
	id := chi.URLParam(c.Request, "relation")
	relation, err := in.relations().first(ctx, "",
		append(where("sys_id", "=", id), touching(jsonval.Text(record["sys_id"]))...))
	if err != nil {
		return err
	}
	if relation == nil {
		return fault.New(fault.NotFound, "%s has no relation %q", record["name"], id)
	}
	if err := r.CMDB.Unrelate(ctx, c.caller, relationOf(relation)); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
