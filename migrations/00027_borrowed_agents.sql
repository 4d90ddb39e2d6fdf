-- +goose Up

-- A run of no order, such as a scan's, borrows an agent's slot. No recovery would free that after its worker's death.
ALTER TABLE assignments ADD borrowed_until timestamptz;
