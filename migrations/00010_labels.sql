-- +goose Up

ALTER TABLE stacks ADD labels jsonb NOT NULL DEFAULT '{}';
CREATE INDEX ON stacks USING gin (labels jsonb_path_ops) WHERE ended_at IS NULL;
