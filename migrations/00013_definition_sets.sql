-- +goose Up

-- The set as a part of which a definition was last applied; null if it never was.
ALTER TABLE definitions ADD set_name text;
