// The variables of a form: the required ones first, and the rest in folds under a search.
import { controlFor, firstControl, isCompound, json, labelled, newID, same, written } from "./controls.js";
import { byID, element, toast } from "./kit.js";

/** A fold with no more than so many starts open. */
const few = 6;

/** Says in words what a schema's bounds allow. The server holds the value to them. */
function bounds(schema) {
  const { minLength, maxLength, minimum, maximum } = schema.items ?? schema;
  const range = (least, most) => {
    if (least == null) return most == null ? "" : `At most ${written(most)}`;
    return most == null ? `At least ${written(least)}` : `From ${written(least)} to ${written(most)}`;
  };
  const [length, size] = [range(minLength, maxLength), range(minimum, maximum)];
  return (length || size) && `${length ? `${length} characters` : size}${schema.items ? " each" : ""}.`;
}

class Variable {
  constructor(name, schema, required, onChange) {
    Object.assign(this, { name, schema, required, onChange });
    this.isStored = "x-value" in schema;
    // A stored secret is never shown, and stays unless another is typed.
    if (!schema.writeOnly) this.initial = this.isStored ? schema["x-value"] : schema.default;
    this.node = element("div", { class: "field variable" });
    this.node.addEventListener("input", () => this.mark(true));
    this.show(this.initial);
  }

  show(value, asJSON = false) {
    const { name, schema } = this;
    const title = schema.title ?? name;
    const context = { name: title, secret: schema.writeOnly };
    this.control = asJSON ? json(value, context) : controlFor(schema, value, context);
    const words = [
      schema.description,
      bounds(schema),
      schema.writeOnly && this.isStored && "It has a secret value, which stays unless you give another.",
    ];
    const hints = words.filter(Boolean).map((text) => element("p", { class: "hint", id: newID() }, text));
    const label = labelled(this.control, title, ...hints);
    const action = (text, run) =>
      element(
        "button",
        { type: "button", class: "button quiet small", "aria-label": `${text}: ${title}`, onclick: run },
        text,
      );
    const restart = (shown, unset) => () => {
      this.show(shown);
      this.mark(false, unset);
      this.focus();
    };
    this.undo = action("Undo", restart(this.initial, false));
    this.undo.hidden = !this.touched && !this.unset;
    const isBox = this.control.node.type === "checkbox";
    const head = element(
      "div",
      { class: "variable-head" },
      isBox && this.control.node,
      label,
      schema.title && element("code", { class: "muted" }, name),
      isCompound(schema) && action(asJSON ? "Use fields" : "Use JSON", () => this.switchTo(!asJSON)),
      this.isStored && !this.required && action("Use the default", restart(schema.default, true)),
      this.undo,
    );
    if (this.required && this.control.node.tagName !== "DIV") this.control.node.ariaRequired = "true";
    this.node.replaceChildren(head, ...hints, ...(isBox ? [] : [this.control.node]));
  }

  switchTo(asJSON) {
    try {
      const value = this.touched ? this.control.read() : this.initial;
      if (
        !asJSON &&
        value != null &&
        (typeof value !== "object" || Array.isArray(value) !== (this.schema.type === "array"))
      )
        throw new Error(`This must be ${this.schema.type === "array" ? "a list" : "an object"}.`);
      this.show(value, asJSON);
      this.focus();
    } catch (problem) {
      toast(problem.message);
    }
  }

  mark(touched, unset = false) {
    Object.assign(this, { touched, unset });
    this.undo.hidden = !touched && !unset;
    this.onChange(this);
  }

  focus() {
    this.find("").focus();
  }

  find(rest) {
    return this.control.find?.(rest) ?? firstControl(this.control.node);
  }

  /** Gives what is to be sent: nothing for a field that was left alone, or is as it was. */
  value() {
    const value = this.touched ? this.control.read() : undefined;
    return same(value, this.initial) ? undefined : value;
  }

  /** Reports whether a stored value is to go, because its field was emptied or its default was asked for. */
  isUnset() {
    return this.unset || (this.touched && this.initial != null && this.isStored && this.control.read() === undefined);
  }

  /** Takes what was typed into the field that this one replaces, but for choices that are no longer offered. */
  inherit(old) {
    let value = attempt(() => old.value());
    const choices = this.schema.enum ?? this.schema.items?.enum;
    const isOffered = (one) => !choices || choices.some((choice) => same(choice, one));
    if (Array.isArray(value)) value = value.filter(isOffered);
    else if (!isOffered(value)) return;
    if (value === undefined || old.schema.type !== this.schema.type) return;
    this.touched = true;
    this.show(value);
  }
}

/** Gives undefined for a field that is half typed. */
export function attempt(read) {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** The variables, by name. */
export const variables = new Map();

function fold(title, members, isOpen) {
  const count = element("span", { class: "badge" }, String(members.length));
  const body = element(
    "div",
    { class: "card-body" },
    members.map((variable) => variable.node),
  );
  return element(
    "details",
    { class: "group", open: isOpen, "data-title": title },
    element("summary", {}, title, count),
    body,
  );
}

/** Gives the variables that have no group, and then each group under its heading. */
function underHeadings(members) {
  const groups = Map.groupBy(members, (variable) => variable.schema["x-group"] ?? "");
  return [...groups]
    .sort(([a], [b]) => Boolean(a) - Boolean(b))
    .flatMap(([title, group]) => [...(title ? [element("h3", {}, title)] : []), ...group.map(({ node }) => node)]);
}

/** Shows a schema, or a narrower one of the same form. A field that is the same in both stays as it is. */
export function showVariables(schema, onChange) {
  const [before, focused] = [new Map(variables), document.activeElement];
  variables.clear();
  for (const [name, property] of Object.entries(schema.properties)) {
    const [old, required] = [before.get(name), schema.required.includes(name)];
    const stays = old && same(old.schema, property) && old.required === required;
    variables.set(name, stays ? old : new Variable(name, property, required, onChange));
    if (old && !stays) variables.get(name).inherit(old);
  }
  const all = [...variables.values()];
  const [required, optional] = [true, false].map((is) => all.filter((variable) => variable.required === is));
  byID("required").hidden = !required.length;
  byID("required").lastElementChild.replaceChildren(...underHeadings(required));
  byID("optional").hidden = !optional.length;
  byID("find").hidden = optional.length <= few;
  const rest = optional.some((variable) => variable.schema["x-group"]) ? "Other settings" : "Settings with a default";
  const stored = "Settings that this stack has";
  const groups = Map.groupBy(optional, (variable) =>
    variable.isStored ? stored : (variable.schema["x-group"] ?? rest),
  );
  const open = [...byID("groups").querySelectorAll("[open]")].map((node) => node.dataset.title);
  const rank = ([title]) => (title === rest) - (title === stored);
  byID("groups").replaceChildren(
    ...[...groups]
      .sort((a, b) => rank(a) - rank(b))
      .map(([title, members]) =>
        fold(title, members, optional.length <= few || title === stored || open.includes(title)),
      ),
  );
  if (byID("find").value) search();
  if (focused.isConnected) focused.focus({ preventScroll: true });
  else variables.get([...before.values()].find((old) => old.node.contains(focused))?.name)?.focus();
}

function search() {
  const words = byID("find")
    .value.toLowerCase()
    .split(/[\s_]+/)
    .filter(Boolean);
  let found = 0;
  for (const { name, schema, node, required } of variables.values()) {
    if (required) continue;
    const text = [name, schema.title, schema.description, schema["x-group"], ...Object.keys(schema.properties ?? {})]
      .join(" ")
      .toLowerCase();
    node.hidden = !words.every((word) => text.includes(word));
    found += !node.hidden;
  }
  for (const group of byID("groups").children) {
    const shown = group.querySelectorAll(".variable:not([hidden])").length;
    group.querySelector(".badge").textContent = shown;
    Object.assign(group, { hidden: !shown, open: words.length > 0 });
  }
  Object.assign(byID("found"), { hidden: found > 0, textContent: "No setting has those words." });
}

/** Gives the control for a location such as parameters.rules[0].port, and takes it out from under a search. */
export function findVariable(location) {
  const [, name, rest] = location.match(/^parameters\.([^.[]+)(.*)$/s) ?? [];
  const variable = variables.get(name);
  if (variable?.node.hidden) {
    byID("find").value = "";
    search();
  }
  return variable?.find(rest);
}

/** Draws the fields of a form's schema into an element, in place of what it holds. The page needs shop.css. */
export function drawFields(into, schema) {
  const fields = Object.entries(schema.properties).map(
    ([name, property]) => new Variable(name, property, schema.required.includes(name), () => {}),
  );
  into.replaceChildren(element("div", { class: "card-body" }, underHeadings(fields)));
}

byID("find")?.addEventListener("input", search);
byID("find")?.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
