-- +goose Up

-- The address in every token. Workers read it here, so that it is the same everywhere.
CREATE TABLE issuer (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    url text NOT NULL
);

-- Every key here is published. The one that signs is the last whose signs_from has come.
CREATE TABLE signing_keys (
    id                 id PRIMARY KEY,
    public_key         bytea NOT NULL,
    sealed_private_key bytea NOT NULL,
    created_at         timestamptz NOT NULL,
    signs_from         timestamptz NOT NULL
);
