// The editor of an item's fields: a fold for each variable, and beside them the form that they make.
import { definition, edit, form, showState } from "./designer.js";
import { action, controlAt, fold, readOnly, redraw } from "./designer-controls.js";
import { fieldControls, isHidden, material } from "./designer-field.js";
import { showForm } from "./designer-preview.js";
import { byID, clearProblems, element, showProblem, unfold } from "./kit.js";

const search = byID("find-variable");
const editable = material.variables.filter((variable) => !variable.filled_from);

/** The field of each variable, by its name. That of a variable which the item says nothing of is empty. */
let fields;

function takeFields(item) {
  fields = new Map([...editable.map(({ name }) => [name, {}]), ...Object.entries(item.fields ?? {})]);
}

/** Gives the members that hold something, or undefined if none does. */
function filled(entries) {
  const kept = entries.filter(([, value]) => JSON.stringify(value) !== "{}");
  return kept.length ? Object.fromEntries(kept) : undefined;
}

function written() {
  const tidy = ([name, own]) => [name, { ...own, accounts: filled(Object.entries(own.accounts ?? {})) }];
  return { ...definition, fields: filled([...fields].map(tidy)) };
}

function marks(name, own) {
  const words = [
    own.value !== undefined && "Fixed",
    isHidden(name, own) && "Hidden",
    own.required && "Required",
    own.options && "Options",
    own.pool && "Pool",
    Object.keys(own.accounts ?? {}).length && "By account",
  ];
  return [
    element("span", { class: "hint" }, own.label ?? ""),
    ...words.filter(Boolean).map((word) => element("span", { class: "badge" }, word)),
  ];
}

function variableItem(variable) {
  const { name, schema } = variable;
  const own = fields.get(name);
  const state = element("span", { class: "marks" }, marks(name, own));
  const summary = [element("code", {}, name), state];
  const body = fold(variable, "field", editable.length === 1, summary, fieldControls(variable, own));
  body.addEventListener("input", () => state.replaceChildren(...marks(name, own)));
  const words = [name, schema.title, schema.description, own.label, own.group].join(" ").toLowerCase();
  return element("li", { class: "step", "data-words": words }, body);
}

/** A field, or a name in expose, that no form has a variable for. It keeps the item from being saved. */
function strayItem(name) {
  const remove = () => {
    fields.delete(name);
    definition.expose = definition.expose?.filter((other) => other !== name);
    redraw();
  };
  const remover = action(`Remove ${name}`, "trash", remove, { "data-at": `fields.${name}` });
  const said = element("p", {}, "The item names ", element("code", {}, name), ", which is no variable of its form.");
  return element("li", { class: "parameter field", "data-words": name }, said, element("div", {}, remover));
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  const items = [...byID("variables").children];
  for (const item of items) item.hidden = !words.every((word) => item.dataset.words.includes(word));
  byID("no-variable").hidden = items.some((item) => !item.hidden);
  byID("no-variable").textContent = items.length ? "No variable has those words." : "It has no variable to ask for.";
}

function draw(focus = []) {
  const named = new Set([...fields.keys(), ...(definition.expose ?? [])]);
  const strays = [...named].filter((name) => !editable.some((variable) => variable.name === name));
  byID("variables").replaceChildren(...strays.map(strayItem), ...editable.map(variableItem));
  filter();
  const control = focus.map(controlAt).find(Boolean);
  if (control) unfold(control);
  control?.focus();
}

/** Gives the control for a location, or for the nearest thing round it: that of options for options[1]. */
function locate(location) {
  const exposed = location.match(/^expose\[(\d+)\]$/);
  if (exposed) return controlAt(`fields.${definition.expose[exposed[1]]}`);
  const ends = [...location.matchAll(/[.[]|$/g)].map(({ index }) => index).reverse();
  const control = ends.map((end) => controlAt(location.slice(0, end))).find(Boolean);
  if (control) control.closest("li").hidden = false;
  return control;
}

let timer;

/** Shows the form as the fields stand, or what is wrong with them. */
function follow() {
  clearTimeout(timer);
  const { fields, expose } = written();
  showForm(readOnly ? null : { fields, expose }, (problem) =>
    problem ? showProblem(form, problem, locate, { stay: true }) : clearProblems(form),
  );
}

const groupNames = element("datalist", { id: "group-names" });

function offerGroups() {
  const names = new Set([...fields.values()].map(({ group }) => group).filter(Boolean));
  groupNames.replaceChildren(...[...names].map((value) => element("option", { value })));
}

/** A secret that was typed reads back masked, and is then drawn so. */
function readBack(stored) {
  if (!editable.some(({ schema }) => schema.writeOnly)) return;
  const focused = document.activeElement.dataset.at;
  takeFields(stored);
  draw(focused ? [focused] : []);
}

takeFields(definition);
draw();
offerGroups();
form.append(groupNames);
edit({ refused: (problem) => showProblem(form, problem, locate), readBack, written });
follow();

search.addEventListener("input", filter);
byID("as-seen-account").addEventListener("input", follow);
form.addEventListener("change", offerGroups);
form.addEventListener("input", ({ target }) => {
  if (target === search) return;
  clearTimeout(timer);
  timer = setTimeout(follow, 250);
});
form.addEventListener("redraw", ({ detail }) => {
  draw(detail);
  showState();
  follow();
});
