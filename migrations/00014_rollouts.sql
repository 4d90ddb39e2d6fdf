-- +goose Up

CREATE TABLE rollouts (
    id               id PRIMARY KEY,
    item             text NOT NULL,
    template_version text NOT NULL,
    requester        text NOT NULL,
    -- What each stack's update is ordered with.
    sealed_request   bytea NOT NULL,
    -- Each wave's labels, and whether it waits for a go-ahead.
    waves            jsonb NOT NULL,
    parallel         integer NOT NULL,
    max_failures     integer NOT NULL,
    preview          boolean NOT NULL,
    status           text NOT NULL,
    -- The wave, from 1, that it is paused before; 0 for none. And the last one that has had its go-ahead.
    awaited_wave     integer NOT NULL DEFAULT 0,
    approved_wave    integer NOT NULL DEFAULT 0,
    -- How many stacks it has, and how many of their orders it has seen succeed and fail.
    stacks           integer NOT NULL,
    moved            integer NOT NULL DEFAULT 0,
    failures         integer NOT NULL DEFAULT 0,
    created_at       timestamptz NOT NULL DEFAULT now(),
    finished_at      timestamptz
);
CREATE UNIQUE INDEX rollouts_one_at_a_time ON rollouts (item) WHERE finished_at IS NULL AND NOT preview;
CREATE INDEX ON rollouts (status) WHERE finished_at IS NULL;

-- What a rollout does with one stack.
CREATE TABLE rollout_stacks (
    rollout_id id NOT NULL REFERENCES rollouts,
    position   integer NOT NULL,
    wave       integer NOT NULL,
    stack_id   id NOT NULL REFERENCES stacks,
    -- pending, ordered, succeeded, failed or skipped.
    progress   text NOT NULL DEFAULT 'pending',
    order_id   id REFERENCES orders,
    -- Why it has failed or was skipped or, in a preview, what its plan does. Equal plans have the same digest.
    summary    text NOT NULL DEFAULT '',
    digest     text NOT NULL DEFAULT '',
    -- The variables whose values the new version drops.
    dropped    text[] NOT NULL DEFAULT '{}',
    PRIMARY KEY (rollout_id, position)
);
CREATE INDEX ON rollout_stacks (rollout_id, progress, position);
