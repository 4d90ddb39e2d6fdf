-- +goose Up

-- The ids that a live CI's resource holds in its attributes, of things that its own stack doesn't have.
CREATE TABLE ci_mentions (
    ci_id     id NOT NULL REFERENCES cis ON DELETE CASCADE,
    name      text COLLATE "C" NOT NULL,
    attribute text NOT NULL,
    PRIMARY KEY (ci_id, name)
);
CREATE INDEX ON ci_mentions (name);

-- What depends on the things that the plan of one step deletes or replaces. A destroy without a plan has the step ''.
CREATE TABLE impacts (
    order_id      id NOT NULL REFERENCES orders,
    step          text NOT NULL,
    sealed_impact bytea NOT NULL,
    made_at       timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (order_id, step)
);
