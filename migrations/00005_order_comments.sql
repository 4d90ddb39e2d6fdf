-- +goose Up

ALTER TABLE orders
    -- The requester's reason.
    ADD comment text NOT NULL DEFAULT '',
    -- The user for whom an operator has ordered a new stack.
    ADD on_behalf_of text NOT NULL DEFAULT '';
