-- +goose Up

-- A share is what is priced in one go: a stack, by its id, or the unowned CIs whose ids end in the same two digits.
CREATE INDEX ON cis (right(id, 2)) WHERE unowned;

-- The shares that have changed since they were priced. It has no key, so that no writer waits for another.
CREATE TABLE cost_changes (share text COLLATE "C" NOT NULL);
CREATE INDEX ON cost_changes (share);

-- What each share costs now, with what it is grouped by. One of unowned CIs has a row for each account.
CREATE TABLE cost_sums (
    share      text COLLATE "C" NOT NULL,
    is_unowned boolean NOT NULL,
    owner      text NOT NULL,
    group_name text NOT NULL,
    item       text NOT NULL,
    account    text NOT NULL,
    labels     jsonb NOT NULL,
    currency   text NOT NULL,
    monthly    numeric NOT NULL,
    if_started numeric NOT NULL,
    stopped    integer NOT NULL,
    unpriced   integer NOT NULL,
    PRIMARY KEY (share, account)
);

-- By how much those sums have changed on each day, in UTC. Any day's sum is today's, less the later changes.
CREATE TABLE cost_history (
    day        date NOT NULL,
    is_unowned boolean NOT NULL,
    owner      text NOT NULL,
    group_name text NOT NULL,
    item       text NOT NULL,
    account    text NOT NULL,
    labels     jsonb NOT NULL,
    currency   text NOT NULL,
    monthly    numeric NOT NULL,
    if_started numeric NOT NULL,
    stopped    integer NOT NULL,
    unpriced   integer NOT NULL
);
-- Labels can be too long for an index.
CREATE UNIQUE INDEX ON cost_history (currency, day, is_unowned, owner, group_name, item, account, md5(labels::text));

-- The versions of the price lists and classes that the sums are of, but for the shares in cost_changes.
CREATE TABLE cost_basis (versions text NOT NULL);
INSERT INTO cost_basis VALUES ('');

ALTER TABLE reservations ALTER amount TYPE numeric;

-- Triggers note the changes, so that no writer of CIs or stacks can forget to.
-- +goose StatementBegin
CREATE FUNCTION note_cost_of_new_cis() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO cost_changes
    SELECT DISTINCT coalesce(stack_id, right(id, 2)) FROM new_cis WHERE stack_id IS NOT NULL OR unowned;
    RETURN NULL;
END $$;

CREATE FUNCTION note_cost_of_ci() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO cost_changes
    SELECT coalesce(OLD.stack_id, right(OLD.id, 2)) WHERE OLD.stack_id IS NOT NULL OR OLD.unowned
    UNION SELECT coalesce(NEW.stack_id, right(NEW.id, 2)) WHERE NEW.stack_id IS NOT NULL OR NEW.unowned;
    RETURN NULL;
END $$;

CREATE FUNCTION note_cost_of_stack() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO cost_changes VALUES (NEW.id);
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER cost_of_new AFTER INSERT ON cis REFERENCING NEW TABLE AS new_cis
    FOR EACH STATEMENT EXECUTE FUNCTION note_cost_of_new_cis();
CREATE TRIGGER cost_of_changed AFTER UPDATE ON cis FOR EACH ROW
    WHEN ((OLD.class, OLD.name, OLD.object_id, OLD.address, OLD.stack_id, OLD.unowned, OLD.retired, OLD.attributes)
        IS DISTINCT FROM
        (NEW.class, NEW.name, NEW.object_id, NEW.address, NEW.stack_id, NEW.unowned, NEW.retired, NEW.attributes))
    EXECUTE FUNCTION note_cost_of_ci();
CREATE TRIGGER cost_of_deleted AFTER DELETE ON cis FOR EACH ROW EXECUTE FUNCTION note_cost_of_ci();
CREATE TRIGGER cost_of_changed AFTER UPDATE ON stacks FOR EACH ROW
    WHEN ((OLD.owner, OLD.group_name, OLD.item, OLD.account, OLD.labels, OLD.ended_at)
        IS DISTINCT FROM (NEW.owner, NEW.group_name, NEW.item, NEW.account, NEW.labels, NEW.ended_at))
    EXECUTE FUNCTION note_cost_of_stack();
