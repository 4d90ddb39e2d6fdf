package cmdb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// View gives the records of a read-only table that is kept outside the CMDB, as the caller may see them.
type View func(ctx context.Context, caller auth.Caller) ([]Record, error)

// AddView adds a table. Call it before the service is used.
func (s *Service) AddView(table string, view View) { s.views[table] = view }

// IsView reports whether a table is a view.
func (s *Service) IsView(table string) bool { return s.views[table] != nil }

// Scope says which CIs a search looks at.
type Scope int

// The scopes.
const (
	// LiveUnlessAsked leaves out retired CIs, unless a condition is about sys_id, install_status or operational_status.
	LiveUnlessAsked Scope = iota
	Live
	Retired
	LiveAndRetired
)

// Search picks records of a table: a class, with those below it, or a view.
type Search struct {
	Table string `json:"table"`
	// Query is an encoded query. Besides it, one condition of each group in AllOf must hold.
	Query  string        `json:"query"`
	AllOf  [][]Condition `json:"all_of"`
	Order  []Sort        `json:"order"`
	Limit  int           `json:"limit"`
	Offset int           `json:"offset"`
	Scope  Scope         `json:"-"`
	// AccountIDs, unless it is nil, and with it Location, keep the CIs that are hosted there.
	AccountIDs []string `json:"-"`
	Location   string   `json:"-"`
	// Caller is who searches. Left out, nothing is found.
	Caller auth.Caller `json:"-"`
	Reach  Reach       `json:"-"`
}

// statement is a search as SQL.
type statement struct {
	compiler
	from  string
	order []Sort
}

func (st statement) args() []any { return planned(st.Args...) }

func (s *Service) prepare(ctx context.Context, db postgres.DB, search Search) (st statement, err error) {
	query, err := parseQuery(search.Query)
	if err != nil {
		return st, err
	}
	st = statement{compiler: compiler{Filter: &postgres.Filter{}}, order: slices.Concat(search.Order, query.order)}
	if view := s.views[search.Table]; view != nil {
		err = st.fromView(ctx, search.Caller, view)
	} else {
		err = s.fromClass(ctx, db, &st, search, slices.Concat(append(query.parts, search.AllOf)...))
	}
	if err != nil {
		return st, err
	}
	sql, err := st.allOf(search.AllOf)
	st.Add(sql)
	parts := make([]string, len(query.parts))
	for i, part := range query.parts {
		if err == nil {
			parts[i], err = st.allOf(part)
		}
	}
	if len(parts) > 0 {
		st.Add("(" + strings.Join(parts, " OR ") + ")")
	}
	return st, err
}

func (st *statement) fromView(ctx context.Context, caller auth.Caller, view View) error {
	records, err := view(ctx, caller)
	rows := make([]any, len(records))
	for i, record := range records {
		rows[i], st.undeclared = jsonval.MapWithKeys(record, storable, postgres.Text), defs.Keys(record)
	}
	st.from = " FROM jsonb_array_elements(" + st.Arg(jsonval.Text(rows)) + "::text::jsonb) WITH ORDINALITY AS records (attributes, id)"
	return err
}

func (s *Service) fromClass(ctx context.Context, db postgres.DB, st *statement, search Search, groups [][]Condition) (err error) {
	if st.schema, err = s.Schema(ctx, db); err != nil {
		return err
	}
	if st.class, err = st.schema.Class(search.Table); err != nil {
		return err
	}
	var fields []string
	for _, condition := range slices.Concat(groups...) {
		fields = append(fields, condition.Field)
	}
	for _, order := range st.order {
		fields = append(fields, order.Field)
	}
	if err := s.narrow(ctx, db, st, search, fields); err != nil {
		return err
	}
	if st.from = " FROM cis"; st.class != RootClass {
		// An equality, unlike a list of one, lets the index give the order too.
		if classes := st.schema.withDescendants(st.class); len(classes) == 1 {
			st.Add("class = ?", st.class)
		} else {
			st.Add("class = ANY(?)", classes)
		}
	}
	asksForRetired := slices.ContainsFunc(slices.Concat(groups...), func(c Condition) bool {
		return c.Field == "sys_id" || c.Field == "install_status" || c.Field == "operational_status"
	})
	switch {
	case search.Scope == Retired:
		st.Add("retired")
	case search.Scope == Live || search.Scope == LiveUnlessAsked && !asksForRetired:
		st.Add("NOT retired")
	}
	if search.AccountIDs != nil {
		st.Add(`EXISTS (
			WITH RECURSIVE hosts (id) AS (
				SELECT cis.id UNION SELECT child FROM ci_relations JOIN hosts ON parent = hosts.id AND type = ?
			) SELECT FROM hosts JOIN cis host USING (id) WHERE host.identity = ANY(?))`, HostedOn, st.schema.hosts(search))
	}
	return nil
}

// hosts gives the identities of a search's accounts or, with a location, of their datacenters.
func (s Schema) hosts(search Search) (hosts []string) {
	for _, id := range search.AccountIDs {
		account := byObjectID(AccountClass, id)
		if search.Location == "" {
			hosts = append(hosts, s.identities([]Link{account})...)
			continue
		}
		for _, location := range []string{search.Location, Global} {
			hosts = append(hosts, s.identities([]Link{account, byObjectID(DatacenterClass, location)})[1])
		}
	}
	return hosts
}

// clauses gives the SQL from WHERE on. Records that sort the same come oldest first.
func (st statement) clauses(limit, offset int) (string, error) {
	var keys []string
	for _, order := range st.order {
		key, o, err := st.value(order.Field, 0)
		if err != nil {
			return "", err
		}
		if o.Type != Integer && o.Type != Number {
			key = "lower(" + key + ")"
		}
		keys = append(keys, key+map[bool]string{false: " NULLS FIRST", true: " DESC NULLS LAST"}[order.Descending])
	}
	id := "id"
	if st.sight.small() {
		id = "id || ''" // in this form, no index serves it
	}
	return fmt.Sprintf("%s ORDER BY %s LIMIT %d OFFSET %d", st.Where(), strings.Join(append(keys, id), ", "), limit, offset), nil
}

// Search gives up to search.Limit records. What is wrong with the search is an Invalid error.
func (s *Service) Search(ctx context.Context, db postgres.DB, search Search) ([]Record, error) {
	st, err := s.prepare(ctx, db, search)
	if err != nil {
		return nil, err
	}
	clauses, err := st.clauses(search.Limit, search.Offset)
	if err != nil {
		return nil, err
	}
	if st.class == "" {
		texts, err := postgres.Column[[]byte](ctx, db, "SELECT attributes"+st.from+clauses, st.args()...)
		records := make([]Record, len(texts))
		for i, text := range texts {
			err = cmp.Or(err, jsonval.Unmarshal(text, &records[i]))
		}
		return records, err
	}
	cis, err := s.selectSeen(ctx, db, st.sight, clauses, st.args()...)
	records := make([]Record, len(cis))
	for i, ci := range cis {
		records[i] = ci.Record()
	}
	return records, err
}

// Count gives how many records a search finds, whatever its limit.
func (s *Service) Count(ctx context.Context, db postgres.DB, search Search) (count int, err error) {
	st, err := s.prepare(ctx, db, search)
	if err == nil {
		err = db.QueryRow(ctx, "SELECT count(*)"+st.from+st.Where(), st.args()...).Scan(&count)
	}
	return count, err
}

// CheckTable reports a table that a definition names and that doesn't exist.
func (s *Service) CheckTable(ctx context.Context, c *defs.Checker, location, table string) {
	if !s.IsView(table) {
		s.UseClass(ctx, c, location, table)
	}
}

// Walk follows a path from a record. Where a value is the id of a CI, the path goes on in that CI.
// It gives the last record that it reaches, and what is left of the path.
func Walk(ctx context.Context, db postgres.DB, record Record, path []string) (Record, []string, error) {
	if len(path) > 1 {
		if id, ok := record[path[0]].(string); ok && postgres.IsID(id) {
			ci, err := Get(ctx, db, id)
			if err != nil {
				return nil, nil, fmt.Errorf("following %s: %w", path[0], err)
			}
			return Walk(ctx, db, ci.Record(), path[1:])
		}
	}
	return record, path, nil
}
