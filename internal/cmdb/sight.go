package cmdb

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Reach says which CIs of no stack a search finds, for a caller who doesn't see everything.
type Reach int

// The reaches. Each has the CIs of the caller's and their groups' stacks.
const (
	// Own has no others. It is for lists.
	Own Reach = iota
	// Near adds those that one of the caller's is related to, or refers to. It is for reading by id.
	Near
	// Unowned adds them all. It is for pools.
	Unowned
)

// sight is the CIs that a caller may see. It is nil for one who sees them all.
type sight struct {
	stacks []string
	// near is whole only after loadNear, which only a request that strays from the caller's own CIs has to pay for.
	near       []string
	nearLoaded bool
	unowned    bool
}

// small reports whether reading all the caller's CIs beats using an index on everybody's, which the planner is too ready to do.
func (v *sight) small() bool { return v != nil && !v.unowned && len(v.stacks) <= 200 }

func sightOf(ctx context.Context, db postgres.DB, caller auth.Caller, reach Reach) (v *sight, err error) {
	switch {
	case caller.SeesEveryStack():
		return nil, nil
	case caller.Name == "":
		return &sight{}, nil
	}
	var filter postgres.Filter
	filter.Add(caller.Sees(&filter, "s"))
	v = &sight{unowned: reach == Unowned}
	v.stacks, err = postgres.Column[string](ctx, db, `SELECT id FROM stacks s`+filter.Where(), planned(filter.Args...)...)
	return v, err
}

// planned puts first the mode that has PostgreSQL plan for these very values: which index is best depends on them.
func planned(args ...any) []any { return append([]any{pgx.QueryExecModeDescribeExec}, args...) }

// selectNear starts from the caller's CIs, or those of them in $3, so that its cost doesn't grow with all that a datacenter hosts.
const selectNear = `
	SELECT id FROM cis WHERE stack_id IS NULL AND id = ANY(ARRAY(
		SELECT DISTINCT other.id FROM cis mine, LATERAL (
			SELECT child::text FROM ci_relations WHERE parent = mine.id
			UNION ALL SELECT parent::text FROM ci_relations WHERE child = mine.id
			UNION ALL SELECT mine.attributes ->> name FROM unnest($2::text[]) name WHERE mine.attributes ? name OFFSET 0
		) other (id)
		WHERE mine.stack_id = ANY($1) AND ($3::text[] IS NULL OR mine.id = ANY($3))))`

func (s *Service) loadNear(ctx context.Context, db postgres.DB, v *sight) error {
	return s.addNear(ctx, db, v, nil)
}

// addNear adds what is near to those of these CIs that are the caller's; with nil, to all that are.
func (s *Service) addNear(ctx context.Context, db postgres.DB, v *sight, ids []string) error {
	if v == nil || v.nearLoaded || v.unowned {
		return nil
	}
	schema, err := s.Schema(ctx, db)
	if err != nil {
		return err
	}
	references := map[string]bool{}
	for _, class := range schema {
		for name, column := range class.Attributes {
			if column.Type == Reference {
				references[name] = true
			}
		}
	}
	near, err := postgres.Column[string](ctx, db, selectNear, planned(v.stacks, slices.Collect(maps.Keys(references)), ids)...)
	v.near, v.nearLoaded = append(v.near, near...), ids == nil
	return err
}

// settleNear makes v tell whether each of these CIs of no stack is near. Mostly the CIs at hand are enough for that.
func (s *Service) settleNear(ctx context.Context, db postgres.DB, v *sight, unowned, atHand []string) error {
	for _, from := range [][]string{atHand, nil} {
		if !slices.ContainsFunc(unowned, func(id string) bool { return !slices.Contains(v.near, id) }) {
			break
		}
		if err := s.addNear(ctx, db, v, from); err != nil {
			return err
		}
	}
	return nil
}

// lists gives the SQL that holds of the row of cis with that alias if a list may have it.
func (v *sight) lists(filter *postgres.Filter, alias string) string {
	sql := alias + ".stack_id = ANY(" + filter.Arg(v.stacks) + "::text[])"
	if v.unowned {
		return "(" + sql + " OR " + alias + ".stack_id IS NULL)"
	}
	return sql
}

// sees is lists, with the CIs that are near.
func (v *sight) sees(filter *postgres.Filter, alias string) string {
	return "(" + v.lists(filter, alias) + " OR " + alias + ".id = ANY(" + filter.Arg(v.near) + "::text[]))"
}

// hidden gives those of the values of some CIs that are the id of a CI or stack that the caller may not see.
func (s *Service) hidden(ctx context.Context, db postgres.DB, v *sight, of []string, values []any) (map[string]bool, error) {
	var ids []string
	for _, value := range values {
		if id, ok := value.(string); ok && postgres.IsID(id) {
			ids = append(ids, id)
		}
	}
	if ids == nil {
		return nil, nil
	}
	type stranger struct {
		ID      string
		Unowned bool
	}
	strangers, err := postgres.Rows[stranger](ctx, db, `
		SELECT id, stack_id IS NULL FROM cis WHERE id = ANY($1) AND (stack_id = ANY($2)) IS NOT TRUE
		UNION ALL SELECT id, false FROM stacks WHERE id = ANY($1) AND (id = ANY($2)) IS NOT TRUE`, ids, v.stacks)
	var unowned []string
	for _, other := range strangers {
		if other.Unowned {
			unowned = append(unowned, other.ID)
		}
	}
	if err == nil {
		err = s.settleNear(ctx, db, v, unowned, of)
	}
	hidden := map[string]bool{}
	for _, other := range strangers {
		hidden[other.ID] = !other.Unowned || !v.unowned && !slices.Contains(v.near, other.ID)
	}
	return hidden, err
}

// selectSeen is selectCIs for a caller. A reference to what they may not see is left out, as if it were not set.
func (s *Service) selectSeen(ctx context.Context, db postgres.DB, v *sight, clauses string, args ...any) ([]*CI, error) {
	cis, err := selectCIs(ctx, db, clauses, args...)
	if err != nil || v == nil {
		return cis, err
	}
	var values []any
	for _, ci := range cis {
		values = slices.AppendSeq(values, maps.Values(ci.Attributes))
	}
	hidden, err := s.hidden(ctx, db, v, idsOf(cis), values)
	if err != nil {
		return nil, err
	}
	for _, ci := range cis {
		maps.DeleteFunc(ci.Attributes, func(_ string, value any) bool {
			id, _ := value.(string)
			return hidden[id]
		})
	}
	return cis, nil
}

// Read gives one CI, live or retired, as the caller may see it.
func (s *Service) Read(ctx context.Context, caller auth.Caller, id string) (*CI, error) {
	ci, _, err := s.read(ctx, caller, id)
	return ci, err
}

func (s *Service) read(ctx context.Context, caller auth.Caller, id string) (*CI, *sight, error) {
	v, err := sightOf(ctx, s.pool, caller, Near)
	if err != nil {
		return nil, nil, err
	}
	cis, err := s.selectSeen(ctx, s.pool, v, `WHERE id = $1`, postgres.Text(id))
	if err == nil && len(cis) == 1 && cis[0].StackID == "" {
		err = s.loadNear(ctx, s.pool, v)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case len(cis) == 0 || v != nil && !slices.Contains(v.stacks, cis[0].StackID) && !slices.Contains(v.near, id):
		return nil, nil, noCI(id)
	}
	return cis[0], v, nil
}

func noCI(id string) error { return fault.New(fault.NotFound, "there is no CI %q", id) }

func idsOf(cis []*CI) []string {
	ids := make([]string, len(cis))
	for i, ci := range cis {
		ids[i] = ci.ID
	}
	return ids
}

// narrow keeps a statement, which reads these fields, to what the caller may see.
func (s *Service) narrow(ctx context.Context, db postgres.DB, st *statement, search Search, fields []string) (err error) {
	if st.sight, err = sightOf(ctx, db, search.Caller, search.Reach); err != nil {
		return err
	}
	v := st.sight
	if v == nil || v.unowned {
		st.undeclared, err = postgres.Column[string](ctx, db, `SELECT name FROM ci_undeclared_attributes`)
	}
	if v == nil || err != nil {
		return err
	}
	leadsAway := slices.ContainsFunc(fields, func(field string) bool {
		name, _, _ := strings.Cut(field, ".")
		column, err := st.column(name)
		return err != nil || column.Type == Reference
	})
	if leadsAway || search.Reach == Near {
		if err := s.loadNear(ctx, db, v); err != nil {
			return err
		}
	}
	if search.Reach == Near {
		st.Add(v.sees(st.Filter, "cis"))
	} else {
		st.Add(v.lists(st.Filter, "cis"))
	}
	if leadsAway && !v.unowned {
		// The names of others' attributes are hidden too.
		var filter postgres.Filter
		filter.Add(v.sees(&filter, "cis"))
		st.undeclared, err = postgres.Column[string](ctx, db, `SELECT name FROM ci_undeclared_attributes
			INTERSECT SELECT jsonb_object_keys(attributes) FROM cis`+filter.Where(), planned(filter.Args...)...)
	}
	return err
}
