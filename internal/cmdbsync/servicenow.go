package cmdbsync

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// This file has the calls to ServiceNow's API, and their shapes.

// The fields that identify an item.
const (
	nameField     = "name"
	objectIDField = "object_id"
	sysIDField    = "sys_id"
)

type payload struct {
	Items      []item         `json:"items"`
	Relations  []itemRelation `json:"relations,omitempty"`
	References []reference    `json:"referenceItems,omitempty"`
}

type item struct {
	ClassName  string            `json:"className"`
	InternalID string            `json:"internal_id"`
	Values     map[string]string `json:"values"`
	Source     sourceInfo        `json:"sys_object_source_info"`
}

type sourceInfo struct {
	Name      string `json:"source_name"`
	NativeKey string `json:"source_native_key"`
}

type itemRelation struct {
	Parent int    `json:"parent"`
	Child  int    `json:"child"`
	Type   string `json:"type"`
}

// reference has the instance fill a field with the sys_id of another item of the payload.
type reference struct {
	Referenced   string `json:"referenced"`
	ReferencedBy string `json:"referencedBy"`
	Field        string `json:"referenceField"`
}

// outcomes are in the payload's order once identify has returned them.
type outcomes struct {
	Items     []outcome `json:"items"`
	Relations []outcome `json:"relations"`
	HasError  bool      `json:"hasError"`
}

type outcome struct {
	SysID        string    `json:"sysId"`
	InputIndices []int     `json:"inputIndices"`
	ErrorCount   int       `json:"errorCount"`
	Errors       []problem `json:"errors"`
}

type problem struct {
	Code    string `json:"error"`
	Message string `json:"message"`
}

// The codes of problems that are not simply the item's own.
const (
	abandoned    = "ABANDONED"
	invalidInput = "INVALID_INPUT_DATA"
	lockTimeout  = "LOCK_TIMEOUT"
)

func (p problem) String() string { return p.Code + ": " + p.Message }

// isOfInstance reports whether any other payload would have met the problem too.
func (p problem) isOfInstance() bool {
	return p.Code == lockTimeout || p.Code == invalidInput && strings.Contains(p.Message, "[discovery_source]")
}

// fault says what is wrong with the part itself; empty if it only failed along with another.
func (o outcome) fault() string {
	var all []string
	for _, p := range o.Errors {
		if p.Code != abandoned {
			all = append(all, p.String())
		}
	}
	return strings.Join(all, "; ")
}

// lacksRecord reports whether the instance has no record with the sys_id that the item gave.
func (o outcome) lacksRecord(sysID string) bool {
	return sysID != "" && slices.ContainsFunc(o.Errors, func(p problem) bool {
		return p.Code == invalidInput && strings.Contains(p.Message, sysID)
	})
}

// errPayload is a failure of a whole payload, for which the instance blames no part of it.
var errPayload = errors.New("the instance refused the payload")

// sysID is strict, since one goes into queries and paths. It leaves out "Unknown", which stands for none.
var sysID = regexp.MustCompile(`^[0-9a-z][0-9A-Za-z_-]{0,63}$`)

func (c *client) post(ctx context.Context, p payload, result any) error {
	query := url.Values{"sysparm_data_source": {c.sync.source()}}
	return c.call(ctx, http.MethodPost, "/identifyreconcile", query, p, result)
}

// takesPayloads reports whether the instance takes an empty payload, to tell an outage from a payload that it fails on.
func (c *client) takesPayloads(ctx context.Context) error {
	return c.post(ctx, payload{Items: []item{}}, nil)
}

// identify sends a payload. If the outcomes have an error, at least one has a fault, and none counts as written.
func (c *client) identify(ctx context.Context, p payload) (out outcomes, err error) {
	if err := c.post(ctx, p, &out); err != nil {
		return out, err
	}
	var problems []problem
	for _, o := range slices.Concat(out.Items, out.Relations) {
		problems = append(problems, o.Errors...)
		out.HasError = out.HasError || o.ErrorCount > 0 || len(o.Errors) > 0
	}
	if i := slices.IndexFunc(problems, problem.isOfInstance); i >= 0 {
		return out, errors.New(c.quote(problems[i].String()))
	}
	out.Items, out.Relations = inOrder(out.Items, len(p.Items)), inOrder(out.Relations, len(p.Relations))
	hasFault := func(o outcome) bool { return o.fault() != "" }
	switch {
	case slices.ContainsFunc(slices.Concat(out.Items, out.Relations), hasFault):
	case len(problems) > 0:
		return out, fmt.Errorf("%w: %s", errPayload, c.quote(problems[0].String()))
	case out.HasError:
		return out, errPayload
	case slices.ContainsFunc(out.Items, func(o outcome) bool { return !sysID.MatchString(o.SysID) }):
		return out, errors.New("the instance's reply has neither a sys_id nor an error for an item")
	}
	return out, nil
}

// inOrder gives the outcome of each of a payload's parts. One outcome may stand for several.
func inOrder(all []outcome, parts int) []outcome {
	ordered := make([]outcome, parts)
	for position, o := range all {
		if len(o.InputIndices) == 0 {
			o.InputIndices = []int{position}
		}
		for _, i := range o.InputIndices {
			if i >= 0 && i < parts {
				ordered[i] = o
			}
		}
	}
	return ordered
}

// removeRelation uses the Table API, since identify-and-reconcile only adds.
func (c *client) removeRelation(ctx context.Context, parent, relationType, child string) error {
	const table = "/table/cmdb_rel_ci"
	var found []struct {
		SysID  string `json:"sys_id"`
		Parent string `json:"parent"`
		Child  string `json:"child"`
		Type   string `json:"type.name"`
	}
	if err := c.call(ctx, http.MethodGet, table, url.Values{
		"sysparm_query": {"parent=" + parent + "^child=" + child}, "sysparm_fields": {"sys_id,parent,child,type.name"},
		"sysparm_exclude_reference_link": {"true"}, "sysparm_limit": {"100"},
	}, nil, &found); err != nil {
		return err
	}
	for _, r := range found {
		// An instance drops the part of a query that it can't read, and so may give other rows.
		if r.Parent != parent || r.Child != child || r.Type != relationType || !sysID.MatchString(r.SysID) {
			continue
		}
		err := c.call(ctx, http.MethodDelete, table+"/"+r.SysID, nil, nil, nil)
		if err != nil && statusOf(err) != http.StatusNotFound {
			return err
		}
	}
	return nil
}
