// The control for each type of a JSON Schema. A control has:
//   node        what it shows
//   read()      its value, or undefined for none; it throws a Problem about what can't be a value
//   find(rest)  the element for the rest of an error's location, such as [0].port
import { element, icon, parse, refusal } from "./kit.js";

let ids = 0;
export const newID = () => `control-${++ids}`;
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
export const written = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const isCompound = (schema) => schema.type === "array" || schema.type === "object";
const isLinked = (value) => /"\$output":/.test(JSON.stringify(value) ?? "");
const changed = (node) => node.dispatchEvent(new Event("input", { bubbles: true }));
export const firstControl = (node) => node.querySelector("input, select, textarea, button") ?? node;

/** A refusal that is known without asking the server. */
function refuse(control, message) {
  return Object.assign(refusal("", message), { control });
}

function text(value, { name, secret }, attributes = {}) {
  const common = { autocomplete: secret ? "new-password" : "off", spellcheck: "false", ...attributes };
  const area = () => element("textarea", { ...common, class: secret && "masked" });
  const isLong = /\n/.test(written(value)) || /(user_data|script|policy|json|yaml|pem|content)$/.test(name);
  const control = { node: isLong ? area() : element("input", { ...common, type: secret ? "password" : "text" }) };
  control.node.value = value == null ? "" : written(value);
  // One line would drop the line breaks of what is pasted.
  control.node.addEventListener("paste", (event) => {
    const [old, pasted] = [control.node, event.clipboardData.getData("text")];
    if (old.tagName !== "INPUT" || !/\n./.test(pasted)) return;
    event.preventDefault();
    control.node = area();
    for (const { name, value } of old.attributes) if (name !== "type") control.node.setAttribute(name, value);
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
  node.value = value == null ? "" : JSON.stringify(value, null, 2);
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
  const read = () => (touched || (given === undefined && context.needed) ? control.read() : given);
  return { node, control, read, find: (rest) => control.find?.(rest) ?? firstControl(node) };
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
  control.node.setAttribute("role", "group");
  control.node.setAttribute("aria-labelledby", id);
  return element("span", { class: "label", id }, title);
}

function members(entries, value, context, isTuple) {
  const slots = entries.map(([key, schema, needed]) => {
    const name = isTuple ? `${context.name} ${key + 1}` : key;
    const one = slot(schema, value?.[key], { ...context, name, needed });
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
  const node = element(
    "div",
    { class: "members" },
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
function rows(schema, entries, context, hasKeys) {
  const all = [];
  const add = element(
    "button",
    { type: "button", class: "button small", "aria-label": `Add to ${context.name}` },
    icon("plus"),
    "Add",
  );
  const node = element("div", { class: "rows" }, add);
  const name = () => {
    all.forEach((row, i) => {
      const title = `${context.name} ${i + 1}`;
      row.key?.setAttribute("aria-label", `${title} key`);
      if (row.control.node.tagName === "DIV") row.control.node.setAttribute("role", "group");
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
      add.focus();
      changed(node);
    });
    all.push(row);
    add.before(line);
    return line;
  };
  entries.forEach(append);
  name();
  add.addEventListener("click", () => {
    firstControl(append([""])).focus();
    name();
    changed(node);
  });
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

/** Makes the control for a value. The context has its name, and whether it is secret. */
export function controlFor(schema, value, context) {
  if (isLinked(value)) return json(value, context);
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
