// What every editor of a definition shares: storing it with all of its errors at once, and the ways to ask for that.
import { exchange, Problem } from "./kit.js";

/** What a definition is called while it is checked, if it has no name that a route can hold. */
const standIn = "UnnamedDraft";

/** The header that stores only over that version or, with none, only under a name that is free. */
export const condition = (version) => (version ? { "If-Match": `"${version}"` } : { "If-None-Match": "*" });

export const routeOf = (plural, name) => `/${plural}/${encodeURIComponent(name)}`;

/**
 * Stores a definition, and gives the reply's value and headers. If the page has noticed errors itself, nothing is
 * stored, and the Problem has those that the server finds too.
 */
export async function store(plural, definition, version, noticed = []) {
  const hasName = !/^\.*$|\//.test(definition.name ?? "");
  const name = hasName ? definition.name : standIn;
  const send = (query) => exchange(`PUT ${routeOf(plural, name)}${query}`, { ...definition, name }, condition(version));
  const errors = [...noticed];
  const isNew = ({ location }) => !errors.some((error) => error.location === location);
  if (!hasName && isNew({ location: "name" }))
    errors.push({ location: "name", message: "a name is required, with no slash, and not of dots alone" });
  if (!errors.length) return send("");
  const refused = await send("?dry_run=true").catch((problem) => problem);
  errors.push(...(refused.errors ?? []).filter((error) => isNew(error) && !error.message.includes(standIn)));
  throw new Problem({ status: 422, detail: "nothing was stored", errors });
}

/** Runs save for a press of the button, and for Ctrl+S. Enter in a field of the form does nothing. */
export function onSave(form, button, save) {
  form.addEventListener("submit", (event) => event.preventDefault());
  if (!button) return;
  button.addEventListener("click", () => save());
  if (button.closest("dialog")) return;
  button.ariaKeyShortcuts = "Control+S Meta+S";
  button.title = "Ctrl+S";
  addEventListener("keydown", (event) => {
    if (event.key?.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey) || event.shiftKey || event.altKey) return;
    event.preventDefault();
    if (!event.repeat && !document.querySelector("dialog[open]")) save();
  });
}
