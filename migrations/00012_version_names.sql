-- +goose Up

-- Each tag and commit at which discovery has read a template. The tag is '' for a commit of the config provider's ref.
CREATE TABLE template_names (
    config_provider text COLLATE "C" NOT NULL,
    path            text COLLATE "C" NOT NULL,
    version         text NOT NULL REFERENCES template_versions,
    tag             text COLLATE "C" NOT NULL,
    commit          text COLLATE "C" NOT NULL,
    subject         text NOT NULL,
    committed_at    timestamptz NOT NULL,
    found_at        timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (config_provider, path, tag, commit, version)
);
CREATE INDEX ON template_names (version);

-- What a version is called: its first tag, or else its first commit.
CREATE VIEW version_names AS
    SELECT DISTINCT ON (version) version AS named_version, tag, commit, subject, committed_at
    FROM template_names ORDER BY version, tag = '', committed_at, tag;

-- The commit that each tag had when it was read, which it keeps here.
CREATE TABLE source_tags (
    config_provider text NOT NULL,
    origin          text NOT NULL,
    tag             text NOT NULL,
    commit          text NOT NULL,
    PRIMARY KEY (config_provider, tag)
);

ALTER TABLE discoveries ADD tag_warnings text[] NOT NULL DEFAULT '{}';
