-- +goose Up
-- Ids are 32 hex digits that sort by time. A column named sealed_… is encrypted under the server's key.
CREATE DOMAIN id AS text COLLATE "C";

-- Opens only under the current key.
CREATE TABLE keyring (
    one         boolean PRIMARY KEY DEFAULT true CHECK (one),
    -- The key of the digests, which never changes, and the keys that were replaced.
    sealed_keys bytea NOT NULL,
    retired_ids text[] NOT NULL DEFAULT '{}',
    since       timestamptz NOT NULL DEFAULT now(),
    -- When to look for values that are still under a replaced key.
    reseal_at   timestamptz
);

-- The processes that have the key in memory.
CREATE TABLE key_holders (
    id                id PRIMARY KEY,
    name              text NOT NULL,
    key_id            text NOT NULL,
    sealed_public_key bytea NOT NULL,
    -- The newest key, encrypted for this process alone.
    offer             bytea,
    seen_at           timestamptz NOT NULL DEFAULT now()
);

-- Has its row from a restore until an admin resumes.
CREATE TABLE hold (
    one       boolean PRIMARY KEY DEFAULT true CHECK (one),
    since     timestamptz NOT NULL DEFAULT now(),
    backup_at timestamptz
);

-- Has its row once admin has been given a first token, which never happens again.
CREATE TABLE first_start (
    one boolean PRIMARY KEY DEFAULT true CHECK (one)
);

-- API tokens, browsers' sessions and the one-time link.
CREATE TABLE tokens (
    id           id PRIMARY KEY,
    kind         text NOT NULL CHECK (kind IN ('token', 'session', 'link')),
    hash         bytea NOT NULL UNIQUE,
    user_name    text NOT NULL,
    name         text NOT NULL,
    created_by   text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    expires_at   timestamptz NOT NULL,
    last_used_at timestamptz,
    made_with    id REFERENCES tokens ON DELETE CASCADE
);
CREATE INDEX ON tokens (user_name);
CREATE INDEX ON tokens (made_with) WHERE made_with IS NOT NULL;

-- Who a user is at their identity provider.
CREATE TABLE identities (
    user_name text PRIMARY KEY,
    provider  text NOT NULL,
    issuer    text NOT NULL,
    subject   text NOT NULL,
    UNIQUE (provider, issuer, subject)
);

-- Recent passwords that were wrong, or are being checked. The name is hashed, since it may be of any length and no user's.
CREATE TABLE password_attempts (
    id        id PRIMARY KEY,
    user_hash bytea NOT NULL,
    address   text NOT NULL,
    at        timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON password_attempts (user_hash);
CREATE INDEX ON password_attempts (address);

-- Where each user has given their right password.
CREATE TABLE known_addresses (
    user_hash bytea NOT NULL,
    address   text NOT NULL,
    at        timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (user_hash, address)
);

CREATE TABLE audit (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at     timestamptz NOT NULL DEFAULT now(),
    actor  text NOT NULL,
    source text NOT NULL,
    action text NOT NULL,
    target text NOT NULL
);
CREATE INDEX ON audit (at);
CREATE INDEX ON audit (actor, id);
CREATE INDEX ON audit (split_part(action, ' ', 1), id);
CREATE INDEX ON audit (split_part(source, ' ', 1), id);

-- +goose StatementBegin
CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'the audit log can only be added to';
END $$;
-- +goose StatementEnd
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit EXECUTE FUNCTION refuse_audit_change();

-- Notifications and webhooks

CREATE TABLE deliveries (
    id         id PRIMARY KEY,
    notifier   text NOT NULL,
    recipient  text NOT NULL,
    event      jsonb NOT NULL,
    status     text NOT NULL DEFAULT 'pending',
    attempts   integer NOT NULL DEFAULT 0,
    last_error text NOT NULL DEFAULT '',
    created_at timestamptz NOT NULL DEFAULT now(),
    due_at     timestamptz DEFAULT now() -- null once it is sent or given up
);
CREATE INDEX ON deliveries (notifier, due_at, id) WHERE due_at IS NOT NULL;

-- How each delivery to a webhook was answered, for its redelivery.
CREATE TABLE hook_receipts (
    hook     text NOT NULL,
    delivery text NOT NULL,
    digest   bytea NOT NULL,
    order_id text NOT NULL,
    message  text NOT NULL,
    accepted boolean NOT NULL,
    at       timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (hook, delivery)
);

-- What events have called for: one row for each config provider to discover, and for each pull request.
CREATE TABLE hook_tasks (
    hook          text NOT NULL,
    subject       text NOT NULL,
    pull_request  jsonb,
    source        text NOT NULL DEFAULT '',
    ticket        text NOT NULL DEFAULT '',
    due_at        timestamptz,
    claimed_until timestamptz NOT NULL DEFAULT 'epoch',
    attempts      integer NOT NULL DEFAULT 0,
    order_id      text NOT NULL DEFAULT '',
    error         text NOT NULL DEFAULT '',
    PRIMARY KEY (hook, subject)
);
CREATE INDEX ON hook_tasks (due_at) WHERE due_at IS NOT NULL;

-- Definitions

CREATE TABLE definition_versions (
    kind        text NOT NULL,
    name        text COLLATE "C" NOT NULL,
    version     integer NOT NULL,
    sealed_body bytea, -- null for a deletion
    created_by  text NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (kind, name, version)
);

CREATE TABLE definitions (
    kind    text NOT NULL,
    name    text COLLATE "C" NOT NULL,
    version integer NOT NULL,
    PRIMARY KEY (kind, name),
    FOREIGN KEY (kind, name, version) REFERENCES definition_versions
);

-- What keeps a definition from being deleted: another definition, or a live stack.
CREATE TABLE definition_uses (
    user_kind text NOT NULL,
    user_name text NOT NULL,
    kind      text NOT NULL,
    name      text NOT NULL,
    PRIMARY KEY (user_kind, user_name, kind, name)
);
CREATE INDEX ON definition_uses (kind, name);

-- Templates

CREATE TABLE snapshots (
    digest         text PRIMARY KEY,
    sealed_archive bytea NOT NULL,
    created_at     timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE template_versions (
    version       text PRIMARY KEY,
    snapshot      text NOT NULL REFERENCES snapshots,
    path          text NOT NULL,
    -- The Terraform files that the root module reaches, so that a form needs no snapshot.
    sealed_config bytea NOT NULL,
    error         text NOT NULL,
    warnings      text[] NOT NULL
);

-- Each version that discovery has found, and whether it is the newest at its path.
CREATE TABLE templates (
    config_provider text COLLATE "C" NOT NULL,
    path            text COLLATE "C" NOT NULL,
    version         text NOT NULL REFERENCES template_versions,
    newest          boolean NOT NULL,
    -- False for a folder that another module calls, which is not listed.
    is_root         boolean NOT NULL,
    -- Not a part of the version: a change to it alone makes no new one.
    sealed_readme   bytea,
    found_at        timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (config_provider, path, version)
);
CREATE UNIQUE INDEX ON templates (config_provider, path) WHERE newest;

-- The modules that a version calls from git or a registry, as an engine first downloaded them.
CREATE TABLE template_modules (
    version        text NOT NULL REFERENCES template_versions,
    engine         text NOT NULL,
    sealed_archive bytea NOT NULL,
    PRIMARY KEY (version, engine)
);

CREATE TABLE discoveries (
    config_provider text PRIMARY KEY,
    origin          text NOT NULL,
    commit          text NOT NULL,
    snapshot        text NOT NULL REFERENCES snapshots,
    read_at         timestamptz NOT NULL DEFAULT now(),
    error           text NOT NULL DEFAULT '',
    due_at          timestamptz
);

-- Stacks and orders

CREATE TABLE stacks (
    id               id PRIMARY KEY,
    name             text NOT NULL,
    status           text NOT NULL,
    item             text NOT NULL,
    owner            text NOT NULL,
    group_name       text NOT NULL,
    account          text NOT NULL,
    account_id       text NOT NULL,
    location         text NOT NULL,
    -- The status to show once no changing order is queued or running.
    resting_status   text NOT NULL DEFAULT 'terminated',
    revision         integer NOT NULL DEFAULT 0,
    outputs          bytea, -- JSON, redacted; bytes, since jsonb refuses \u0000
    -- Every secret that its orders knew. Its state may still hold one after a rotation.
    sealed_secrets   bytea,
    -- A keyed digest of each output, by which other stacks see that it has changed.
    output_digests   jsonb NOT NULL DEFAULT '{}',
    -- True while only the preview of its first order exists. Such a stack has ended, and is not listed.
    draft            boolean NOT NULL DEFAULT false,
    drifted          boolean NOT NULL DEFAULT false,
    drift_order      id,
    drift_checked_at timestamptz,
    -- When its last scheduled check was ordered.
    drift_ordered_at timestamptz NOT NULL DEFAULT now(),
    protected        boolean NOT NULL DEFAULT false,
    -- The lease as it was ordered. It starts at leased_at, the end of the first order.
    lease            interval,
    lease_warn       interval,
    leased_at        timestamptz,
    lease_expires_at timestamptz,
    lease_warned     boolean NOT NULL DEFAULT false,
    expiry_attempts  integer NOT NULL DEFAULT 0,
    expiry_due_at    timestamptz,
    expiry_error     text NOT NULL DEFAULT '',
    -- The stack lock. The fence grows with each order that takes it.
    lock_order       id,
    lock_worker      text,
    lock_heartbeat   timestamptz,
    lock_fence       bigint NOT NULL DEFAULT 0,
    created_at       timestamptz NOT NULL DEFAULT now(),
    ended_at         timestamptz
);
CREATE UNIQUE INDEX stacks_live_name ON stacks (name) WHERE ended_at IS NULL;
CREATE INDEX ON stacks (name, id);
CREATE INDEX ON stacks (owner, id);
CREATE INDEX ON stacks (group_name, id);
CREATE INDEX ON stacks (lease_expires_at) WHERE lease_expires_at IS NOT NULL;
CREATE INDEX ON stacks (lock_heartbeat) WHERE lock_order IS NOT NULL;

CREATE TABLE orders (
    id               id PRIMARY KEY,
    number           bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    stack_id         id NOT NULL REFERENCES stacks,
    operation        text NOT NULL,
    status           text NOT NULL DEFAULT 'queued',
    requester        text NOT NULL,
    retry_of         id REFERENCES orders,
    preview          boolean NOT NULL DEFAULT false,
    from_preview     id REFERENCES orders,
    read_only        boolean GENERATED ALWAYS AS (preview OR operation = 'CheckDrift') STORED,
    -- True for a drift check that nobody asked for, which gives way to all other orders.
    scheduled        boolean NOT NULL DEFAULT false,
    -- True for one that was waiting in a backup, until an admin resumes: it may have run since.
    held             boolean NOT NULL DEFAULT false,
    -- True where it leaves some or all of the template unapplied.
    partial          boolean NOT NULL DEFAULT false,
    -- The node whose workers may take it; empty for any.
    node             text NOT NULL DEFAULT '',
    idempotency_key  text,
    request_digest   bytea,
    sealed_request   bytea NOT NULL,
    -- The request laid over the stack's last revision; set when the order starts.
    sealed_inputs    bytea,
    -- Whether the order may have changed something.
    had_effect       boolean NOT NULL DEFAULT false,
    cancel_requested boolean NOT NULL DEFAULT false,
    fence            bigint,
    error            text NOT NULL DEFAULT '',
    created_at       timestamptz NOT NULL DEFAULT now(),
    started_at       timestamptz,
    finished_at      timestamptz,
    log_removed_at   timestamptz,
    plan_removed_at  timestamptz,
    -- True once order_totals counts it.
    tallied          boolean NOT NULL DEFAULT false,
    UNIQUE (requester, idempotency_key)
);
CREATE INDEX ON orders (stack_id, number);
CREATE INDEX ON orders (status, id) WHERE status <> 'succeeded';
CREATE INDEX ON orders (stack_id) WHERE status IN ('queued', 'running', 'awaiting_approval');
CREATE INDEX ON orders (finished_at) WHERE finished_at IS NOT NULL AND NOT tallied;
CREATE INDEX ON orders (finished_at) WHERE finished_at IS NOT NULL AND log_removed_at IS NULL;
CREATE INDEX ON orders (from_preview) WHERE from_preview IS NOT NULL;

-- The orders that have ended, summed up for the metrics. A row has those that took up to bound seconds, and more than the bound before.
CREATE TABLE order_totals (
    operation text NOT NULL,
    status    text NOT NULL,
    measure   text NOT NULL,
    bound     double precision NOT NULL,
    orders    bigint NOT NULL,
    seconds   double precision NOT NULL,
    PRIMARY KEY (operation, status, measure, bound)
);

-- The order that each stack runs next, once its lock is free.
CREATE VIEW next_orders AS
SELECT * FROM (
    SELECT DISTINCT ON (stack_id) stack_id, id, status, node, scheduled, created_at, held FROM orders
    WHERE status IN ('queued', 'awaiting_approval') ORDER BY stack_id, scheduled, number
) first WHERE NOT held;

CREATE TABLE workers (
    id         id PRIMARY KEY,
    host       text NOT NULL,
    nodes      text[] NOT NULL,
    slots      integer NOT NULL,
    started_at timestamptz NOT NULL,
    -- It counts as running until then.
    alive_until timestamptz NOT NULL
);

-- When an order of each group, or of each owner of stacks in no group, last started.
CREATE TABLE turns (
    party text PRIMARY KEY,
    at    timestamptz NOT NULL
);

CREATE TABLE approvals (
    order_id   id NOT NULL REFERENCES orders,
    policy     text NOT NULL,
    message    text NOT NULL,
    groups     text[] NOT NULL,
    decision   text NOT NULL DEFAULT 'pending',
    decided_by text NOT NULL DEFAULT '',
    decided_at timestamptz,
    comment    text NOT NULL DEFAULT '',
    PRIMARY KEY (order_id, policy)
);

-- How much of a quota's measure a stack will hold once its order has been applied.
CREATE TABLE reservations (
    stack_id id NOT NULL REFERENCES stacks,
    measure  text NOT NULL,
    amount   double precision NOT NULL,
    PRIMARY KEY (stack_id, measure)
);

CREATE TABLE plans (
    order_id       id NOT NULL REFERENCES orders,
    step           text NOT NULL,
    sealed_plan    bytea NOT NULL,
    -- What the engine applies; null once it can't be applied any more.
    sealed_archive bytea,
    made_at        timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (order_id, step)
);

-- The outputs that a stack takes from others, for each order whose values are, or may come to be, in its state.
CREATE TABLE dependencies (
    stack_id  id NOT NULL REFERENCES stacks,
    order_id  id NOT NULL REFERENCES orders DEFERRABLE INITIALLY DEFERRED,
    source_id id NOT NULL REFERENCES stacks,
    output    text NOT NULL,
    digest    text NOT NULL,
    PRIMARY KEY (stack_id, order_id, source_id, output, digest)
);
CREATE INDEX ON dependencies (source_id);

-- What an order's journal has and its state doesn't.
CREATE TABLE unsettled (
    order_id    id NOT NULL REFERENCES orders,
    address     text NOT NULL,
    stack_id    id NOT NULL REFERENCES stacks,
    resource_id text NOT NULL,
    phase       text NOT NULL,
    settled     boolean NOT NULL DEFAULT false,
    PRIMARY KEY (order_id, address)
);
CREATE INDEX ON unsettled (stack_id) WHERE NOT settled;

CREATE TABLE order_steps (
    order_id        id NOT NULL REFERENCES orders,
    position        integer NOT NULL,
    shown           bytea NOT NULL, -- JSON, redacted
    sealed_response bytea,
    PRIMARY KEY (order_id, position)
);

CREATE TABLE order_logs (
    order_id id NOT NULL REFERENCES orders,
    -- The number of bytes in the log up to the end of this chunk.
    until    bigint NOT NULL,
    data     bytea NOT NULL,
    PRIMARY KEY (order_id, until)
);

-- The engine's word on each resource: planned, begun, finished or failed.
CREATE TABLE journal (
    order_id    id NOT NULL REFERENCES orders,
    position    bigint GENERATED ALWAYS AS IDENTITY,
    address     text NOT NULL,
    action      text NOT NULL,
    phase       text NOT NULL,
    resource_id text NOT NULL,
    PRIMARY KEY (order_id, position)
);

CREATE TABLE revisions (
    stack_id         id NOT NULL REFERENCES stacks,
    number           integer NOT NULL,
    order_id         id NOT NULL UNIQUE REFERENCES orders,
    template_version text NOT NULL DEFAULT '',
    engine           text NOT NULL DEFAULT '',
    engine_version   text NOT NULL DEFAULT '',
    lock_file        text NOT NULL DEFAULT '',
    providers        jsonb NOT NULL,
    -- What the engine was given, for an export.
    sealed_recipe    bytea NOT NULL,
    created_at       timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (stack_id, number)
);

-- The newest state of each order. A stack's state is its row with the highest fence that is not set aside.
CREATE TABLE states (
    order_id     id NOT NULL REFERENCES orders,
    -- True for a state that turned up after another order had taken the stack.
    set_aside    boolean NOT NULL,
    stack_id     id NOT NULL REFERENCES stacks,
    fence        bigint NOT NULL,
    serial       bigint NOT NULL,
    lineage      text NOT NULL,
    sealed_state bytea NOT NULL,
    saved_at     timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (order_id, set_aside)
);
CREATE INDEX ON states (stack_id, fence);
CREATE INDEX ON states USING hash (lineage);

-- CMDB

CREATE TABLE cis (
    id            id PRIMARY KEY,
    class         text NOT NULL,
    name          text NOT NULL,
    object_id     text NOT NULL,
    -- A hash of the class, the host and the identifying fields; null for a cmp_resource of a stack.
    identity      text COLLATE "C",
    stack_id      id REFERENCES stacks,
    -- The resource in the stack's state that this CI stands for, if any.
    address       text NOT NULL,
    resource_type text NOT NULL,
    resource_id   text NOT NULL,
    attributes    jsonb NOT NULL,
    -- Without capitals, for queries.
    folded        jsonb GENERATED ALWAYS AS (lower(attributes::text)::jsonb) STORED,
    -- Who set each attribute that no order did.
    sources       jsonb NOT NULL,
    retired       boolean NOT NULL,
    drifted       boolean NOT NULL DEFAULT false,
    created_at    timestamptz NOT NULL DEFAULT now(),
    updated_at    timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX ON cis (identity) WHERE NOT retired;
CREATE INDEX ON cis (identity) WHERE retired;
CREATE INDEX ON cis (stack_id, retired, id);
CREATE INDEX ON cis (class, retired, id);
-- Queries ignore case, as ServiceNow's do. Unlike a B-tree, SP-GiST takes values of any length.
CREATE INDEX ON cis USING spgist (lower(object_id));
CREATE INDEX ON cis USING spgist (lower(name));
CREATE INDEX ON cis USING spgist (resource_id);
CREATE INDEX ON cis USING gin (folded jsonb_path_ops);
-- The planner tells a rare value from a common one by these samples.
ALTER TABLE cis ALTER folded SET STATISTICS 2000;

-- The attributes that some CI has had though its class doesn't declare them. A query on any other is a mistake.
CREATE TABLE ci_undeclared_attributes (
    name text PRIMARY KEY
);

CREATE TABLE ci_history (
    id       bigint GENERATED ALWAYS AS IDENTITY,
    ci_id    id NOT NULL,
    at       timestamptz NOT NULL DEFAULT now(),
    action   text NOT NULL,
    changes  jsonb NOT NULL,
    order_id id,
    actor    text NOT NULL, -- empty for an order
    PRIMARY KEY (ci_id, id)
);

CREATE TABLE ci_relations (
    parent   id NOT NULL REFERENCES cis,
    type     text NOT NULL,
    child    id NOT NULL REFERENCES cis,
    -- What gave this relation, and may take it back: a CI's references or its hosting, or a stack's state.
    given_by text COLLATE "C",
    PRIMARY KEY (parent, type, child)
);
CREATE INDEX ON ci_relations (child);
CREATE INDEX ON ci_relations (given_by);
