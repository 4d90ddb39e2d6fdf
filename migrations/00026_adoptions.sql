-- +goose Up

-- The CIs that an order adopts. Until it has ended, no other order may adopt one of them.
ALTER TABLE orders ADD adopts text[];
CREATE INDEX orders_adopting ON orders (id) WHERE adopts IS NOT NULL AND finished_at IS NULL;
