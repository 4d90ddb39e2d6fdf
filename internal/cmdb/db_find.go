package cmdb

import (
	"context"
	"fmt"
	"strings"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

const (
	// searchText is what the index cis_trigrams is made from.
	searchText = `ci_search_text(name, object_id, address, attributes)`
	// holdsText takes the text.
	holdsText = `strpos(` + searchText + `, lower(?)) > 0`
	// sampleSize is how many CIs are read before the index is asked.
	sampleSize = 2000
	// hasTrigrams takes the text, and a step. It asks the index for every so many of its trigrams, from the last.
	hasTrigrams = `trigrams(` + searchText + `) @> ARRAY(
		SELECT every[i] FROM trigrams(lower(?)) every, generate_series(cardinality(every), 1, -?::int) i)`
)

// selectExactMatches gives the ids of CIs that have the text as the whole of a field, or as the start of their id.
// Each field has an index for that, which holds the retired CIs too.
func selectExactMatches(ctx context.Context, db postgres.DB, v *visibility, text string, limit int) ([]string, error) {
	var filter postgres.Filter
	folded := "lower(" + filter.Arg(text) + ")"
	conditions := []string{"lower(name) = " + folded, "lower(object_id) = " + folded}
	for _, name := range addressAttributes {
		conditions = append(conditions, "folded @> jsonb_build_object('"+name+"', "+folded+")")
	}
	// An id starts with the time, so a shorter part would find all that was made at about that time.
	if len(text) >= 8 {
		conditions = append(conditions, "starts_with(id, "+folded+")")
	}
	filter.Add("(" + strings.Join(conditions, " OR ") + ")")
	v.restrict(&filter)
	// MATERIALIZED has the planner use the indexes, and not hope for early matches in the table.
	ids, err := postgres.Column[string](ctx, db, fmt.Sprintf(`
		WITH matches AS MATERIALIZED (SELECT id, retired FROM cis %s)
		SELECT id FROM (SELECT * FROM matches LIMIT %d) first ORDER BY retired, id DESC LIMIT %d`,
		filter.Where(), sampleSize, limit), postgres.Planned(filter.Args...)...)
	return ids, fault.Wrap(err, "searching CIs")
}

// selectPartMatches gives the ids of up to limit live CIs that have the text within a field, besides the known ones.
//
// The index is quick for a rare text, and slow for one that most CIs have, such as aws_. So some CIs are read first,
// and the index is asked only if those have too few matches, and are not all that the caller has.
func selectPartMatches(
	ctx context.Context, db postgres.DB, v *visibility, text string, limit int, known []string,
) ([]string, error) {
	var sample postgres.Filter
	from := sampleSQL(&sample, v)
	sample.Add("NOT retired AND "+holdsText, text)
	sample.Add("id <> ALL(?::text[])", append([]string{}, known...))
	ids, err := postgres.Column[string](ctx, db,
		fmt.Sprintf(`SELECT id FROM (%s) sample %s LIMIT %d`, from, sample.Where(), limit),
		postgres.Planned(sample.Args...)...)
	if err != nil || len(ids) == limit || v.isSmall() {
		return ids, fault.Wrap(err, "searching CIs")
	}
	var filter postgres.Filter
	v.restrict(&filter)
	filter.Add("NOT retired AND "+holdsText, text)
	// Each trigram costs time. In a long text, those that don't overlap narrow the search about as well as all do.
	filter.Add(hasTrigrams, text, min(1+len(text)/8, 3))
	filter.Add("id <> ALL(?::text[])", append(append([]string{}, known...), ids...))
	more, err := postgres.Column[string](ctx, db, fmt.Sprintf(
		`WITH matches AS MATERIALIZED (SELECT id FROM cis %s) SELECT id FROM matches LIMIT %d`,
		filter.Where(), limit-len(ids)), postgres.Planned(filter.Args...)...)
	return append(ids, more...), fault.Wrap(err, "searching CIs")
}

// sampleSQL selects the newest CIs, or those of some of the caller's stacks, or of all of them if they are few.
func sampleSQL(filter *postgres.Filter, v *visibility) string {
	if v.everything {
		return fmt.Sprint(`SELECT * FROM cis ORDER BY id DESC LIMIT `, sampleSize)
	}
	// OFFSET 0 keeps each stack a look-up in the index.
	sql := `SELECT own.* FROM unnest(` + filter.Arg(v.stacks) + `::text[]) AS stack (id),
		LATERAL (SELECT * FROM cis WHERE stack_id = stack.id AND NOT retired OFFSET 0) own`
	if v.isSmall() {
		return sql
	}
	return fmt.Sprint(sql, " LIMIT ", sampleSize)
}

// keepHolding keeps a statement to the CIs that have the text within one of the fields that Find looks in.
func (st statement) keepHolding(ctx context.Context, db postgres.DB, text string, scope Scope) error {
	if text = postgres.Text(text); text == "" {
		return nil
	}
	if scope == Live && len(text) >= ShortestPart {
		const few = 1000
		ids, err := selectPartMatches(ctx, db, st.visible, text, few, nil)
		if err != nil {
			return err
		}
		if len(ids) < few {
			st.Add("id = ANY(?::text[])", ids)
			return nil
		}
	}
	st.Add(holdsText, text)
	return nil
}

// selectNames gives the name of each CI and stack that has one of the ids. It doesn't ask who may see them.
func selectNames(ctx context.Context, db postgres.DB, ids []string) (names map[string]string, err error) {
	err = db.QueryRow(ctx, `
		SELECT coalesce(jsonb_object_agg(id, name), '{}') FROM (
			SELECT id, name FROM cis WHERE id = ANY($1::text[])
			UNION ALL SELECT id, name FROM stacks WHERE id = ANY($1::text[])) named`,
		postgres.Planned(ids)...).Scan(&names)
	return names, fault.Wrap(err, "reading names")
}
