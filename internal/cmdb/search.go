package cmdb

import (
	"context"
	"fmt"

	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// View gives the records of a read-only table that is kept outside the CMDB, as the caller may see them.
type View func(ctx context.Context, caller auth.Caller) ([]Record, error)

// AddView adds a table. Call it before the service is used.
func (s *Service) AddView(table string, view View) { s.views[table] = view }

// IsView reports whether a table is a View or a Table, and so no class.
func (s *Service) IsView(table string) bool { return s.views[table] != nil || s.tables[table] != nil }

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
	// WithLive names another class whose live CIs count among those of the table.
	WithLive string `json:"-"`
	// Columns may be asked about, though no class declares them and no CI has them yet.
	Columns []string `json:"-"`
	// HostedIn keeps the CIs that are hosted there.
	HostedIn Hosts `json:"-"`
	// Caller is who searches. Left out, nothing is found.
	Caller auth.Caller `json:"-"`
	Reach  Reach       `json:"-"`
	// OnlyOffered leaves out what only scans know of and no admin has offered, even if the caller sees everything.
	OnlyOffered bool `json:"-"`
}

// Hosts is the accounts, or their datacenters in one location, that a search is kept to.
type Hosts struct {
	// Only turns the condition on. With no AccountIDs, nothing is then found.
	Only       bool
	AccountIDs []string
	// Location is empty for all of the accounts' locations.
	Location string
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
		return st.selectRecords(ctx, db, clauses)
	}
	cis, err := s.selectMatches(ctx, db, st, clauses)
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(cis))
	for i, ci := range cis {
		records[i] = ci.Record()
	}
	return records, nil
}

// Count gives how many records a search finds, whatever its limit.
func (s *Service) Count(ctx context.Context, db postgres.DB, search Search) (int, error) {
	st, err := s.prepare(ctx, db, search)
	if err != nil {
		return 0, err
	}
	return st.count(ctx, db)
}

// Aggregate is COUNT, SUM, AVG, MIN or MAX of a field. COUNT may have none.
type Aggregate struct {
	Function string `json:"function"`
	Field    string `json:"field"`
}

// Aggregate gives a row for each group of a search's records: its values of groupBy, then the aggregates, as text.
func (s *Service) Aggregate(
	ctx context.Context, db postgres.DB, search Search, groupBy []string, aggregates []Aggregate,
) ([][]*string, error) {
	st, err := s.prepare(ctx, db, search)
	if err != nil {
		return nil, err
	}
	g := grouping{statement: st, inner: []string{"1"}}
	for _, field := range groupBy {
		if err := g.addKey(field); err != nil {
			return nil, err
		}
	}
	for _, aggregate := range aggregates {
		if err := g.addAggregate(aggregate); err != nil {
			return nil, err
		}
	}
	return g.run(ctx, db, search.Limit)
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
