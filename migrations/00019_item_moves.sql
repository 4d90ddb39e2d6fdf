-- +goose Up

-- Both are empty unless the order moves its stack to another item.
ALTER TABLE orders ADD from_item text NOT NULL DEFAULT '', ADD to_item text NOT NULL DEFAULT '';

ALTER TABLE revisions ADD item text NOT NULL DEFAULT '';
UPDATE revisions SET item = s.item FROM stacks s WHERE s.id = stack_id;
