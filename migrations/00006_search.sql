-- +goose Up

-- What a search looks in, without capitals. Each field is a line of its own.
CREATE FUNCTION ci_search_text(name text, object_id text, address text, attributes jsonb) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN lower(name || E'\n' || object_id || E'\n' || address
    || E'\n' || coalesce(attributes ->> 'ip_address', '')
    || E'\n' || coalesce(attributes ->> 'public_ip_address', '')
    || E'\n' || coalesce(attributes ->> 'fqdn', ''));

-- Each run of three bytes in a text, as a number. A text can hold another only if it has all of that one's trigrams.
-- The extension pg_trgm does the like, but some servers lack it, some roles may not create it, and it drops the
-- punctuation that tells addresses apart. The cost keeps the planner from calling this for each row of a table.
CREATE FUNCTION trigrams(words text) RETURNS integer[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE COST 1000
RETURN ARRAY(
    SELECT get_byte(bytes, i) * 65536 + get_byte(bytes, i + 1) * 256 + get_byte(bytes, i + 2)
    FROM convert_to(words, 'UTF8') bytes, generate_series(0, length(bytes) - 3) i);

-- Each search reads an index's whole list of pending entries, so those are kept to 1 MB.
ALTER INDEX cis_folded_idx SET (gin_pending_list_limit = 1024);
CREATE INDEX cis_trigrams ON cis USING gin (trigrams(ci_search_text(name, object_id, address, attributes)))
WITH (gin_pending_list_limit = 1024) WHERE NOT retired;
-- ANALYZE would otherwise work out the trigrams of its whole sample.
ALTER INDEX cis_trigrams ALTER 1 SET STATISTICS 0;

-- The audit log's filters ignore case.
DROP INDEX audit_actor_id_idx;
CREATE INDEX ON audit (lower(actor), id);

-- The user who has said that a failed order needs no more attention.
ALTER TABLE orders ADD dismissed_by text NOT NULL DEFAULT '';
