// The values of a form, as JSON. Two kinds of object stand for something else, and the server fills them in:
//   {"$output": "STACK.NAME"}   another stack's output
//   {"$keep": PATH, …}          what the stack has at that path of the variable or, for true, in the same place.
//                               Its other members are laid over that, and null removes one.

export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
export const isLink = (value) => isObject(value) && "$output" in value;
export const isKept = (value) => isObject(value) && "$keep" in value;
const isPlainObject = (value) => isObject(value) && !isLink(value) && !isKept(value);

/** Gives a member of an object, also where its name is one that every object inherits, such as constructor. */
export const member = (object, key) => (isObject(object) && Object.hasOwn(object, key) ? object[key] : undefined);

const sortKeys = (_, value) =>
  isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** Reports whether two values are equal, whatever the order of their keys. */
export const same = (a, b) => JSON.stringify(a, sortKeys) === JSON.stringify(b, sortKeys);

/** Gives what turns one value into another. Of an object, that is only the members that differ. */
export function difference(before, after) {
  if (!isPlainObject(before) || !isPlainObject(after)) return after;
  const keys = Object.keys({ ...before, ...after }).filter((key) => !same(member(before, key), member(after, key)));
  // In a difference, null would remove the member.
  if (keys.some((key) => member(after, key) === null)) return after;
  const changes = keys.map((key) => [key, difference(member(before, key), member(after, key)) ?? null]);
  return { $keep: true, ...Object.fromEntries(changes) };
}

/** Lays a difference over a value. */
export function overlay(before, change) {
  if (change?.$keep !== true) return change;
  if (isKept(before)) return { ...change, $keep: before.$keep };
  const members = new Map(isPlainObject(before) ? Object.entries(before) : []);
  for (const [key, value] of Object.entries(change)) {
    if (value === null) members.delete(key);
    else if (key !== "$keep") members.set(key, overlay(members.get(key), value));
  }
  return Object.fromEntries(members);
}

/** Reports whether a value, or a part of it, keeps something by a path that passes the test. */
export function keeps(value, test = () => true) {
  if (isKept(value) && test(value.$keep)) return true;
  return (Array.isArray(value) || isObject(value)) && Object.values(value).some((part) => keeps(part, test));
}

/** Reports whether a value keeps something by its position in a list, which holds only while the list does. */
export const keepsByPosition = (value) => keeps(value, (path) => Array.isArray(path) && path.some(Number.isInteger));
