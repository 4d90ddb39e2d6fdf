-- +goose Up

ALTER TABLE runs
    ADD worker text NOT NULL DEFAULT '',
    -- True until the run is known to be over and its state is in, or an operator says to go on without it.
    ADD open boolean NOT NULL DEFAULT false;
CREATE INDEX ON runs (order_id) WHERE open;

-- The runs whose order has ended without them.
CREATE VIEW awaited_runs AS
SELECT o.stack_id, r.order_id, r.worker FROM runs r JOIN orders o ON o.id = r.order_id
WHERE r.open AND o.finished_at IS NOT NULL;

-- A stack that awaits a run takes only the orders that repair its state.
CREATE OR REPLACE VIEW next_orders AS
SELECT * FROM (
    SELECT DISTINCT ON (stack_id) stack_id, id, status, node, scheduled, created_at, held FROM orders
    WHERE status IN ('queued', 'awaiting_approval')
        AND (operation IN ('ImportResource', 'RestoreState') OR stack_id NOT IN (SELECT stack_id FROM awaited_runs))
    ORDER BY stack_id, scheduled, number
) first WHERE NOT held;

-- True for a state that was set aside, and has since been restored, settled or given up.
ALTER TABLE states ADD dismissed boolean NOT NULL DEFAULT false;
UPDATE states s SET dismissed = true WHERE set_aside AND (
    EXISTS (
        SELECT FROM orders WHERE stack_id = s.stack_id AND fence > s.fence
            AND operation = 'RestoreState' AND status = 'succeeded')
    OR (SELECT bool_and(settled) FROM unsettled WHERE order_id = s.order_id));
CREATE INDEX ON states (stack_id) WHERE set_aside AND NOT dismissed;

-- True for one that was settled by an import, so that the state has something of its order.
ALTER TABLE unsettled ADD imported boolean NOT NULL DEFAULT false;
UPDATE unsettled u SET imported = true WHERE settled AND EXISTS (
    SELECT FROM orders WHERE stack_id = u.stack_id AND id > u.order_id
        AND operation = 'ImportResource' AND status = 'succeeded');
