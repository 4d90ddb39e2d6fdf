package agents

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/executor"
	"cmpd/internal/executor/agent"
	"cmpd/internal/platform/postgres"
)

func insertToken(ctx context.Context, db postgres.DB, token PoolToken, hash []byte) error {
	_, err := db.Exec(ctx, `
		INSERT INTO agent_tokens (id, pool, name, hash, created_by, created_at) VALUES ($1, $2, $3, $4, $5, $6)`,
		token.ID, token.Pool, token.Name, hash, token.CreatedBy, token.CreatedAt)
	return err
}

type tokenOwner struct{ ID, Pool string }

func selectTokenByHash(ctx context.Context, db postgres.DB, hash []byte) (tokenOwner, error) {
	return postgres.SelectOne[tokenOwner](ctx, db, `SELECT id, pool FROM agent_tokens WHERE hash = $1`, hash)
}

func selectTokens(ctx context.Context, db postgres.DB, pool string, page postgres.Page) ([]PoolToken, error) {
	var filter postgres.Filter
	filter.AddIf("pool = ?", pool)
	clauses, err := filter.Paged(page, "id", true)
	if err != nil {
		return nil, err
	}
	return postgres.Select[PoolToken](ctx, db, `
		SELECT id, pool, name, created_by, created_at,
			(SELECT count(*) FROM agents JOIN live_agents USING (id) WHERE token_id = t.id) AS agents
		FROM agent_tokens t`+clauses, filter.Args...)
}

// deleteToken also cuts off its agents.
func deleteToken(ctx context.Context, tx pgx.Tx, pool, id string) (PoolToken, error) {
	token, err := postgres.SelectOne[PoolToken](ctx, tx, `
		DELETE FROM agent_tokens WHERE pool = $1 AND id = $2
		RETURNING id, pool, name, created_by, created_at, 0 AS agents`, postgres.Text(pool), postgres.Text(id))
	if err != nil {
		return token, err
	}
	ids, err := postgres.Column[string](ctx, tx, `UPDATE agents SET gone = true WHERE token_id = $1 RETURNING id`, id)
	if err != nil {
		return token, err
	}
	batch := &pgx.Batch{}
	for _, id := range ids {
		postgres.QueueNotify(batch, agentTopic(id))
	}
	return token, tx.SendBatch(ctx, batch).Close()
}

func selectPoolIsBusy(ctx context.Context, db postgres.DB, pool string) (busy bool, err error) {
	// A run that its stack no longer waits for has been given up by an operator.
	err = db.QueryRow(ctx, `
		SELECT EXISTS (
			SELECT FROM assignments s JOIN agents a ON a.id = agent_id JOIN orders o ON o.id = s.order_id
			WHERE pool = $1 AND (o.finished_at IS NULL OR o.id IN (SELECT order_id FROM awaited_runs)))`,
		pool).Scan(&busy)
	return busy, err
}

func deletePool(ctx context.Context, db postgres.DB, pool string) error {
	for _, sql := range []string{
		`DELETE FROM assignments WHERE agent_id IN (SELECT id FROM agents WHERE pool = $1)`,
		`DELETE FROM agents WHERE pool = $1`, `DELETE FROM agent_tokens WHERE pool = $1`,
	} {
		if _, err := db.Exec(ctx, sql, pool); err != nil {
			return err
		}
	}
	return nil
}

const hasOrder = `EXISTS (SELECT FROM assignments WHERE agent_id = a.id)`

func selectAgents(ctx context.Context, db postgres.DB, pool string, page postgres.Page) ([]Agent, error) {
	var filter postgres.Filter
	filter.AddIf("pool = ?", pool)
	filter.Add("(NOT gone OR " + hasOrder + ")")
	clauses, err := filter.Paged(page, "id", false)
	if err != nil {
		return nil, err
	}
	return postgres.Select[Agent](ctx, db, `
		SELECT id, name, pool, last_seen, version, address, slots,
			(SELECT count(*) FROM assignments WHERE agent_id = a.id) AS running,
			CASE WHEN id NOT IN (SELECT id FROM live_agents) THEN 'lost' WHEN `+hasOrder+` THEN 'busy' ELSE 'idle' END
				AS status
		FROM agents a`+clauses, filter.Args...)
}

func deleteStale(ctx context.Context, db postgres.DB) error {
	if err := deleteEndedLoans(ctx, db); err != nil {
		return err
	}
	if _, err := db.Exec(ctx, `DELETE FROM agent_calls WHERE made_at < now() - $1::interval`,
		2*agent.CallTimeout); err != nil {
		return err
	}
	_, err := db.Exec(ctx, `
		DELETE FROM agents a WHERE (gone OR last_seen < now() - interval '7 days') AND NOT `+hasOrder)
	return err
}

// selectIsCurrent reports whether an agent's row says all that a poll would tell it, which saves most polls a write.
func selectIsCurrent(ctx context.Context, db postgres.DB, id string, leaving bool) (is bool, err error) {
	err = db.QueryRow(ctx, `
		SELECT EXISTS (
			SELECT FROM agents WHERE id = $1 AND NOT gone AND (leaving OR NOT $2)
				AND last_seen > now() - $3::interval)`,
		id, leaving, 2*time.Second).Scan(&is)
	return is, err
}

// upsertAgent gives how many free slots its pool has gained. An agent that is gone comes back only by starting again,
// since a poll that it gave up on may arrive after its last word.
func upsertAgent(ctx context.Context, tx pgx.Tx, caller Caller, hello agent.Hello) (gained int, err error) {
	const free = `SELECT coalesce(sum(free), 0) FROM live_agents WHERE id = $1`
	var before, after int
	if hello.Once {
		hello.Slots = 1
	}
	batch := &pgx.Batch{}
	batch.Queue(free, caller.id).QueryRow(func(row pgx.Row) error { return row.Scan(&before) })
	batch.Queue(`
		INSERT INTO agents (id, pool, token_id, name, version, address, engines, slots, once, leaving)
		SELECT $1, pool, id, $3, $4, $5, $6, $7, $8, $9 FROM agent_tokens WHERE id = $2
		ON CONFLICT (id) DO UPDATE SET token_id = $2, name = $3, version = $4, address = $5, engines = $6, slots = $7,
			once = $8, gone = agents.gone AND NOT $10, last_seen = now(),
			leaving = $9 OR agents.leaving AND NOT $10 OR $8 AND EXISTS (SELECT FROM assignments WHERE agent_id = $1)`,
		caller.id, caller.tokenID, hello.Name, caller.Version, caller.Address, append([]string{}, hello.Engines...),
		hello.Slots, hello.Once, hello.IsLeaving, hello.IsFirst)
	batch.Queue(free, caller.id).QueryRow(func(row pgx.Row) error { return row.Scan(&after) })
	err = tx.SendBatch(ctx, batch).Close()
	return after - before, err
}

func markGone(ctx context.Context, db postgres.DB, id string) error {
	_, err := db.Exec(ctx, `UPDATE agents SET gone = true, leaving = true WHERE id = $1`, id)
	return err
}

// insertAssignment gives the order's agent. It leaves out one that still has an earlier order of the same stack.
func insertAssignment(ctx context.Context, tx pgx.Tx, pool string, order executor.Handle) (agentID string, err error) {
	return assignChosen(ctx, tx, pool, order, `
		SELECT $2, $3, id, false FROM live_agents a WHERE pool = $1 AND free > 0
			AND NOT EXISTS (SELECT FROM assignments WHERE agent_id = a.id AND stack_id = $3::id)
		ORDER BY free DESC, last_seen DESC LIMIT 1`)
}

// insertSpeculativeAssignment leaves an agent that takes only one order to any real one that waits.
func insertSpeculativeAssignment(ctx context.Context, tx pgx.Tx, pool, orderID string) (agentID string, err error) {
	return assignChosen(ctx, tx, pool, executor.Handle{StackID: orderID, OrderID: orderID}, `
		SELECT $2, $3, id, true FROM live_agents WHERE pool = $1 AND free_for_plans > 0
			AND NOT (once AND EXISTS (SELECT FROM next_orders WHERE node = 'pool:' || $1 AND status = 'queued'))
		ORDER BY once, free_for_plans DESC, last_seen DESC LIMIT 1`)
}

// assignChosen takes a query for the assignment's row, with the pool, the order and the stack as its arguments.
func assignChosen(
	ctx context.Context, tx pgx.Tx, pool string, order executor.Handle, choice string,
) (agentID string, err error) {
	batch := &pgx.Batch{}
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtext('agent pool'), hashtext($1))`, pool)
	batch.Queue(`
		WITH chosen AS (
			INSERT INTO assignments (order_id, stack_id, agent_id, speculative) `+choice+`
			ON CONFLICT DO NOTHING RETURNING agent_id)
		UPDATE agents SET leaving = true WHERE once AND id = (SELECT agent_id FROM chosen)`,
		pool, order.OrderID, order.StackID)
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return "", err
	}
	err = tx.QueryRow(ctx, `SELECT agent_id FROM assignments WHERE order_id = $1`, order.OrderID).Scan(&agentID)
	return agentID, err
}

type freedAgent struct{ ID, Pool string }

func deleteAssignment(ctx context.Context, tx pgx.Tx, orderID string) (freedAgent, error) {
	return postgres.SelectOne[freedAgent](ctx, tx, `
		DELETE FROM assignments s USING agents a WHERE order_id = $1 AND a.id = agent_id
			AND NOT EXISTS (SELECT FROM agent_runs WHERE order_id = s.order_id AND changes_stack)
		RETURNING a.id, a.pool`, orderID)
}

func extendLoan(ctx context.Context, db postgres.DB, id string) error {
	_, err := db.Exec(ctx, `UPDATE assignments SET borrowed_until = now() + $2::interval WHERE order_id = $1`,
		id, loanPeriod)
	return err
}

func deleteEndedLoans(ctx context.Context, db postgres.DB) error {
	_, err := db.Exec(ctx, `DELETE FROM assignments WHERE borrowed_until < now()`)
	return err
}

func selectHasAgents(ctx context.Context, db postgres.DB, pool string) (has bool, err error) {
	err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM live_agents WHERE pool = $1)`, pool).Scan(&has)
	return has, err
}
