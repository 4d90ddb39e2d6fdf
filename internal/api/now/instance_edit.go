package now

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// instanceBody is a write of the CMDB Instance API. It is identified and reconciled, as in ServiceNow.
type instanceBody struct {
	Attributes cmdb.Record     `json:"attributes"`
	Source     string          `json:"source"`
	Outbound   []givenRelation `json:"outbound_relations"`
	Inbound    []givenRelation `json:"inbound_relations"`
	// DependsOn has the relation to a new CI's host.
	DependsOn struct {
		Outbound *givenRelation `json:"outbound_relations"`
	} `json:"depends_on"`
}

type givenRelation struct {
	Type   string `json:"type"`
	Target string `json:"target"`
}

func readInstanceBody(c *call) (body instanceBody, err error) {
	object, err := c.object()
	if err != nil {
		return body, err
	}
	var problems fault.Problems
	defs.Decode(&problems, "", object, &body)
	if body.Source == "" || len(body.Source) > maxSource {
		problems.Add("source", "this must name the tool that reports, in up to %d characters", maxSource)
	}
	if body.DependsOn.Outbound != nil {
		body.Outbound = append(body.Outbound, *body.DependsOn.Outbound)
	}
	if body.Attributes == nil {
		body.Attributes = cmdb.Record{}
	}
	return body, problems.Err("the request is not valid")
}

func (r *routes) createInstance(ctx context.Context, w http.ResponseWriter, c *call) error {
	in, err := r.openInstance(ctx, c)
	if err != nil {
		return err
	}
	body, err := readInstanceBody(c)
	if err != nil {
		return err
	}
	e := edit{table: in.table, values: body.Attributes}
	class, err := e.newClass()
	if err != nil {
		return err
	}
	if err := e.store(ctx, class); err != nil {
		return err
	}
	return in.save(ctx, w, http.StatusCreated, class, body)
}

// updateInstance serves PUT and PATCH, which both merge, and the POST that adds relations.
func (r *routes) updateInstance(ctx context.Context, w http.ResponseWriter, c *call) error {
	in, err := r.openInstance(ctx, c)
	if err != nil {
		return err
	}
	record, err := in.find(ctx, c)
	if err != nil {
		return err
	}
	body, err := readInstanceBody(c)
	if err != nil {
		return err
	}
	if err := (edit{table: in.table, values: body.Attributes}).keepChanges(ctx, record); err != nil {
		return err
	}
	body.Attributes["sys_id"] = record["sys_id"]
	status := http.StatusOK
	if c.Method == http.MethodPost {
		status = http.StatusCreated
	}
	return in.save(ctx, w, status, jsonval.Text(record["sys_class_name"]), body)
}

// save writes a CI and its new relations, all or none, and replies with the CI.
func (in instanceCall) save(
	ctx context.Context, w http.ResponseWriter, status int, class string, body instanceBody,
) error {
	if err := in.caller.RequireTo(auth.OperateAll, "create or change a CI"); err != nil {
		return err
	}
	payload := cmdb.Payload{Source: body.Source, Items: []cmdb.Item{{Class: class, Values: body.Attributes}}}
	places, types := []string{"attributes"}, map[string]string{}
	for i, given := range slices.Concat(body.Outbound, body.Inbound) {
		relation, at := cmdb.ItemRelation{Child: i + 1}, fmt.Sprintf("outbound_relations[%d]", i)
		if n := i - len(body.Outbound); n >= 0 {
			relation, at = cmdb.ItemRelation{Parent: i + 1}, fmt.Sprintf("inbound_relations[%d]", n)
		}
		if types[given.Type] == "" {
			name, err := in.relationType(ctx, in.caller, at+".type", given.Type)
			if err != nil {
				return err
			}
			types[given.Type] = name
		}
		relation.Type, places = types[given.Type], append(places, at+".target")
		payload.Items = append(payload.Items, existing(given.Target))
		payload.Relations = append(payload.Relations, relation)
	}
	id, err := in.writePayload(ctx, in.caller, payload, places)
	if err != nil {
		return err
	}
	ci, err := in.CMDB.Read(ctx, in.caller, id)
	if err != nil {
		return err
	}
	return in.write(ctx, w, status, ci.Record())
}
