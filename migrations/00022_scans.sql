-- +goose Up

ALTER TABLE cis
    -- A scan has found its resource, and no stack has it. It is false once the CI has a stack or is retired.
    ADD unowned boolean NOT NULL DEFAULT false,
    -- Requesters couldn't see it before a scan found it or referred to it, and so don't now, unless it is offered.
    ADD hidden  boolean NOT NULL DEFAULT false;
CREATE INDEX ON cis (id) WHERE unowned;

-- What scans last saw of a CI's resource. It is a table of its own, since a new version of a row of cis costs an entry
-- in each of its indexes.
CREATE TABLE ci_sightings (
    ci_id      id PRIMARY KEY REFERENCES cis ON DELETE CASCADE,
    -- The listing that has it, or should: its account, its location or "global", and its type.
    account_id text NOT NULL,
    location   text NOT NULL,
    type       text NOT NULL,
    seen_at    timestamptz,
    -- A complete listing has lacked it since.
    gone       boolean NOT NULL DEFAULT false
) WITH (fillfactor = 50);
CREATE INDEX ON ci_sightings (account_id, type, location);

-- The classes of unowned CIs that a service account offers to requesters.
CREATE TABLE ci_offers (
    account    text NOT NULL,
    account_id text NOT NULL,
    class      text NOT NULL,
    PRIMARY KEY (account, class)
);

-- True while only a scan says that the stack has drifted, and so a scan may take that back.
ALTER TABLE stacks ADD drifted_by_scan boolean NOT NULL DEFAULT false;

CREATE TABLE scans (
    id           id PRIMARY KEY,
    account      text NOT NULL,
    -- Empty for one that the account's interval has started.
    requester    text NOT NULL,
    -- Each idempotency key that has asked for it, after its user's name and a space.
    keys         text[] NOT NULL DEFAULT '{}',
    status       text NOT NULL DEFAULT 'queued',
    -- It grows with each worker that takes the scan, and keeps the one before from writing.
    attempt      integer NOT NULL DEFAULT 0,
    -- How many of those have handed it on as they were stopped.
    released     integer NOT NULL DEFAULT 0,
    heartbeat    timestamptz,
    found        integer NOT NULL DEFAULT 0,
    unowned      integer NOT NULL DEFAULT 0,
    created      integer NOT NULL DEFAULT 0,
    retired      integer NOT NULL DEFAULT 0,
    gone         integer NOT NULL DEFAULT 0,
    deferred     integer NOT NULL DEFAULT 0,
    failures     jsonb NOT NULL DEFAULT '[]',
    error        text NOT NULL DEFAULT '',
    created_at   timestamptz NOT NULL DEFAULT now(),
    started_at   timestamptz,
    finished_at  timestamptz
);
-- An account has at most one scan that runs, and one that waits for it.
CREATE UNIQUE INDEX scans_one_at_a_time ON scans (account, status) WHERE finished_at IS NULL;
CREATE INDEX ON scans (account, id);
