-- +goose Up

ALTER TABLE runs
    -- What holds the run: '' for its worker, 'node' for an agent or a host, or 'service'.
    ADD home text NOT NULL DEFAULT '',
    -- Where a node's run is, with what signs in there. Null once nothing of the run is left there.
    ADD sealed_place bytea,
    -- True once all of a node's run has been stored, and the node has let go of it.
    ADD collected boolean NOT NULL DEFAULT false,
    -- When to ask the node again, if the order has ended without the run.
    ADD ask_at timestamptz NOT NULL DEFAULT now();
CREATE INDEX ON runs (ask_at) WHERE sealed_place IS NOT NULL;
UPDATE runs SET home = 'service' FROM orders o JOIN stacks s ON s.id = o.stack_id
WHERE o.id = order_id AND s.engine = 'cloudformation';

CREATE TABLE agent_tokens (
    id         id PRIMARY KEY,
    pool       text NOT NULL,
    name       text NOT NULL,
    hash       bytea NOT NULL UNIQUE,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE agents (
    -- A digest of its pool and of a key that only the agent has.
    id        id PRIMARY KEY,
    pool      text NOT NULL,
    token_id  id NOT NULL,
    name      text NOT NULL,
    version   text NOT NULL,
    address   text NOT NULL,
    engines   text[] NOT NULL,
    slots     integer NOT NULL,
    -- True for one that takes one order, and leaves.
    once      boolean NOT NULL,
    -- True for one that takes no more orders, and for one that has stopped or lost its token.
    leaving   boolean NOT NULL,
    gone      boolean NOT NULL DEFAULT false,
    last_seen timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON agents (pool);

-- An order has one of an agent's slots while it runs, and until its last run there has been collected.
CREATE TABLE assignments (
    order_id id PRIMARY KEY,
    stack_id id NOT NULL,
    agent_id id NOT NULL REFERENCES agents
);
CREATE INDEX ON assignments (agent_id);

CREATE VIEW live_agents AS
SELECT id, pool, slots, leaving, last_seen,
    CASE WHEN leaving THEN 0 ELSE slots - (SELECT count(*) FROM assignments WHERE agent_id = a.id) END AS free
FROM agents a WHERE NOT gone AND last_seen > now() - interval '25 seconds';

-- A worker and an agent never meet. The one leaves a run here, and the other what the run brings.
CREATE TABLE agent_runs (
    id                  id PRIMARY KEY,
    order_id            id NOT NULL UNIQUE REFERENCES assignments ON DELETE CASCADE,
    changes_stack       boolean NOT NULL,
    -- Null once the agent has reported on the run.
    sealed_spec         bytea,
    -- Null until they are first renewed.
    sealed_secret_files bytea,
    -- The agent's process that has taken it; empty until then.
    taken_by            text NOT NULL DEFAULT '',
    cancelled           boolean NOT NULL DEFAULT false,
    position            bigint NOT NULL DEFAULT 0,
    output_size         bigint NOT NULL DEFAULT 0,
    state_number        integer NOT NULL DEFAULT 0,
    sealed_state        bytea,
    sealed_result       bytea,
    made_at             timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE agent_output (
    run_id       id NOT NULL REFERENCES agent_runs ON DELETE CASCADE,
    -- The position after these lines.
    position     bigint NOT NULL,
    sealed_lines bytea NOT NULL,
    PRIMARY KEY (run_id, position)
);

-- HTTP requests that an agent makes for a worker.
CREATE TABLE agent_calls (
    id             id PRIMARY KEY,
    agent_id       id NOT NULL,
    -- Null once the agent has taken it.
    sealed_request bytea,
    sealed_reply   bytea,
    made_at        timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON agent_calls (agent_id);
