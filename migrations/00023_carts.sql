-- +goose Up
-- What a user means to order, through ServiceNow's catalog API.
CREATE TABLE cart_lines (
    id          id PRIMARY KEY,
    owner       text NOT NULL,
    stack       text NOT NULL,
    sealed_line bytea NOT NULL,
    UNIQUE (owner, stack)
);

-- The orders of one checkout are one request, which goes by the first of them.
CREATE TABLE checkout_orders (
    order_id       id PRIMARY KEY REFERENCES orders ON DELETE CASCADE,
    first_order_id id NOT NULL REFERENCES orders ON DELETE CASCADE
);
CREATE INDEX ON checkout_orders (first_order_id);
