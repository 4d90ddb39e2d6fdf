package cmdb

import "github.com/jackc/pgx/v5"

// queueMentions writes those that are new, and removes those that their CIs have lost, also by being retired.
func (set *changeSet) queueMentions(batch *pgx.Batch) {
	var whose, ids, names, attributes []string
	for id, mentions := range set.mentions {
		whose = append(whose, id)
		for name, attribute := range mentions {
			ids, names, attributes = append(ids, id), append(names, name), append(attributes, attribute)
		}
	}
	for _, n := range set.nodes {
		if n.Retired && n.before != nil && !n.before.Retired {
			whose = append(whose, n.ID)
		}
	}
	if len(whose) == 0 {
		return
	}
	batch.Queue(`
		WITH wanted AS (
			SELECT ci_id COLLATE "C", name COLLATE "C", attribute
			FROM unnest($1::text[], $2::text[], $3::text[]) AS w (ci_id, name, attribute)
		), stored AS (
			SELECT m.* FROM unnest($4::text[]) AS ci (id),
			LATERAL (SELECT * FROM ci_mentions WHERE ci_id = ci.id OFFSET 0) m
		), removed AS (
			DELETE FROM ci_mentions WHERE (ci_id, name) IN (
				SELECT ci_id, name FROM stored EXCEPT SELECT ci_id, name FROM wanted)
		)
		INSERT INTO ci_mentions (SELECT * FROM wanted EXCEPT SELECT * FROM stored)
		ON CONFLICT (ci_id, name) DO UPDATE SET attribute = excluded.attribute`, ids, names, attributes, whose)
}
