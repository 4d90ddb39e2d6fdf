package agents

import (
	"context"

	"cmpd/internal/platform/postgres"
)

func insertCall(ctx context.Context, db postgres.DB, id string, sealed []byte) error {
	_, err := db.Exec(ctx, `INSERT INTO agent_calls (id, agent_id, sealed_request) VALUES ($1, '', $2)`, id, sealed)
	return err
}

type callStatus struct {
	Taken       bool
	SealedReply []byte
}

// offerCall gives a call that is not taken yet to the agent that was heard last, or else to another than before.
func offerCall(ctx context.Context, db postgres.DB, id, pool string) (callStatus, error) {
	offered, err := postgres.Column[string](ctx, db, `
		UPDATE agent_calls c SET agent_id = coalesce(
			(SELECT id FROM live_agents WHERE pool = $2 ORDER BY id = c.agent_id, last_seen DESC LIMIT 1), '')
		WHERE id = $1 AND sealed_request IS NOT NULL RETURNING agent_id`, id, pool)
	if err != nil {
		return callStatus{}, err
	} else if len(offered) > 0 {
		return callStatus{}, postgres.Notify(ctx, db, agentTopic(offered[0]))
	}
	return postgres.SelectOne[callStatus](ctx, db, `SELECT true AS taken, sealed_reply FROM agent_calls WHERE id = $1`,
		id)
}

func takeCall(ctx context.Context, db postgres.DB, agentID, id string) (sealed []byte, err error) {
	err = db.QueryRow(ctx, `
		WITH offered AS (
			SELECT id, sealed_request FROM agent_calls WHERE id = $1 AND agent_id = $2 AND sealed_request IS NOT NULL
			FOR UPDATE)
		UPDATE agent_calls c SET sealed_request = NULL FROM offered WHERE c.id = offered.id
		RETURNING offered.sealed_request`, postgres.Text(id), agentID).Scan(&sealed)
	return sealed, err
}

// updateReply reports whether the agent had taken that call.
func updateReply(ctx context.Context, db postgres.DB, agentID, id string, sealed []byte) (bool, error) {
	stored, err := db.Exec(ctx, `
		UPDATE agent_calls SET sealed_reply = $3 WHERE id = $1 AND agent_id = $2 AND sealed_request IS NULL`,
		postgres.Text(id), agentID, sealed)
	if err != nil || stored.RowsAffected() == 0 {
		return false, err
	}
	return true, postgres.Notify(ctx, db, callTopic(id))
}

func deleteCall(ctx context.Context, db postgres.DB, id string) error {
	_, err := db.Exec(ctx, `DELETE FROM agent_calls WHERE id = $1`, id)
	return err
}
