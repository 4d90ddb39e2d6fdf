// The fields of a form's variables. They hold no values: each is drawn from the draft, and writes into it.
// A draft is the request that is being made. Its parameters and its unset have only what was changed.
import { controlFor, firstControl, json, labelled, newID, partOf, written } from "./controls.js";
import { element, sentence, toast } from "./kit.js";
import { outputPickers } from "./output-picker.js";
import { difference, isKept, isLink, isObject, keeps, member, overlay, same } from "./values.js";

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

/** Gives what the field of a list, a map or an object shows when left alone, if that is a whole value. */
function emptyValue(schema) {
  if (schema.items) return [];
  if (schema.type !== "object") return undefined;
  const needed = (schema.required ?? []).map((key) => [key, emptyValue(schema.properties[key])]);
  return needed.every(([, value]) => value) ? Object.fromEntries(needed) : undefined;
}

class Variable {
  /** What keeps the field's text from being a value, while it is half typed. */
  problem = null;
  asJSON = false;

  constructor(form, name, schema, required) {
    Object.assign(this, { form, name, schema, required, title: schema.title ?? name });
    this.isSecret = Boolean(schema.writeOnly && !schema["x-holds-secret"]);
    this.isStored = "x-value" in schema;
    /** What it is unless it is changed. */
    this.initial = this.isStored ? (schema["x-kept"] ?? schema["x-value"]) : schema.default;
    this.node = element("div", { class: "field variable", oninput: () => this.read() });
    if (!this.isUnset || !this.isStored) this.store(this.value);
    this.draw();
  }

  /** What the draft has for it. */
  get change() {
    return member(this.form.draft.parameters, this.name);
  }

  get isUnset() {
    return this.form.draft.unset.includes(this.name);
  }

  get isChanged() {
    return this.change !== undefined || this.isUnset;
  }

  /** Whether it is changed, and not just sent as empty because it is required. */
  get isGiven() {
    return this.isChanged && (this.isStored || !this.isLeftEmpty());
  }

  /** Whether its change keeps nothing of what the stack has. */
  get replacesStored() {
    return this.isStored && this.isChanged && !keeps(this.change);
  }

  /** What it will be after the order. */
  get value() {
    if (this.isUnset) return this.schema.default;
    return this.change === undefined ? this.initial : overlay(this.initial, this.change);
  }

  /** Writes a value into the draft. With undefined, the variable has its default. */
  store(value) {
    const { draft, isUpdate } = this.form;
    // A stack may still run on a default that its pool has since ruled out.
    const isAskedFor = this.required && !this.isStored && !(isUpdate && this.schema["x-pool"]);
    if (value === undefined && isAskedFor) value = emptyValue(this.schema);
    const isChange = value !== undefined && !same(value, this.initial);
    const isPatch = isUpdate && !this.form.sendsWholeValues;
    this.form.forget(this.name);
    if (isChange) draft.parameters[this.name] = isPatch ? difference(this.initial, value) : value;
    else if (value === undefined && this.isStored) draft.unset.push(this.name);
  }

  /** Takes what the control shows into the draft. */
  read() {
    try {
      const value = this.control.read();
      // Text that is typed and then deleted leaves a field as it was, if that was blank or hidden.
      const isBlank = value === undefined || (value === "" && !this.asJSON);
      this.store(isBlank && (this.initial == null || isKept(this.initial)) ? this.initial : value);
      this.problem = null;
    } catch (problem) {
      this.problem = problem;
    }
    this.showChange();
    this.form.onChange(this);
  }

  /** Gives it a value from elsewhere than its control. */
  set(value) {
    this.store(value);
    this.draw();
    this.form.onChange(this);
  }

  /** Takes back choices that are not on offer. */
  keepOffered() {
    const choices = this.schema.enum ?? this.schema.items?.enum;
    if (!choices || this.change === undefined) return;
    const isOffered = (one) => isObject(one) || choices.some((choice) => same(choice, one));
    if (Array.isArray(this.change)) this.store(this.change.filter(isOffered));
    else if (!isOffered(this.change)) this.store(this.initial);
    this.draw();
  }

  draw(value = this.value) {
    const { name, schema, title } = this;
    const context = { name: title, secret: this.isSecret, picker: this.form.picker };
    this.problem = null;
    this.control = this.asJSON ? json(value, context) : controlFor(schema, value, context);
    const { node } = this.control;
    // Text that is emptied is sent as such. Anything else falls back on its default.
    if (schema.type !== "string" && schema.default != null && node.placeholder === "")
      node.placeholder = written(schema.default);
    if (this.required && node.tagName !== "DIV") node.ariaRequired = "true";
    const words = [
      schema.description,
      bounds(schema),
      schema["x-holds-secret"] && "Where this has the text of a secret, it is hidden.",
    ];
    const hints = words.filter(Boolean).map((text) => element("p", { class: "hint", id: newID() }, text));
    const isBox = node.type === "checkbox";
    const head = element(
      "div",
      { class: "variable-head" },
      isBox && node,
      labelled(this.control, title, ...hints),
      schema.title && element("code", { class: "muted" }, name),
      this.tools(value),
    );
    this.note = element("p", { class: "hint" });
    this.node.replaceChildren(head, ...hints, ...(isBox ? [] : [node]), this.note);
    this.showChange();
  }

  tools(value) {
    const action = (text, value) => {
      const onclick = () => {
        this.set(value);
        this.focus();
      };
      const label = `${text}: ${this.title}`;
      return element("button", { type: "button", class: "button quiet small", "aria-label": label, onclick }, text);
    };
    const ways = { value: "Value", json: "JSON", ...(this.form.picker && { output: "Another stack's output" }) };
    const current = this.asJSON ? "json" : isLink(value) ? "output" : "value";
    const oninput = (event) => {
      event.stopPropagation();
      this.switchWay(current, event.target);
    };
    this.undo = action("Undo", this.initial);
    this.way = element(
      "select",
      { "aria-label": `How to give ${this.title}`, oninput },
      Object.entries(ways).map(([way, text]) => element("option", { value: way, selected: way === current }, text)),
    );
    const unset = this.isStored && !this.required && action("Use the default", undefined);
    return element("div", { class: "row variable-tools" }, this.undo, unset, this.way);
  }

  /** Goes from one way of giving the value to the one that the select has. */
  switchWay(from, select) {
    const to = select.value;
    if (this.problem && from !== "output" && to !== "output") {
      select.value = from;
      return toast(sentence(this.problem.message));
    }
    this.asJSON = to === "json";
    if (to === "output") {
      this.draw([this.value, this.initial].find(isLink) ?? { $output: "" });
      this.read();
    } else if (to === "value" && isLink(this.value)) {
      this.set(isLink(this.initial) ? undefined : this.initial);
    } else {
      this.set(this.isUnset ? undefined : this.value);
    }
    this.way.focus();
  }

  showChange() {
    this.undo.hidden = !this.problem && !this.isGiven;
    let text = "";
    if (this.isUnset) text = this.required ? "It needs a value." : "It gets its default back.";
    else if (this.replacesStored && this.schema.writeOnly) text = "This replaces all of the stack's hidden value.";
    else if (this.replacesStored) text = `The stack has ${this.form.describe(this.initial)}`;
    Object.assign(this.note, { textContent: text, hidden: !text });
  }

  isLeftEmpty() {
    return this.required && same(this.change, emptyValue(this.schema));
  }

  focus() {
    firstControl(this.control.node).focus();
  }

  /** Gives the element for the rest of an error's location. */
  find(rest) {
    return partOf(this.control, rest);
  }
}

/** The variables of one form. */
export class Variables {
  #byName = new Map();

  /** The picker makes the control for an output, where one may be taken. Describe puts a value into words. */
  constructor(draft, { picker, sendsWholeValues, describe = written, onChange = () => {} }) {
    Object.assign(this, { draft, picker, sendsWholeValues, describe, onChange });
  }

  get all() {
    return [...this.#byName.values()];
  }

  get(name) {
    return this.#byName.get(name);
  }

  /** Takes a variable out of the draft. */
  forget(name) {
    delete this.draft.parameters[name];
    this.draft.unset = this.draft.unset.filter((other) => other !== name);
  }

  /** Takes up a schema, or another reading of the same form. A field that is the same in both stays as it is. */
  setSchema(schema) {
    const before = this.#byName;
    this.#byName = new Map();
    this.isUpdate = "x-based-on" in schema;
    for (const [name, property] of Object.entries(schema.properties)) {
      const [old, required] = [before.get(name), schema.required.includes(name)];
      const stays = old && same(old.schema, property) && old.required === required;
      this.#byName.set(name, stays ? old : new Variable(this, name, property, required));
      if (old && !stays) this.get(name).keepOffered();
    }
    // What has no field is not sent.
    for (const name of [...Object.keys(this.draft.parameters), ...this.draft.unset])
      if (!this.get(name)) this.forget(name);
  }
}

/** Gives the fields that have no group, and then each group under its heading. */
export function underHeadings(variables) {
  const groups = Map.groupBy(variables, (variable) => variable.schema["x-group"] ?? "");
  return [...groups]
    .sort(([a], [b]) => Boolean(a) - Boolean(b))
    .flatMap(([title, group]) => [...(title ? [element("h3", {}, title)] : []), ...group.map(({ node }) => node)]);
}

/**
 * Draws the fields of a form's schema into an element, in place of what it holds. The page needs shop.css.
 * It gives the Variables, whose draft has what is typed.
 */
export function drawFields(into, schema) {
  const variables = new Variables({ parameters: {}, unset: [] }, { picker: outputPickers() });
  variables.setSchema(schema);
  into.replaceChildren(element("div", { class: "card-body" }, underHeadings(variables.all)));
  return variables;
}
