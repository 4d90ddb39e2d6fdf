-- +goose Up

-- The key by which another tool knows a CI, from an item's sys_object_source_info.
CREATE TABLE ci_source_keys (
    source     text NOT NULL,
    native_key text NOT NULL,
    ci_id      id NOT NULL REFERENCES cis ON DELETE CASCADE,
    -- Whether that item made the CI.
    made       boolean NOT NULL,
    PRIMARY KEY (source, native_key)
);
CREATE INDEX ON ci_source_keys (ci_id);

-- A CMDBSync's dealings with one instance. Another URL gets another row. The tables below have no foreign keys: a
-- write to the CMDB must wait for no lock of theirs, and a deletion leaves their rows to be pruned later.
CREATE TABLE cmdb_syncs (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name         text NOT NULL UNIQUE,
    url          text NOT NULL,
    paused       boolean NOT NULL,
    last_sent_at timestamptz,
    -- These are about the calls that have failed in a row.
    failures     integer NOT NULL DEFAULT 0,
    error        text NOT NULL DEFAULT '',
    retry_at     timestamptz,
    throttled    boolean NOT NULL DEFAULT false
);

-- What a sync has yet to look at. Writers only append, and the sender deletes the rows that it reads, so the order in
-- which transactions commit does not matter.
CREATE TABLE cmdb_sync_changes (
    sync_id bigint NOT NULL,
    ci_id   id, -- null for all
    again   boolean NOT NULL DEFAULT false, -- to be sent even if it is unchanged
    at      timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON cmdb_sync_changes (sync_id);

-- What the instance has of each CI. Only the sender writes here.
CREATE TABLE cmdb_sync_cis (
    sync_id        bigint NOT NULL,
    ci_id          id NOT NULL,
    due_since      timestamptz,
    is_live        boolean NOT NULL DEFAULT true,
    again          boolean NOT NULL DEFAULT false,
    remote_id      text NOT NULL DEFAULT '',
    sent_class     text NOT NULL DEFAULT '',
    sent_host      text NOT NULL DEFAULT '',
    sent_values    jsonb NOT NULL DEFAULT '{}',
    refusal        text NOT NULL DEFAULT '',
    refused_digest text NOT NULL DEFAULT '',
    refused_at     timestamptz,
    PRIMARY KEY (sync_id, ci_id)
);
CREATE INDEX ON cmdb_sync_cis (sync_id, is_live, ci_id) WHERE due_since IS NOT NULL;
CREATE INDEX ON cmdb_sync_cis (sync_id, ci_id) WHERE refusal <> '';
CREATE INDEX ON cmdb_sync_cis (remote_id, sync_id) WHERE remote_id <> '';

CREATE TABLE cmdb_sync_relations (
    sync_id bigint NOT NULL,
    parent  id NOT NULL,
    type    text NOT NULL,
    child   id NOT NULL,
    status  text NOT NULL,
    refusal text NOT NULL,
    at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (sync_id, parent, type, child)
);
CREATE INDEX ON cmdb_sync_relations (sync_id, parent) WHERE refusal <> '';

-- This runs once for a statement, and with no sync it only finds that there is none.
-- +goose StatementBegin
CREATE FUNCTION note_cmdb_changes() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM cmdb_syncs) THEN
        RETURN NULL;
    ELSIF TG_TABLE_NAME = 'ci_relations' THEN
        INSERT INTO cmdb_sync_changes (sync_id, ci_id) SELECT DISTINCT s.id, parent FROM cmdb_syncs s, changed;
    ELSIF TG_OP = 'UPDATE' THEN
        -- The plan of a join would be kept from a statement of one row, and be quadratic for one of many.
        INSERT INTO cmdb_sync_changes (sync_id, ci_id) SELECT s.id, c.id FROM cmdb_syncs s, (
            SELECT id, class, name, object_id, attributes, retired FROM changed
            EXCEPT SELECT id, class, name, object_id, attributes, retired FROM former) c;
    ELSE
        INSERT INTO cmdb_sync_changes (sync_id, ci_id) SELECT s.id, c.id FROM cmdb_syncs s, changed c;
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER sync_inserted AFTER INSERT ON cis REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION note_cmdb_changes();
CREATE TRIGGER sync_updated AFTER UPDATE ON cis REFERENCING NEW TABLE AS changed OLD TABLE AS former
    EXECUTE FUNCTION note_cmdb_changes();
CREATE TRIGGER sync_deleted AFTER DELETE ON cis REFERENCING OLD TABLE AS changed
    EXECUTE FUNCTION note_cmdb_changes();
CREATE TRIGGER sync_inserted AFTER INSERT ON ci_relations REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION note_cmdb_changes();
CREATE TRIGGER sync_deleted AFTER DELETE ON ci_relations REFERENCING OLD TABLE AS changed
    EXECUTE FUNCTION note_cmdb_changes();
