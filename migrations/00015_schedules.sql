-- +goose Up

-- The time up to which a schedule's actions have been taken up.
CREATE TABLE schedule_marks (
    schedule text PRIMARY KEY,
    until    timestamptz NOT NULL
);

-- One action of a schedule on one stack. A skipped one is stored before it is due.
CREATE TABLE schedule_runs (
    schedule  text NOT NULL REFERENCES schedule_marks ON DELETE CASCADE,
    stack_id  id NOT NULL REFERENCES stacks,
    due_at    timestamptz NOT NULL,
    operation text NOT NULL,
    -- pending, ordered, skipped or refused.
    status    text NOT NULL,
    order_id  id REFERENCES orders,
    note      text NOT NULL DEFAULT '',
    PRIMARY KEY (stack_id, schedule, due_at, operation)
);
CREATE INDEX ON schedule_runs (due_at) WHERE status = 'pending';
