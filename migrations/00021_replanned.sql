-- +goose Up

-- Whether a pull request's plan has been ordered a second time, since the first was interrupted.
ALTER TABLE pull_request_stacks ADD COLUMN is_replanned boolean NOT NULL DEFAULT false;
