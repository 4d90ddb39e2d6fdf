// The block designer: an outline of interfaces and operations, and the operation that is open.
import { definition, edit, form, showState } from "./designer.js";
import { adder, controlAt, listTools, readOnly, text } from "./designer-controls.js";
import { operationPane } from "./designer-operation.js";
import { ownOperations } from "./designer-step.js";
import { testOn } from "./designer-tester.js";
import { element, Problem, showProblem, toast, unfold } from "./kit.js";

const outline = document.getElementById("outline");
const panes = document.getElementById("operations");
const knownNames = ["CreateStack", "DeleteStack", "UpdateStack"];

/** The entry in the outline and the pane of each operation. All are drawn, so that an error can stand in any. */
const drawn = new Map();
let current;

function open(operation) {
  current = operation;
  for (const [other, { entry, pane }] of drawn) {
    pane.hidden = other !== operation;
    entry.ariaCurrent = other === operation ? "true" : null;
  }
  testOn(operation, drawn.get(operation)?.at);
}

const operationAround = (control) => [...drawn].find(([, { pane }]) => pane.contains(control))?.[0];

function operationEntry(operation, index, list, at) {
  const label = element("span", {}, operation.name || "New operation");
  const entry = element("button", { type: "button", class: "menu-link", onclick: () => open(operation) }, label);
  const pane = operationPane(operation, `${at}[${index}]`, listTools(list, index, at, "operation"));
  pane.addEventListener("input", () => {
    label.textContent = operation.name || "New operation";
  });
  drawn.set(operation, { entry, pane, at: `${at}[${index}]` });
  return element("li", {}, entry);
}

function interfaceEntry(iface, index, list) {
  const at = `interfaces[${index}]`;
  const name = text(iface, "name", at, { "aria-label": `Name of interface ${index + 1}`, readonly: readOnly });
  const entries = iface.operations.map((operation, i, all) => operationEntry(operation, i, all, `${at}.operations`));
  return element(
    "div",
    { class: "interface" },
    element(
      "div",
      { class: "row spread" },
      element("span", { class: "hint" }, "Interface"),
      listTools(list, index, "interfaces", `interface ${index + 1}`),
    ),
    element("div", { class: "field" }, name),
    element("ul", {}, entries),
    adder("Add operation", iface, "operations", `${at}.operations`, () => ({ steps: [] })),
  );
}

function draw(focus = []) {
  definition.interfaces ??= [];
  for (const iface of definition.interfaces) iface.operations ??= [];
  drawn.clear();
  const newInterface = () => ({ operations: [] });
  outline.replaceChildren(
    element("div", { class: "card-head" }, element("h2", {}, "Operations")),
    ...definition.interfaces.map(interfaceEntry),
    element(
      "div",
      { class: "interface", hidden: readOnly },
      adder("Add interface", definition, "interfaces", "interfaces", newInterface),
    ),
    element(
      "datalist",
      { id: "operation-names" },
      knownNames.map((value) => element("option", { value })),
    ),
  );
  panes.replaceChildren(...[...drawn.values()].map(({ pane }) => pane));
  document.getElementById("no-operation").hidden = drawn.size > 0;
  const control = focus.map(controlAt).find((found) => found && !found.disabled);
  open(operationAround(control) ?? (drawn.has(current) ? current : ownOperations()[0]));
  if (control) unfold(control);
  control?.focus();
}

/** Gives the control for a location or, where it has none, for the nearest thing round it. */
function locate(location) {
  if (["name", "class", "description"].includes(location)) return document.getElementById(location);
  if (location === "interfaces") return null;
  return controlAt(location) ?? controlAt(location.replace(/\.(provider|interface|version)$/, ".method")) ?? null;
}

function placed({ location, message }) {
  // The server names a step's missing parameters together.
  const missing = [...form.querySelectorAll(`[required][data-at^="${CSS.escape(`${location}.`)}"]`)].filter(
    (c) => !c.value,
  );
  if (location.endsWith(".parameters") && missing.length)
    return missing.map(({ dataset }) => ({ location: dataset.at, message: "this is required" }));
  const control = locate(location);
  if (control) return { location, message: control.value === "" && control.matches("select") ? "choose one" : message };
  // A field that has no control is named at the step, parameter or operation that has it.
  for (const { index } of [...location.matchAll(/\./g)].reverse()) {
    const owner = `${location.slice(0, index)}.name`;
    if (controlAt(owner)) return { location: owner, message: `${location.slice(index + 1)}: ${message}` };
  }
  return { location, message };
}

function refused(problem) {
  const byControl = Map.groupBy((problem.errors ?? []).flatMap(placed), (error) => locate(error.location) ?? error);
  // The four fields that name a method have one control, and one error is enough.
  const errors = [...byControl].flatMap(([control, all]) => (control.matches?.("select") ? all[0] : all));
  const operations = errors.map(({ location }) => operationAround(locate(location)));
  const first = operations.find(Boolean);
  if (first) open(first);
  showProblem(form, new Problem({ detail: problem.message, errors }), locate);
  for (const [operation, { entry }] of drawn) {
    const count = operations.filter((other) => other === operation).length;
    const words = `${count} error${count === 1 ? "" : "s"}`;
    if (count) entry.append(element("span", { class: "badge bad", "data-problem": true }, words));
  }
}

/** The server completes a class's name, and puts back the shipped operations that a block leaves out. */
function readBack(stored) {
  definition.class = stored.class;
  form.elements.class.value = stored.class ?? "";
  const own = ownOperations().map(({ name }) => name);
  const back = (stored.interfaces ?? [])
    .flatMap(({ operations }) => operations ?? [])
    .filter(({ name }) => !own.includes(name));
  if (!back.length) return;
  definition.interfaces = stored.interfaces;
  draw();
  toast(`Saved. As shipped again: ${back.map(({ name }) => name).join(", ")}`);
}

form.elements.class.addEventListener("input", ({ target }) => {
  definition.class = target.value.trim() || undefined;
});
form.addEventListener("redraw", ({ detail }) => {
  draw(detail);
  showState();
});
draw();
edit({ refused, readBack });
