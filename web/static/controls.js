// The control for each type of a JSON Schema. A control has:
//   node        what it shows
//   read()      its value, or undefined for none; it throws a Problem about what can't be a value
//   find(rest)  the element for the rest of an error's location, such as [0].port
// A control's context has its name, whether it is secret, and the picker of outputs if it may take one.
import { element, icon, parse, refusal } from "./kit.js";
import { isKept, isLink, isObject, member, same } from "./values.js";

let ids = 0;
export const newID = () => `control-${++ids}`;
export const written = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const changed = (node) => node.dispatchEvent(new Event("input", { bubbles: true }));
export const firstControl = (node) => node.querySelector(":is(input, select, textarea, button):not([hidden])") ?? node;

/** Gives the element that an error is about: a part of the control, or else all of it. */
export const partOf = (control, rest) => control.find?.(rest) ?? control.node;

/** Makes the node of a control that has several. It takes the focus for an error about the whole. */
export const group = (look, ...children) => element("div", { class: look, role: "group", tabindex: -1 }, ...children);

const button = (label, onclick, ...content) =>
  element("button", { type: "button", class: "button small", "aria-label": label, onclick }, ...content);

/** A refusal that is known without asking the server. */
export function refuse(control, message) {
  return Object.assign(refusal("", message), { control });
}

function text(value, { name, secret, placeholder }, attributes = {}) {
  const common = { autocomplete: "off", spellcheck: "false", placeholder, ...attributes };
  const area = () => element("textarea", { ...common, class: secret && "masked" });
  const isLong = /\n/.test(written(value)) || /(user_data|script|policy|json|yaml|pem|content)$/.test(name);
  const kind = secret ? { type: "password", autocomplete: "new-password" } : { type: "text" };
  const control = { node: isLong ? area() : element("input", { ...common, ...kind }) };
  control.node.value = value == null ? "" : written(value);
  // One line would drop the line breaks of what is pasted.
  control.node.addEventListener("paste", (event) => {
    const [old, pasted] = [control.node, event.clipboardData.getData("text")];
    if (old.tagName !== "INPUT" || !/\n./.test(pasted)) return;
    event.preventDefault();
    control.node = area();
    for (const { name, value } of old.attributes) if (!(name in kind)) control.node.setAttribute(name, value);
    control.node.value = old.value.slice(0, old.selectionStart) + pasted + old.value.slice(old.selectionEnd);
    old.replaceWith(control.node);
    control.node.focus();
    changed(control.node);
  });
  control.read = () => (control.node.value === "" && value == null ? undefined : control.node.value);
  return control;
}

// What is no number goes as text, and the server says so.
function number(value, context) {
  const control = text(value, { ...context, name: "" }, { inputmode: "decimal" });
  const read = () => {
    const typed = control.node.value.trim();
    return /^-?(0|[1-9]\d*)(\.\d+)?$/.test(typed) ? parse(typed) : typed || undefined;
  };
  return Object.assign(control, { read });
}

function choice(values, labels, value) {
  const known = value == null || values.some((one) => same(one, value)) ? values : [...values, value];
  const node = element(
    "select",
    {},
    value == null && element("option", { value: "" }, values.length ? "Choose…" : "Nothing to choose from"),
    known.map((one, i) => {
      const label = labels?.[i] && labels[i].toLowerCase() !== written(one) ? `${labels[i]} (${written(one)})` : null;
      return element("option", { value: i, selected: same(one, value) }, label ?? labels?.[i] ?? written(one));
    }),
  );
  return { node, read: () => known[node.value] };
}

function checkbox(value) {
  const node = element("input", { type: "checkbox", checked: value });
  return { node, read: () => node.checked };
}

/** Takes any value. Where that may be text, only a list or an object has to be JSON. */
export function json(value, context, takesText = false) {
  const node = element("textarea", { spellcheck: "false", class: context.secret && "masked" });
  node.value = value === undefined || (value === null && takesText) ? "" : JSON.stringify(value, null, 2);
  const read = () => {
    if (node.value.trim() === "") return undefined;
    if (takesText && !/^\s*[[{]/.test(node.value)) return node.value;
    try {
      return parse(node.value);
    } catch (error) {
      throw refuse(node, `this is not JSON: ${error.message}`);
    }
  };
  return { node, read };
}

/** Holds a control. Until somebody changes that, its value is exactly the given one. */
function slot(schema, given, context, shown = given ?? schema.default) {
  const control = controlFor(schema, shown, context);
  let touched = false;
  const node = element("div", { class: "field", oninput: () => (touched = true) }, control.node);
  const read = () => (touched || isLink(given) || (given === undefined && context.needed) ? control.read() : given);
  return { node, control, read, find: (rest) => partOf(control, rest) };
}

/** Labels a control, or the group that it is. */
export function labelled(control, title, ...describers) {
  const id = newID();
  const isGroup = control.node.tagName === "DIV";
  if (describers.length) control.node.setAttribute("aria-describedby", describers.map((node) => node.id).join(" "));
  if (!isGroup) {
    control.node.id = id;
    return element("label", { class: "label", for: id }, title);
  }
  control.node.setAttribute("aria-labelledby", id);
  return element("span", { class: "label", id }, title);
}

function members(entries, value, context, isTuple) {
  const slots = entries.map(([key, schema, needed]) => {
    const name = isTuple ? `${context.name} ${key + 1}` : key;
    const one = slot(schema, isTuple ? value?.[key] : member(value, key), { ...context, name, needed });
    const label = labelled(one.control, name);
    one.node.prepend(element("div", {}, label, !needed && element("span", { class: "hint" }, " optional")));
    return { ...one, key, step: isTuple ? `[${key}]` : `.${key}` };
  });
  const read = () => {
    const pairs = slots.map((one) => [one.key, one.read()]);
    return isTuple
      ? pairs.map(([, part]) => part ?? null)
      : Object.fromEntries(pairs.filter(([, part]) => part !== undefined));
  };
  const node = group(
    "members",
    slots.map((one) => one.node),
  );
  return { node, read, find: (rest) => descend(slots, rest) };
}

function descend(slots, rest) {
  const fits = ({ step }) => rest.startsWith(step) && /^($|[.[])/.test(rest.slice(step.length));
  const [one] = slots.filter(fits).sort((a, b) => b.step.length - a.step.length);
  return one?.find(rest.slice(one.step.length));
}

/** The rows of a list or, with keys, of a map. */
function rows(schema, entries, context, hasKeys, [addText, addLabel] = ["Add", `Add to ${context.name}`]) {
  const all = [];
  const add = (value) => () => {
    firstControl(append(["", value])).focus();
    name();
    changed(node);
  };
  const adders = element(
    "div",
    { class: "row" },
    button(addLabel, add(), icon("plus"), addText),
    context.picker && button(`Add an output to ${context.name}`, add({ $output: "" }), "Add an output"),
  );
  const node = group("rows", adders);
  const name = () => {
    all.forEach((row, i) => {
      const title = `${context.name} ${i + 1}`;
      row.key?.setAttribute("aria-label", `${title} key`);
      row.control.node.setAttribute("aria-label", hasKeys ? `${title} value` : title);
      row.remove.setAttribute("aria-label", `Remove ${title}`);
    });
  };
  const append = ([key, value]) => {
    const row = slot(schema, value, { ...context, needed: true });
    row.key = hasKeys ? element("input", { value: key, placeholder: "Key", autocomplete: "off" }) : null;
    row.remove = element("button", { type: "button", class: "button quiet" }, icon("close"));
    const line = element(
      "div",
      { class: "entry" },
      row.key && element("div", { class: "field key" }, row.key),
      row.node,
      row.remove,
    );
    row.remove.addEventListener("click", () => {
      all.splice(all.indexOf(row), 1);
      line.remove();
      name();
      firstControl(adders).focus();
      changed(node);
    });
    all.push(row);
    adders.before(line);
    return line;
  };
  entries.forEach(append);
  name();
  const part = (row) =>
    row.read() ?? (row.control.node.matches("input, textarea") && schema.type === "string" ? "" : null);
  const read = () => {
    if (!hasKeys) return all.map(part);
    const keys = all.map((row) => row.key.value);
    const bad = keys.findIndex((key, i) => key === "" || keys.indexOf(key) < i);
    if (bad >= 0) throw refuse(all[bad].key, keys[bad] ? "another row has this key" : "give a key, or remove the row");
    return Object.fromEntries(all.map((row, i) => [keys[i], part(row)]));
  };
  const find = (rest) =>
    descend(
      all.map((row, i) => ({ ...row, step: hasKeys ? `.${row.key.value}` : `[${i}]` })),
      rest,
    );
  return { node, read, find };
}

/** A map whose keys are secret too. Its rows can't be shown, so they are given and removed by their keys. */
function hiddenRows(schema, { $keep, ...changes }, context) {
  const entries = Object.entries(changes);
  const given = rows(
    schema,
    entries.filter(([, value]) => value !== null),
    context,
    true,
    ["Add or change a row", `Add or change a row of ${context.name}`],
  );
  const removed = rows(
    { type: "string" },
    entries.filter(([, value]) => value === null).map(([key], i) => [i, key]),
    { name: `${context.name}: key to remove`, placeholder: "The key of the row to remove" },
    false,
    ["Remove a row", `Remove a row of ${context.name}`],
  );
  const hint = element("p", { class: "hint" }, "Its rows are hidden. They stay, but for those that you name here.");
  const read = () => {
    const values = given.read();
    if (Object.values(values).includes(null)) throw refuse(given.node, "give each row a value");
    return { $keep, ...Object.fromEntries(removed.read().map((key) => [key, null])), ...values };
  };
  return { node: group("rows", hint, given.node, removed.node), read, find: given.find };
}

/** A part that the stack has and that is hidden. It stays until another value is given. */
function kept(schema, value, context) {
  if (["string", "number"].includes(schema.type) && !schema.enum) {
    const placeholder = "Hidden. It stays unless you type another.";
    const control = controlFor(schema, undefined, { ...context, placeholder });
    const { read } = control;
    return Object.assign(control, { read: () => read() ?? value });
  }
  const rowSchema = schema.additionalProperties;
  let control = rowSchema
    ? hiddenRows(rowSchema, value, context)
    : { node: element("p", { class: "hint" }, "Hidden. It stays unless you change it."), read: () => value };
  const replace = () => {
    control = controlFor(schema, undefined, context);
    control.node.setAttribute("aria-label", context.name);
    node.replaceChildren(control.node);
    firstControl(control.node).focus();
    changed(node);
  };
  const verb = rowSchema ? "Replace all rows" : "Change";
  const node = group("rows", control.node, button(`${verb}: ${context.name}`, replace, verb));
  return { node, read: () => control.read() ?? value, find: (rest) => control.find?.(rest) };
}

/** Reports whether the control of a schema can show all of a value. */
function canShow(schema, value) {
  if (value == null) return true;
  if (schema.type === "array")
    return Array.isArray(value) && Boolean(schema.items || value.length === schema.prefixItems?.length);
  if (schema.type === "object")
    return (
      isObject(value) &&
      Object.keys(value).every((key) => schema.additionalProperties || member(schema.properties, key))
    );
  if (schema.type === "boolean") return typeof value === "boolean";
  return !schema.type || !(Array.isArray(value) || isObject(value));
}

/** Makes the control for a value. */
export function controlFor(schema, value, context) {
  if (isLink(value) && context.picker) return context.picker(value, context);
  if (isKept(value) && (schema.additionalProperties || Object.keys(value).length === 1))
    return kept(schema, value, context);
  if (!canShow(schema, value)) return json(value, context);
  if (schema.enum) return choice(schema.enum, schema["x-labels"], value);
  // A variable with no type is taken to be what its value is.
  const kind = JSON.isRawJSON(value) ? "number" : typeof value;
  switch (schema.type ?? (kind === "object" ? "" : kind)) {
    case "string":
      return text(value, context);
    case "number":
      return number(value, context);
    case "boolean":
      return value == null ? choice([true, false], null, value) : checkbox(value);
    case "array":
      if (schema.items) return rows(schema.items, Object.entries(value ?? []), context, false);
      return members(
        (schema.prefixItems ?? []).map((item, i) => [i, item, true]),
        value,
        context,
        true,
      );
    case "object": {
      if (schema.additionalProperties)
        return rows(schema.additionalProperties, Object.entries(value ?? {}), context, true);
      const needs = (key) => schema.required?.includes(key) ?? false;
      const entries = Object.entries(schema.properties).map(([key, member]) => [key, member, needs(key)]);
      return members(
        entries.sort((a, b) => b[2] - a[2]),
        value,
        context,
        false,
      );
    }
  }
  return json(value, context, true);
}
