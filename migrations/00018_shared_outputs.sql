-- +goose Up

-- Where an imported stack's state was kept before. The path and the server are its address there.
ALTER TABLE stacks
    ADD former_backend     json,
    ADD former_path        text,
    ADD former_server      text NOT NULL DEFAULT '',
    ADD share_outputs_with text[] NOT NULL DEFAULT '{}';
CREATE INDEX ON stacks (former_path) WHERE former_path IS NOT NULL;
CREATE UNIQUE INDEX stacks_live_former_backend ON stacks (former_path, former_server)
    WHERE former_path IS NOT NULL AND ended_at IS NULL AND NOT draft;
CREATE INDEX ON stacks USING gin (share_outputs_with) WHERE ended_at IS NULL;

-- Set where the template itself reads the output, by its stack's former backend.
ALTER TABLE dependencies ADD by_template boolean NOT NULL DEFAULT false;
ALTER TABLE dependencies DROP CONSTRAINT dependencies_pkey,
    ADD PRIMARY KEY (stack_id, order_id, source_id, output, digest, by_template);

-- Who has read a stack's outputs as a remote state, and when they last did.
CREATE TABLE output_readers (
    stack_id id NOT NULL REFERENCES stacks,
    reader   text NOT NULL,
    read_at  timestamptz NOT NULL,
    PRIMARY KEY (stack_id, reader)
);
