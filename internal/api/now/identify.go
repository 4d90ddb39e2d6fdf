package now

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"cmpd/internal/cmdb"
)

type outcome struct {
	ClassName    string         `json:"className"`
	Operation    cmdb.Operation `json:"operation"`
	SysID        string         `json:"sysId,omitempty"`
	ErrorCount   int            `json:"errorCount"`
	Errors       []outcomeError `json:"errors"`
	InputIndices []int          `json:"inputIndices"`
}

type outcomeError struct {
	Error   string `json:"error"`
	Message string `json:"message"`
}

type outcomes struct {
	Items     []outcome `json:"items"`
	Relations []outcome `json:"relations"`
	HasError  bool      `json:"hasError"`
	// These stay empty, since cmpd writes nothing but what the payload has.
	AdditionalItems     []outcome `json:"additionalCommittedItems"`
	AdditionalRelations []outcome `json:"additionalCommittedRelations"`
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
	in, err := readPayload(body, source)
	if err != nil {
		return err
	}
	in.DryRun = dryRun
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
		outcomes{describe(out.Items, failed), describe(out.Relations, failed), failed, []outcome{}, []outcome{}},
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
		described[i] = outcome{o.Class, o.Operation, o.ID, len(errs), errs, []int{i}}
	}
	return described
}
