// Package cmdb keeps the configuration items: it identifies what processors report, relates it,
// retires what is gone, and answers queries.
package cmdb

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strconv"
	"time"

	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// CI is a configuration item.
type CI struct {
	ID           string            `json:"id"`
	Class        string            `json:"class"`
	Name         string            `json:"name"`
	ObjectID     string            `json:"object_id"`
	StackID      string            `json:"stack_id,omitempty"`
	Address      string            `json:"address" doc:"The address of its resource in the stack, if it has one."`
	ResourceType string            `json:"resource_type,omitempty"`
	Owner        string            `json:"owner,omitempty" doc:"That of its stack."`
	Group        string            `json:"group,omitempty" doc:"That of its stack."`
	Unowned      bool              `json:"unowned" doc:"Whether a scan has found its resource, and no stack has that."`
	LastSeen     *time.Time        `json:"last_seen,omitempty" doc:"When a scan last found its resource."`
	Retired      bool              `json:"retired"`
	Drifted      bool              `json:"drifted" doc:"Whether a drift check has found its resource changed or gone, or a scan has found it gone."`
	Attributes   map[string]any    `json:"attributes"`
	Sources      map[string]string `json:"sources,omitempty" doc:"Where each attribute is from: order, scan, user NAME or source NAME. Left out of lists."`
	CreatedAt    time.Time         `json:"created_at"`
	UpdatedAt    time.Time         `json:"updated_at"`

	identity, resourceID string
	sources              map[string]source
	// hidden is set for one that requesters couldn't see before a scan made it, or took it up again.
	hidden bool
}

// Record is a row of a table, as expressions and scripts read it.
type Record = map[string]any

// Record gives the CI's attributes together with its own columns.
func (ci *CI) Record() Record {
	record := maps.Clone(ci.Attributes)
	maps.Copy(record, Record{
		"sys_id": ci.ID, "sys_class_name": ci.Class, "name": ci.Name, "object_id": ci.ObjectID,
		"stack_id": ci.StackID, "address": ci.Address,
		"sys_created_on": ci.CreatedAt.UTC().Format(time.DateTime),
		"sys_updated_on": ci.UpdatedAt.UTC().Format(time.DateTime),
	})
	return record
}

// WithSources fills in Sources.
func (ci *CI) WithSources() *CI {
	ci.Sources = map[string]string{}
	reporter := FromOrder
	if ci.isScanned() || ci.hidden {
		reporter = FromScan
	}
	for _, name := range append(defs.Keys(ci.Attributes), "name") {
		ci.Sources[name] = cmp.Or(ci.sources[name].By, reporter)
	}
	return ci
}

// Query narrows a list of CIs.
type Query struct {
	// StackID keeps the CIs of that stack's managed resources.
	StackID string
	// Class includes the classes below it.
	Class string
	// Encoded is an encoded query.
	Encoded string
	// Text is a part of the name, the object_id, the address in a stack, an IP address or the DNS name.
	Text    string
	Retired bool
	// OnlyWholes leaves out what is folded under another CI.
	OnlyWholes bool
	// Unowned keeps what a scan has found and no stack has.
	Unowned bool
	// Owner and Group keep the CIs of the stacks that have them.
	Owner, Group string
	// AccountID, if set, keeps what the scans of that account have found.
	AccountID string
}

// List gives CIs, oldest first unless the query orders them.
func (s *Service) List(
	ctx context.Context, caller auth.Caller, query Query, page postgres.Page,
) (list postgres.List[*CI], err error) {
	search := Search{Table: FullName(cmp.Or(query.Class, RootClass)), Query: query.Encoded, Scope: Live, Caller: caller}
	if query.Retired {
		search.Scope = Retired
	}
	after, err := page.After()
	if err != nil {
		return list, err
	}
	st, err := s.prepare(ctx, s.pool, search)
	if err != nil {
		return list, blameParameter(err, st)
	}
	st.inStack(query.StackID)
	st.heldAs(query)
	if query.OnlyWholes {
		st.onlyWholes()
	}
	if err := st.keepHolding(ctx, s.pool, query.Text, search.Scope); err != nil {
		return list, err
	}
	// In another order than that of the ids, the cursor counts the CIs before.
	offset, key := 0, func(ci *CI) string { return ci.ID }
	if len(st.order) == 0 {
		st.afterID(after)
	} else {
		offset, _ = strconv.Atoi(after)
		offset = max(0, offset)
		key = func(*CI) string { return strconv.Itoa(offset + page.Limit) }
	}
	clauses, err := st.clauses(page.Limit+1, offset)
	if err != nil {
		return list, blameParameter(err, st)
	}
	cis, err := s.selectMatches(ctx, s.pool, st, clauses)
	return postgres.Cut(page, cis, key), err
}

// blameParameter says which parameter of a list is wrong.
func blameParameter(err error, st statement) error {
	switch {
	case fault.CodeOf(err) != fault.Invalid:
		return err
	case st.schema != nil && st.class == "":
		return fault.At("class", "%s", err)
	}
	return fault.At("query", "%s", err)
}

// InStack finds the live CI of a stack that has the given address or, failing that, name.
func InStack(ctx context.Context, db postgres.DB, stackID, alias string) (*CI, error) {
	for _, column := range []string{"address", "name"} {
		cis, err := selectInStack(ctx, db, stackID, column, alias)
		switch {
		case err != nil:
			return nil, err
		case len(cis) == 1:
			return cis[0], nil
		case len(cis) > 1:
			return nil, fmt.Errorf("several of the stack's CIs have the %s %q", column, alias)
		}
	}
	return nil, fmt.Errorf("the stack has no CI with the name or address %q", alias)
}

// Relation joins two CIs.
type Relation struct {
	Type   string `json:"type"`
	Parent string `json:"parent"`
	Child  string `json:"child"`
}

// Relations lists the relations that a CI has, as parent or as child, with others that the caller may see.
func (s *Service) Relations(
	ctx context.Context, caller auth.Caller, id string, page postgres.Page,
) (list postgres.List[Relation], err error) {
	_, v, err := s.read(ctx, caller, id)
	if err != nil {
		return list, err
	}
	// For a CI of no stack, read has found all that is near already.
	if err := s.addNear(ctx, s.pool, v, nearTo{ids: []string{id}}); err != nil {
		return list, err
	}
	return listRelations(ctx, s.pool, v, id, page)
}
