-- +goose Up

-- The organization of HCP Terraform or Terraform Enterprise that has the stack's workspace, as a URL. It never changes.
ALTER TABLE stacks ADD COLUMN service text NOT NULL DEFAULT '';
