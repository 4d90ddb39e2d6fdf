// The designer's controls. Each edits one field of the definition in place, and has that field's path as data-at.
import { form } from "./designer.js";
import { element, icon, parse, toast } from "./kit.js";

export const readOnly = "readOnly" in form.dataset;

/** Asks for the definition to be drawn again, with the focus on the first of those paths that has a control. */
export const redraw = (...focus) => form.dispatchEvent(new CustomEvent("redraw", { detail: focus }));

export const controlAt = (at) => form.querySelector(`[data-at="${CSS.escape(at)}"]`);

let ids = 0;

export function field(label, control, hint, ...beside) {
  control.id = `design-${++ids}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return element(
    "div",
    { class: "field" },
    element("div", { class: "field-head" }, element("label", { for: control.id }, label), beside),
    control,
    hint ? element("p", { id: `${control.id}-hint`, class: "hint" }, hint) : null,
  );
}

export function text(owner, key, at, attributes = {}) {
  const input = element("input", { "data-at": `${at}.${key}`, value: owner[key], autocomplete: "off", ...attributes });
  input.addEventListener("input", () => {
    owner[key] = input.value.trim() || undefined;
  });
  return input;
}

export function tick(label, owner, key, at) {
  const box = element("input", { type: "checkbox", "data-at": `${at}.${key}`, checked: !!owner[key] });
  box.addEventListener("input", () => {
    owner[key] = box.checked || undefined;
  });
  return element("div", { class: "field" }, element("label", { class: "check" }, box, label));
}

function optionNodes(options, current, blank) {
  const all = options.map((option) => (typeof option === "string" ? { value: option, label: option } : option));
  if (current && !all.some(({ value }) => value === current))
    all.push({ value: current, label: `${current} (unknown)` });
  if (blank) all.unshift({ value: "", label: blank });
  return [...Map.groupBy(all, ({ group }) => group)].flatMap(([label, members]) => {
    const nodes = members.map(({ value, label }) => element("option", { value }, label));
    return label ? element("optgroup", { label }, nodes) : nodes;
  });
}

/**
 * Options are texts, or have value, label and perhaps group. A current value that is none of them is kept, and shown.
 * Where they can change, give a function for them, which refillChoices asks again.
 */
export function choice(at, options, current, chosen, blank) {
  const isLive = typeof options === "function";
  const select = element("select", { "data-at": at, "data-live": isLive, oninput: () => chosen(select.value) });
  let shown;
  const fill = (value) => {
    const all = isLive ? options() : options;
    if (JSON.stringify(all) === shown) return;
    shown = JSON.stringify(all);
    select.replaceChildren(...optionNodes(all, value, blank));
    select.value = value;
  };
  fill(current ?? "");
  select.addEventListener("refill", () => fill(select.value));
  return select;
}

export function refillChoices() {
  for (const select of form.querySelectorAll("[data-live]")) select.dispatchEvent(new Event("refill"));
}

export function expression(at, value, changed, kind = "value") {
  const area = element("textarea", {
    class: "expression",
    rows: 1,
    spellcheck: "false",
    "data-at": at,
    "data-try": kind,
  });
  area.value = value ?? "";
  area.addEventListener("input", () => changed(area.value));
  return area;
}

/** What each control for a value holds now, with its type. */
export const values = new WeakMap();

/** Gives the value that a text is as JSON, or else the text. */
export function tryJSON(text) {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/** The members that were read as something other than text, by their owner. They stay JSON for as long as they parse. */
const typed = new WeakMap();

/** A control for owner[key][name]. Emptied, it leaves that member out, unless keepEmpty is set. */
export function member(owner, key, name, at, { keepEmpty = false } = {}) {
  const value = Object.hasOwn(owner[key] ?? {}, name) ? owner[key][name] : undefined;
  if (!typed.has(owner)) typed.set(owner, new Set());
  if (value !== undefined && typeof value !== "string") typed.get(owner).add(name);
  const shown = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  const area = expression(`${at}.${key}.${name}`, shown, (text) => {
    values.set(area, typed.get(owner).has(name) ? tryJSON(text) : text);
    owner[key] = { ...owner[key], [name]: values.get(area) };
    if (text === "" && !keepEmpty) delete owner[key][name];
  });
  values.set(area, value);
  return area;
}

/** A button that changes the block. It is left out for those who only read. */
export function action(label, symbol, onclick, attributes = {}) {
  if (readOnly) return null;
  return element("button", { type: "button", class: "button small", onclick, ...attributes }, icon(symbol), label);
}

const tool = (label, symbol, onclick, attributes) =>
  action(null, symbol, onclick, { class: "button small quiet", "aria-label": label, title: label, ...attributes });

/** Adds to owner[key], and puts the focus on that field of the new item. An error about the list stands at the button. */
export function adder(label, owner, key, at, make, focus = ".name") {
  const add = () => {
    const item = make();
    owner[key] = [...(owner[key] ?? []), item];
    redraw(`${at}[${owner[key].length - 1}]${focus}`);
  };
  return readOnly ? null : element("div", { class: "field adder" }, action(label, "plus", add, { "data-at": at }));
}

/** Move up, move down and remove, for one item of the list at that path. The focus goes with the item. */
export function listTools(list, index, at, what) {
  const item = list[index];
  const mover = (way, to) => {
    const move = () => {
      list.splice(to, 0, ...list.splice(index, 1));
      redraw(`${at}[${to}]:${way}`, `${at}[${to}]:${way === "up" ? "down" : "up"}`);
      toast(`Moved to place ${to + 1} of ${list.length}`);
    };
    const disabled = to < 0 || to >= list.length;
    return list.length > 1 && tool(`Move ${what} ${way}`, way, move, { "data-at": `${at}[${index}]:${way}`, disabled });
  };
  const remove = () => {
    list.splice(index, 1);
    redraw(at);
    offerBack(at, what, () => {
      list.splice(index, 0, item);
      redraw(`${at}[${index}]:remove`, at);
    });
  };
  const remover = tool(`Remove ${what}`, "trash", remove, { "data-at": `${at}[${index}]:remove` });
  return element("div", { class: "tools" }, mover("up", index - 1), mover("down", index + 1), remover);
}

/** Offers, until the next redraw, to take a removal back. */
export function offerBack(at, what, restore) {
  controlAt(at)?.after(action(`Put ${what} back`, "retry", restore, { class: "button small quiet back" }));
}

/** Controls for the members of owner[key] that have those names, each of which can be removed. */
export function looseMembers(owner, key, names, at, hint) {
  return names.map((name) => {
    const remove = () => {
      delete owner[key][name];
      redraw(`${at}.${key}:new`, `${at}.name`);
    };
    return field(
      name,
      member(owner, key, name, at, { keepEmpty: true }),
      hint,
      tool(`Remove ${name}`, "trash", remove),
    );
  });
}

/** Asks for the name of another member of owner[key]. */
export function memberAdder(noun, owner, key, at) {
  if (readOnly) return null;
  const label = `Name of a new ${noun}`;
  const input = element("input", { "data-at": `${at}.${key}:new`, "aria-label": label, placeholder: label });
  const add = () => {
    const name = input.value.trim();
    if (!name) return input.focus();
    if (!Object.hasOwn(owner[key] ?? {}, name)) owner[key] = { ...owner[key], [name]: "" };
    redraw(`${at}.${key}.${name}`);
  };
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    add();
  });
  return element("div", { class: "inline" }, input, action(`Add ${noun}`, "plus", add));
}

export const group = (title, ...children) =>
  element("fieldset", { class: "group" }, element("legend", {}, title), ...children);

/** The folds that are open, by the object that each shows and then by its name, so that they stay so when it moves. */
const folds = new WeakMap();

export function setOpen(owner, name, open) {
  folds.set(owner, { ...folds.get(owner), [name]: open });
}

export function fold(owner, name, openAtFirst, summary, ...children) {
  const details = element(
    "details",
    { class: "fold", open: folds.get(owner)?.[name] ?? !!openAtFirst },
    element("summary", {}, summary),
    element("fieldset", { class: "column", disabled: readOnly }, ...children),
  );
  details.addEventListener("toggle", () => details.isConnected && setOpen(owner, name, details.open));
  return details;
}
