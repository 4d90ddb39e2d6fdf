-- +goose Up

-- What a stack's last run has left beside its template, in its driver's format.
CREATE TABLE stack_files (
    stack_id       id PRIMARY KEY REFERENCES stacks ON DELETE CASCADE,
    sealed_archive bytea NOT NULL
);

-- The engine's name, and whatever else decides what is downloaded.
ALTER TABLE template_modules RENAME engine TO variant;
-- What each module's address meant when it was downloaded; null if none of them can move.
ALTER TABLE template_modules ADD sealed_origins bytea;

ALTER TABLE templates
    -- The digest of its files, which the version differs from once a module has moved. Empty if it is not known.
    ADD files_digest text NOT NULL DEFAULT '',
    -- When it last was the newest; null for one that never was, such as a pull request's.
    ADD newest_at timestamptz;
UPDATE templates SET newest_at = CASE WHEN newest THEN now() ELSE found_at END WHERE sealed_readme IS NOT NULL;

-- From here on it is compressed.
UPDATE plans SET sealed_json = NULL WHERE sealed_json IS NOT NULL;
