package cmdb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// statement is a search as SQL.
type statement struct {
	compiler
	from  string
	order []Sort
}

func (st statement) args() []any { return postgres.Planned(st.Args...) }

func (s *Service) prepare(ctx context.Context, db postgres.DB, search Search) (st statement, err error) {
	query, err := parseQuery(search.Query)
	if err != nil {
		return st, err
	}
	st = statement{compiler: compiler{Filter: &postgres.Filter{}}, order: slices.Concat(search.Order, query.order)}
	switch {
	case s.views[search.Table] != nil:
		err = st.fromView(ctx, search.Caller, s.views[search.Table])
	case s.tables[search.Table] != nil:
		required := search
		if len(query.parts) == 1 {
			required.AllOf = slices.Concat(search.AllOf, query.parts[0])
		}
		err = s.fromTable(ctx, db, &st, required)
	default:
		err = s.fromClass(ctx, db, &st, search, slices.Concat(append(query.parts, search.AllOf)...))
	}
	if err != nil {
		return st, err
	}
	sql, err := st.allOf(search.AllOf)
	if err != nil {
		return st, err
	}
	st.Add(sql)
	parts := make([]string, len(query.parts))
	for i, part := range query.parts {
		if parts[i], err = st.allOf(part); err != nil {
			return st, err
		}
	}
	if len(parts) > 0 {
		st.Add("(" + strings.Join(parts, " OR ") + ")")
	}
	return st, nil
}

// inStack and afterID add no condition for an empty id.
func (st statement) inStack(id string) { st.AddIf("stack_id = ?", id) }
func (st statement) afterID(id string) { st.AddIf("id > ?", id) }

// heldAs keeps the CIs by whose they are.
func (st statement) heldAs(query Query) {
	st.AddIf("stack_id IN (SELECT id FROM stacks WHERE owner = ?)", query.Owner)
	st.AddIf("stack_id IN (SELECT id FROM stacks WHERE group_name = ?)", query.Group)
	st.AddIf("id IN (SELECT ci_id FROM ci_sightings WHERE account_id = ?)", query.AccountID)
	if query.Unowned {
		st.Add("unowned")
	}
}

// onlyWholes leaves out the CIs that their part_of contains. In any other, that attribute is a user's own.
func (st statement) onlyWholes() {
	st.Add(`(attributes->>'`+PartOf+`' IS NULL OR NOT EXISTS (
		SELECT FROM ci_relations
		WHERE parent = (cis.attributes->>'`+PartOf+`') COLLATE "C" AND type = ? AND child = cis.id
		OFFSET 0))`, Contains)
}

func (st *statement) fromView(ctx context.Context, caller auth.Caller, view View) error {
	records, err := view(ctx, caller)
	if err != nil {
		return err
	}
	st.visible = &visibility{everything: true} // a view gives only what the caller may see
	rows := make([]any, len(records))
	for i, record := range records {
		rows[i], st.undeclared = jsonval.MapWithKeys(record, storable, postgres.Text), defs.Keys(record)
	}
	st.from = " FROM jsonb_array_elements(" + st.Arg(jsonval.Text(rows)) +
		"::text::jsonb) WITH ORDINALITY AS records (attributes, id)"
	return nil
}

func (s *Service) fromClass(
	ctx context.Context, db postgres.DB, st *statement, search Search, groups [][]Condition,
) (err error) {
	if st.schema, err = s.Schema(ctx, db); err != nil {
		return err
	}
	if st.class, err = st.schema.Class(search.Table); err != nil {
		return err
	}
	if search.WithLive != "" {
		st.guests = st.schema.withDescendants(search.WithLive)
	}
	var fields []string
	for _, condition := range slices.Concat(groups...) {
		fields = append(fields, condition.Field)
		if strings.HasSuffix(condition.Operator, "SAMEAS") || strings.HasSuffix(condition.Operator, "_FIELD") {
			fields = append(fields, condition.Value)
		}
	}
	for _, order := range st.order {
		fields = append(fields, order.Field)
	}
	if err := s.restrictToCaller(ctx, db, st, search, fields); err != nil {
		return err
	}
	if search.OnlyOffered {
		st.Add(offeredSQL("cis"))
	}
	st.from, st.undeclared = " FROM cis", append(st.undeclared, search.Columns...)
	switch classes := st.schema.withDescendants(st.class); {
	case st.class == RootClass:
	case st.guests != nil:
		st.Add("(class = ANY(?) OR class = ANY(?) AND NOT retired)", classes, st.guests)
	case len(classes) == 1:
		// An equality, unlike a list of one, lets the index give the order too.
		st.Add("class = ?", st.class)
	default:
		st.Add("class = ANY(?)", classes)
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
	if search.HostedIn.Only {
		st.Add(`EXISTS (
			WITH RECURSIVE hosts (id) AS (
				SELECT cis.id UNION SELECT child FROM ci_relations JOIN hosts ON parent = hosts.id AND type = ?
			) SELECT FROM hosts JOIN cis host USING (id) WHERE host.identity = ANY(?))`,
			HostedOn, st.schema.hosts(search.HostedIn))
	}
	return nil
}

// restrictToCaller keeps a statement, which reads these fields, to what the caller may see.
func (s *Service) restrictToCaller(
	ctx context.Context, db postgres.DB, st *statement, search Search, fields []string,
) error {
	v, err := visibilityOf(ctx, db, search.Caller, search.Reach)
	if err != nil {
		return err
	}
	st.visible = v
	if v.everything || v.stackless {
		if st.undeclared, err = undeclaredAttributes(ctx, db); err != nil {
			return err
		}
	}
	if v.everything {
		return nil
	}
	// An attribute that no class declares may hold an id too.
	followsReference := slices.ContainsFunc(fields, func(field string) bool {
		name, _, _ := strings.Cut(field, ".")
		column, err := st.column(name)
		return err != nil || column.Type == Reference
	})
	if followsReference || search.Reach == Near {
		if err := s.addNear(ctx, db, v, nearTo{all: true}); err != nil {
			return err
		}
	}
	if search.Reach == Near {
		st.Add(v.visibleSQL(st.Filter, "cis"))
	} else {
		st.Add(v.listedSQL(st.Filter, "cis"))
	}
	if !followsReference || v.stackless {
		return nil
	}
	st.undeclared, err = visibleUndeclaredAttributes(ctx, db, v)
	return err
}

// hosts gives the identities of a search's accounts or, with a location, of their datacenters.
func (s Schema) hosts(in Hosts) (hosts []string) {
	for _, id := range in.AccountIDs {
		account := byObjectID(AccountClass, id)
		if in.Location == "" {
			hosts = append(hosts, s.identities([]Link{account})...)
			continue
		}
		for _, location := range []string{in.Location, Global} {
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
		if order.Descending {
			keys = append(keys, key+" DESC NULLS LAST")
		} else {
			keys = append(keys, key+" NULLS FIRST")
		}
	}
	id := "id"
	if st.table != nil {
		id = st.table.Order
	} else if st.visible.isSmall() {
		id = "id || ''" // in this form, no index serves it
	}
	return fmt.Sprintf("%s ORDER BY %s LIMIT %d OFFSET %d",
		st.Where(), strings.Join(append(keys, id), ", "), limit, offset), nil
}

// selectMatches runs a statement on a class.
func (s *Service) selectMatches(ctx context.Context, db postgres.DB, st statement, clauses string) ([]*CI, error) {
	cis, err := selectCIs(ctx, db, clauses, st.args()...)
	if err != nil {
		return nil, err
	}
	if err := s.hideReferences(ctx, db, st.visible, cis...); err != nil {
		return nil, err
	}
	return cis, nil
}

// selectRecords runs a statement on a view or a Table.
func (st statement) selectRecords(ctx context.Context, db postgres.DB, clauses string) ([]Record, error) {
	sql := "SELECT attributes" + st.from + clauses
	if st.table != nil {
		// In this form, no JSON is made of the rows that an offset skips.
		page := "SELECT *" + st.from + clauses
		if st.table.page != nil {
			page = st.table.page(st.Filter, st.from+clauses)
		}
		sql = "SELECT to_jsonb(page) FROM (" + page + ") page"
	}
	texts, err := postgres.Column[[]byte](ctx, db, sql, st.args()...)
	if err != nil {
		return nil, fmt.Errorf("searching a view: %w", err)
	}
	records := make([]Record, len(texts))
	for i, text := range texts {
		if err := jsonval.Unmarshal(text, &records[i]); err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (st statement) count(ctx context.Context, db postgres.DB) (int, error) {
	var count int
	err := db.QueryRow(ctx, "SELECT count(*)"+st.from+st.Where(), st.args()...).Scan(&count)
	return count, fault.Wrap(err, "counting records")
}

// grouping compiles a query that reads fields from a search's records, and groups them.
type grouping struct {
	statement
	// inner are the columns that are read from each record, outer those of each group, and keys what it is grouped by.
	inner, outer, keys []string
}

// addColumn gives the name under which the outer query reads the SQL's value.
func (g *grouping) addColumn(sql string) string {
	name := fmt.Sprint("c", len(g.inner))
	g.inner = append(g.inner, sql+" AS "+name)
	return name
}

func (g *grouping) addKey(field string) error {
	sql, _, err := g.value(field, 0)
	if err != nil {
		return err
	}
	name := g.addColumn(sql)
	g.outer, g.keys = append(g.outer, name+"::text"), append(g.keys, name)
	return nil
}

func (g *grouping) addAggregate(a Aggregate) error {
	function := strings.ToLower(a.Function)
	if function == "count" {
		g.outer = append(g.outer, "count(*)::text")
		return nil
	}
	sql, o, err := g.value(a.Field, 0)
	if err != nil {
		return err
	}
	// An attribute of no declared type is taken as a number.
	if o.Type == "" && o.path != nil {
		sql, o.Type = g.number(operand{own: sql}), Number
	}
	call := function + "(" + g.addColumn(sql) + ")"
	switch isNumber := o.Type == Integer || o.Type == Number; {
	case isNumber && slices.Contains([]string{"sum", "avg", "min", "max"}, function):
		g.outer = append(g.outer, "trim_scale("+call+")::text")
	case function == "min" || function == "max":
		g.outer = append(g.outer, call)
	default:
		return fault.New(fault.Invalid,
			"%s of %s can't be worked out: there are COUNT, MIN and MAX, and for numbers SUM and AVG",
			a.Function, a.Field)
	}
	return nil
}

func (g *grouping) run(ctx context.Context, db postgres.DB, limit int) ([][]*string, error) {
	list := func(parts ...[]string) string { return strings.Join(slices.Concat(parts...), ", ") }
	sql := fmt.Sprintf("SELECT ARRAY[%s]::text[] FROM (SELECT %s%s%s) picked GROUP BY %s ORDER BY %s LIMIT %d",
		list(g.outer), list(g.inner), g.from, g.Where(), list([]string{"()"}, g.keys), list(g.keys,
			[]string{"1"}), limit)
	rows, err := postgres.Column[[]*string](ctx, db, sql, g.args()...)
	return rows, fault.Wrap(err, "aggregating records")
}
