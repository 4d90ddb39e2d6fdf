package now

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
)

const maxSource = 200

type payload struct {
	Items []struct {
		ClassName string      `json:"className"`
		Values    cmdb.Record `json:"values"`
		// InternalID is the sender's own label. Lookup and Related are written by most senders, as empty lists.
		InternalID string `json:"internal_id"`
		Lookup     []any  `json:"lookup"`
		Related    []any  `json:"related"`
	} `json:"items"`
	Relations []struct {
		// These are pointers so that one left out is not taken for the first item.
		Parent *int   `json:"parent"`
		Child  *int   `json:"child"`
		Type   string `json:"type"`
	} `json:"relations"`
}

func readPayload(body map[string]any) (out cmdb.Payload, err error) {
	var in payload
	var problems fault.Problems
	defs.Decode(&problems, "", body, &in)
	if in.Items == nil {
		problems.Add("items", "this is required")
	}
	for i, item := range in.Items {
		if len(item.Lookup)+len(item.Related) > 0 {
			problems.Add(fmt.Sprintf("items[%d]", i),
				"lookup and related are not supported: send those records as items, with relations")
		}
		out.Items = append(out.Items, cmdb.Item{Class: item.ClassName, Values: item.Values})
	}
	for i, relation := range in.Relations {
		if relation.Parent == nil || relation.Child == nil {
			problems.Add(fmt.Sprintf("relations[%d]", i), "parent and child are required, as indexes into items")
			continue
		}
		out.Relations = append(out.Relations, cmdb.ItemRelation{
			Parent: *relation.Parent, Child: *relation.Child, Type: relation.Type,
		})
	}
	return out, problems.Err("the payload is not valid")
}

type outcome struct {
	ClassName  string         `json:"className"`
	Operation  cmdb.Operation `json:"operation"`
	SysID      string         `json:"sysId,omitempty"`
	ErrorCount int            `json:"errorCount"`
	Errors     []outcomeError `json:"errors"`
}

type outcomeError struct {
	Error   string `json:"error"`
	Message string `json:"message"`
}

type outcomes struct {
	Items     []outcome `json:"items"`
	Relations []outcome `json:"relations"`
	HasError  bool      `json:"hasError"`
}

func (r *routes) identify(ctx context.Context, w http.ResponseWriter, c *call) error {
	dryRun, source := strings.HasSuffix(c.URL.Path, "/query"), c.params.text("sysparm_data_source")
	if source == "" && !dryRun || len(source) > maxSource {
		c.params.Add("sysparm_data_source", "this must name the tool that reports, in up to %d characters", maxSource)
	}
	if err := c.params.done(); err != nil {
		return err
	}
	body, err := c.object()
	if err != nil {
		return err
	}
	in, err := readPayload(body)
	if err != nil {
		return err
	}
	in.Source, in.DryRun = source, dryRun
	out, err := r.CMDB.Identify(ctx, c.caller, in)
	if err != nil {
		return err
	}
	for i := range out.Relations {
		out.Relations[i].Class = "cmdb_rel_ci"
	}
	failed := slices.ContainsFunc(slices.Concat(out.Items, out.Relations), func(o cmdb.Outcome) bool {
		return len(o.Errors) > 0
	})
	return writeJSON(w, http.StatusOK, result[outcomes]{
		outcomes{describe(out.Items, failed), describe(out.Relations, failed), failed},
	})
}

// describe gives every part of a failed payload an error, since a client that saw none would take that part as written.
func describe(all []cmdb.Outcome, failed bool) []outcome {
	described := make([]outcome, len(all))
	for i, o := range all {
		errs := []outcomeError{}
		for _, message := range o.Errors {
			errs = append(errs, outcomeError{"INVALID_INPUT_DATA", message})
		}
		if failed {
			o.Operation = cmdb.NoChange
			if len(errs) == 0 {
				errs = append(errs, outcomeError{
					"ABANDONED", "another part of the payload has an error, so nothing was written",
				})
			}
		}
		described[i] = outcome{o.Class, o.Operation, o.ID, len(errs), errs}
	}
	return described
}
