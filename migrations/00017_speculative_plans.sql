-- +goose Up

-- Code that is only planned. Nothing here is a version, so none of it is in the tables that versions are looked up in.
CREATE TABLE unpublished_sources (
    digest         text PRIMARY KEY,
    sealed_archive bytea NOT NULL
);

CREATE TABLE unpublished_templates (
    version       text PRIMARY KEY,
    source        text NOT NULL REFERENCES unpublished_sources,
    path          text NOT NULL,
    engine        text NOT NULL,
    sealed_config bytea NOT NULL
);
CREATE INDEX ON unpublished_templates (source);

CREATE TABLE unpublished_modules (
    version        text NOT NULL REFERENCES unpublished_templates ON DELETE CASCADE,
    variant        text NOT NULL,
    sealed_archive bytea NOT NULL,
    PRIMARY KEY (version, variant)
);

ALTER TABLE orders
    -- True for a preview of such code. It takes no stack lock, and has no place in its stack's queue.
    ADD speculative boolean NOT NULL DEFAULT false CHECK (preview OR NOT speculative),
    ADD ref text NOT NULL DEFAULT '',
    ADD commit_hash text NOT NULL DEFAULT '',
    -- Its code, until that is removed.
    ADD unpublished text REFERENCES unpublished_templates ON DELETE SET NULL,
    -- Who may see it without seeing its stack: its requester, until that user is deleted.
    ADD planner text,
    -- In the place of the stack lock, while it runs.
    ADD claim_worker text,
    ADD claim_heartbeat timestamptz;
CREATE INDEX ON orders (unpublished) WHERE unpublished IS NOT NULL;
CREATE INDEX ON orders (planner, stack_id) WHERE planner IS NOT NULL;
CREATE INDEX ON orders (status) WHERE speculative AND status IN ('queued', 'running');

CREATE OR REPLACE VIEW next_orders AS
SELECT * FROM (
    SELECT DISTINCT ON (stack_id) stack_id, id, status, node, scheduled, created_at, held FROM orders
    WHERE status IN ('queued', 'awaiting_approval') AND NOT speculative
        AND (operation IN ('ImportResource', 'RestoreState') OR stack_id NOT IN (SELECT stack_id FROM awaited_runs))
    ORDER BY stack_id, scheduled, number
) first WHERE NOT held;

-- A speculative plan takes none of an agent's slots. The agent has half as many again for those.
ALTER TABLE assignments ADD speculative boolean NOT NULL DEFAULT false;
CREATE OR REPLACE VIEW live_agents AS
SELECT id, pool, slots, leaving, last_seen,
    CASE WHEN leaving THEN 0
        ELSE slots - (SELECT count(*) FROM assignments WHERE agent_id = a.id AND NOT speculative) END AS free,
    CASE WHEN leaving THEN 0
        ELSE (slots + 1) / 2 - (SELECT count(*) FROM assignments WHERE agent_id = a.id AND speculative)
    END AS free_for_plans,
    once
FROM agents a WHERE NOT gone AND last_seen > now() - interval '25 seconds';
