-- +goose Up
-- Until now, all ran on Terraform or OpenTofu, which share their templates and states.

-- The engine that an item gets unless it names another.
ALTER TABLE template_versions ADD engine text NOT NULL DEFAULT 'terraform';
ALTER TABLE template_versions ALTER engine DROP DEFAULT;

-- The engine whose driver reads the stack's states.
ALTER TABLE stacks ADD engine text NOT NULL DEFAULT 'terraform';
UPDATE stacks s SET engine = r.engine FROM revisions r WHERE r.stack_id = s.id AND r.number = s.revision AND r.engine <> s.engine;

-- The plan as the engine itself writes it; null for one that was made before this column.
ALTER TABLE plans ADD sealed_json bytea;

-- Each run that may change a stack, stored before it can have any effect.
CREATE TABLE runs (
    order_id id NOT NULL REFERENCES orders,
    step     text NOT NULL,
    -- Names the run to its driver.
    handle   jsonb NOT NULL,
    -- How far its events have been stored, in its driver's words.
    position text NOT NULL DEFAULT '',
    made_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (order_id, step)
);
