package cmdb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Aggregate is COUNT, SUM, AVG, MIN or MAX of a field. COUNT may have none.
type Aggregate struct {
	Function string `json:"function"`
	Field    string `json:"field"`
}

// Aggregate gives a row for each group of a search's records: its values of groupBy, then the aggregates, as text.
func (s *Service) Aggregate(ctx context.Context, db postgres.DB, search Search, groupBy []string, aggregates []Aggregate) ([][]*string, error) {
	st, err := s.prepare(ctx, db, search)
	if err != nil {
		return nil, err
	}
	inner, outer, keys := []string{"1"}, []string{}, []string{"()"}
	column := func(field string) (name string, o operand) {
		var sql string
		if err == nil {
			sql, o, err = st.value(field, 0)
		}
		if name = fmt.Sprint("c", len(inner)); o.Type == "" && o.path != nil && len(outer) >= len(groupBy) {
			sql, o.Type = st.number(operand{own: sql}), Number
		}
		inner = append(inner, sql+" AS "+name)
		return name, o
	}
	for _, field := range groupBy {
		name, _ := column(field)
		outer, keys = append(outer, name+"::text"), append(keys, name)
	}
	for _, a := range aggregates {
		function := strings.ToLower(a.Function)
		if function == "count" {
			outer = append(outer, "count(*)::text")
			continue
		}
		name, o := column(a.Field)
		switch isNumber := o.Type == Integer || o.Type == Number; {
		case isNumber && slices.Contains([]string{"sum", "avg", "min", "max"}, function):
			outer = append(outer, "trim_scale("+function+"("+name+"))::text")
		case function == "min" || function == "max":
			outer = append(outer, function+"("+name+")")
		default:
			err = cmp.Or(err, fault.New(fault.Invalid, "%s of %s can't be worked out: there are COUNT, MIN and MAX, and for numbers SUM and AVG", a.Function, a.Field))
		}
	}
	if err != nil {
		return nil, err
	}
	return postgres.Column[[]*string](ctx, db, fmt.Sprintf("SELECT ARRAY[%s]::text[] FROM (SELECT %s%s%s) picked GROUP BY %s ORDER BY %s LIMIT %d",
		strings.Join(outer, ", "), strings.Join(inner, ", "), st.from, st.Where(), strings.Join(keys, ", "),
		strings.Join(append(keys[1:], "1"), ", "), search.Limit), st.args()...)
}
