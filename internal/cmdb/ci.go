// Package cmdb keeps the configuration items: it identifies what processors report, relates it,
// retires what is gone, and answers queries.
package cmdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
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
	Address      string            `json:"address" doc:"The Terraform address of its resource, if it has one."`
	ResourceType string            `json:"resource_type,omitempty"`
	Retired      bool              `json:"retired"`
	Drifted      bool              `json:"drifted" doc:"Whether its stack's last drift check found its resource changed or gone."`
	Attributes   map[string]any    `json:"attributes"`
	Sources      map[string]string `json:"sources,omitempty" doc:"Where each attribute is from: order, user NAME or source NAME. Left out of lists."`
	CreatedAt    time.Time         `json:"created_at"`
	UpdatedAt    time.Time         `json:"updated_at"`

	identity, resourceID string
	sources              map[string]source
}

// Record is a row of a table, as expressions and scripts read it.
type Record = map[string]any

// Record gives the CI's attributes together with its own columns.
func (ci *CI) Record() Record {
	record := maps.Clone(ci.Attributes)
	maps.Copy(record, Record{
		"sys_id": ci.ID, "sys_class_name": ci.Class, "name": ci.Name, "object_id": ci.ObjectID, "stack_id": ci.StackID, "address": ci.Address,
		"sys_created_on": ci.CreatedAt.UTC().Format(time.DateTime), "sys_updated_on": ci.UpdatedAt.UTC().Format(time.DateTime),
	})
	return record
}

// WithSources fills in Sources.
func (ci *CI) WithSources() *CI {
	ci.Sources = map[string]string{}
	for _, name := range append(defs.Keys(ci.Attributes), "name") {
		ci.Sources[name] = cmp.Or(ci.sources[name].By, FromOrder)
	}
	return ci
}

func selectCIs(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]*CI, error) {
	rows, _ := db.Query(ctx, `
		SELECT id, class, name, object_id, coalesce(stack_id, ''), address, resource_type, retired, drifted, attributes,
		       created_at, updated_at, coalesce(identity, ''), resource_id, sources
		FROM cis `+clauses, args...)
	cis, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*CI, error) {
		var ci CI
		var attributes, sources []byte
		if err := row.Scan(&ci.ID, &ci.Class, &ci.Name, &ci.ObjectID, &ci.StackID, &ci.Address, &ci.ResourceType,
			&ci.Retired, &ci.Drifted, &attributes, &ci.CreatedAt, &ci.UpdatedAt, &ci.identity, &ci.resourceID, &sources); err != nil {
			return nil, err
		}
		return &ci, errors.Join(jsonval.Unmarshal(attributes, &ci.Attributes), jsonval.Unmarshal(sources, &ci.sources))
	})
	if err != nil {
		return nil, fmt.Errorf("reading CIs: %w", err)
	}
	return cis, nil
}

// Query narrows a list of CIs.
type Query struct {
	// StackID keeps the CIs of that stack's managed resources.
	StackID string
	// Class includes the classes below it.
	Class string
	// Encoded is an encoded query.
	Encoded string
	// Text is a part of the name, or the whole object_id.
	Text    string
	Retired bool
}

// List gives CIs, oldest first unless the query orders them.
func (s *Service) List(ctx context.Context, caller auth.Caller, query Query, page postgres.Page) (list postgres.List[*CI], err error) {
	search := Search{Table: FullName(cmp.Or(query.Class, RootClass)), Query: query.Encoded, Scope: Live, Caller: caller}
	if query.Text != "" {
		search.AllOf = [][]Condition{{{Field: "name", Operator: "LIKE", Value: query.Text}, {Field: "object_id", Value: query.Text}}}
	}
	if query.Retired {
		search.Scope = Retired
	}
	after, err := page.After()
	if err != nil {
		return list, err
	}
	st, err := s.prepare(ctx, s.pool, search)
	if err != nil {
		return list, locate(err, st)
	}
	st.AddIf("stack_id = ?", query.StackID)
	// In another order than that of the ids, the cursor counts the CIs before.
	offset, key := 0, func(ci *CI) string { return ci.ID }
	if len(st.order) == 0 {
		st.AddIf("id > ?", after)
	} else {
		offset, _ = strconv.Atoi(after)
		offset = max(0, offset)
		key = func(*CI) string { return strconv.Itoa(offset + page.Limit) }
	}
	clauses, err := st.clauses(page.Limit+1, offset)
	if err != nil {
		return list, locate(err, st)
	}
	cis, err := s.selectSeen(ctx, s.pool, st.sight, clauses, st.args()...)
	return postgres.Cut(page, cis, key), err
}

// locate says which parameter of a list is wrong.
func locate(err error, st statement) error {
	switch {
	case fault.CodeOf(err) != fault.Invalid:
		return err
	case st.schema != nil && st.class == "":
		return fault.At("class", "%s", err)
	}
	return fault.At("query", "%s", err)
}

// Get reads one CI, live or retired, for cmpd itself. Read is for users.
func Get(ctx context.Context, db postgres.DB, id string) (*CI, error) {
	cis, err := selectCIs(ctx, db, `WHERE id = $1`, postgres.Text(id))
	if err != nil {
		return nil, err
	}
	if len(cis) == 0 {
		return nil, noCI(id)
	}
	return cis[0], nil
}

// InStack finds the live CI of a stack that has the given address or, failing that, name.
func InStack(ctx context.Context, db postgres.DB, stackID, alias string) (*CI, error) {
	for _, column := range []string{"address", "name"} {
		cis, err := selectCIs(ctx, db, `WHERE stack_id = $1 AND NOT retired AND `+column+` = $2 LIMIT 2`, stackID, postgres.Text(alias))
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
func (s *Service) Relations(ctx context.Context, caller auth.Caller, id string, page postgres.Page) (list postgres.List[Relation], err error) {
	_, v, err := s.read(ctx, caller, id)
	// Of a CI of no stack, read has loaded all that is near.
	if err == nil {
		err = s.addNear(ctx, s.pool, v, []string{id})
	}
	if err != nil {
		return list, err
	}
	var filter postgres.Filter
	from := "ci_relations"
	if v == nil {
		filter.Add("(parent = ? OR child = ?)", id, id)
	} else {
		from = fmt.Sprintf(`(
			SELECT r.* FROM ci_relations r JOIN cis ON id = child WHERE parent = %s AND %s
			UNION SELECT r.* FROM ci_relations r JOIN cis ON id = parent WHERE child = %[1]s AND %[2]s) seen`, filter.Arg(id), v.sees(&filter, "cis"))
	}
	clauses, err := filter.Paged(page, "parent || child || type", false)
	if err != nil {
		return list, err
	}
	relations, err := postgres.Rows[Relation](ctx, s.pool, `SELECT type, parent, child FROM `+from+clauses, planned(filter.Args...)...)
	return postgres.Cut(page, relations, func(r Relation) string { return r.Parent + r.Child + r.Type }), err
}
