// One step of an operation: what it calls, what it passes, its processors and its undo.
import { definition } from "./designer.js";
import {
  action,
  adder,
  choice,
  expression,
  field,
  fold,
  group,
  listTools,
  looseMembers,
  member,
  memberAdder,
  offerBack,
  readOnly,
  redraw,
  text,
  tick,
} from "./designer-controls.js";
import { library } from "./designer-library.js";
import { element } from "./kit.js";

const methodFields = ["provider", "interface", "method", "version"];
const types = [
  { value: "cloud_api", label: "A method", fields: methodFields },
  { value: "script", label: "A script", fields: ["script"] },
  { value: "operation", label: "Another operation", fields: ["block", "operation"] },
];

const keyOf = (method) => (method.method ? JSON.stringify(methodFields.map((name) => method[name])) : "");
const methodOf = (key) => library.methods.find((method) => keyOf(method) === key);

export const ownOperations = () => definition.interfaces.flatMap(({ operations }) => operations);

function operationsOf(block) {
  if (block && block === definition.name) return ownOperations().filter(({ name }) => name);
  return library.blocks.find(({ name }) => name === block)?.operations ?? [];
}

/** Says in a few words what a step calls. */
export function calls(step) {
  if (step.type === "script") return step.script ?? "";
  if (step.type === "operation") return [step.block, step.operation].filter(Boolean).join(" · ");
  return [step.provider, step.method].filter(Boolean).join(" · ");
}

function methodPicker(step, at) {
  const options = () =>
    library.methods.map((method) => ({
      value: keyOf(method),
      label: `${method.method} ${method.version}`,
      group: `${method.provider} · ${method.interface}`,
    }));
  const pick = (key) => {
    for (const name of methodFields) step[name] = methodOf(key)?.[name];
    redraw(`${at}.method`);
  };
  const where = step.method && `${step.provider} · ${step.interface}`;
  return field("Method", choice(`${at}.method`, options, keyOf(step), pick, "Choose…"), where);
}

const writeLink = (text) =>
  !readOnly && element("a", { href: "/designer/scripts", target: "_blank", class: "small" }, `${text}, in a new tab`);

function namePicker(label, step, key, at, names, beside) {
  const pick = (name) => {
    step[key] = name || undefined;
    if (key === "block") step.operation = undefined;
    redraw(`${at}.${key}`);
  };
  return field(label, choice(`${at}.${key}`, names, step[key], pick, "Choose…"), null, beside);
}

function pickers(step, at) {
  if (step.type === "cloud_api") return [methodPicker(step, at)];
  if (step.type === "script")
    return [namePicker("Script", step, "script", at, () => library.scripts.step ?? [], writeLink("Write one"))];
  const blocks = () => [...new Set([...library.blocks.map(({ name }) => name), definition.name].filter(Boolean))];
  const operations = () => operationsOf(step.block).map(({ name }) => name);
  return [namePicker("Block", step, "block", at, blocks), namePicker("Operation", step, "operation", at, operations)];
}

/** Lists what the callee takes, and then whatever else the step passes, so that choosing another callee loses nothing. */
function parameters(step, at) {
  const given = Object.keys(step.parameters ?? {});
  if (step.type === "script")
    return group(
      "Parameters",
      looseMembers(step, "parameters", given, at),
      memberAdder("parameter", step, "parameters", at),
    );
  const callee =
    step.type === "cloud_api"
      ? methodOf(keyOf(step))
      : operationsOf(step.block).find(({ name }) => name === step.operation);
  const declared = (callee?.parameters ?? []).filter(({ name }) => name).toSorted((a, b) => !a.required - !b.required);
  const others = given.filter((name) => !declared.some((parameter) => parameter.name === name));
  if (!declared.length && !others.length) return null;
  const fields = declared.map(({ name, description, required, object }) => {
    const control = member(step, "parameters", name, at);
    control.required = !!required;
    const notes = [required && "required", object && "JSON object"].filter(Boolean).join(", ");
    return field(name, control, description, element("span", { class: "hint" }, notes));
  });
  const stray = callee && `${callee.method ?? callee.name} has no such parameter.`;
  return group("Parameters", fields, looseMembers(step, "parameters", others, at, stray));
}

function processors(step, at) {
  const path = `${at}.response_processors`;
  const list = step.response_processors ?? [];
  const rows = list.map((name, i) => {
    const href = (script) => `/designer/scripts/${encodeURIComponent(script)}`;
    const link = element("a", { href: href(name), target: "_blank", class: "small", hidden: !name }, "Open");
    const pick = (chosen) => {
      list[i] = chosen;
      Object.assign(link, { href: href(chosen), hidden: !chosen });
    };
    const select = choice(`${path}[${i}]`, () => library.scripts.response_processor ?? [], name, pick, "Choose…");
    select.setAttribute("aria-label", `Processor ${i + 1}`);
    const row = element("div", { class: "inline" }, select, link, listTools(list, i, path, `processor ${i + 1}`));
    return element("div", { class: "field" }, row);
  });
  return group(
    "Response processors",
    rows.length ? rows : element("p", { class: "hint" }, "With none, the step makes no CIs."),
    element(
      "div",
      { class: "row" },
      adder("Add processor", step, "response_processors", path, () => "", ""),
      writeLink("Write a processor"),
    ),
  );
}

function undo(step, at) {
  const set = (value) => {
    step.undo = value;
    redraw(`${at}.undo.name`, `${at}.undo`);
  };
  const had = step.undo;
  const remove = () => {
    set(undefined);
    offerBack(`${at}.undo`, "the undo", () => set(had));
  };
  const button = had
    ? action("Remove undo", "trash", remove, { "data-at": `${at}.undo` })
    : action("Add undo", "plus", () => set({ type: "cloud_api" }), { "data-at": `${at}.undo` });
  const earlier = () => {
    const others = ownOperations().flatMap(({ steps }) => (steps.includes(step) ? [] : steps));
    return [...new Set(others.map(({ name }) => name).filter(Boolean))];
  };
  const pick = (name) => {
    step.undoes = name || undefined;
  };
  return fold(
    step,
    "undo",
    had || step.undoes || step.read_only,
    "Previews and undo",
    tick("It changes nothing, so it runs in previews too", step, "read_only", at),
    field("Takes back", choice(`${at}.undoes`, earlier, step.undoes, pick, "Nothing"), "A step of another operation."),
    had
      ? element("div", { class: "undo" }, group("Undo, when a later step fails", stepFields(had, `${at}.undo`, true)))
      : null,
    had || step.keep_after_apply ? tick("No undo once Terraform has succeeded", step, "keep_after_apply", at) : null,
    element("div", { class: "field adder" }, button),
  );
}

export function stepFields(step, at, isUndo = false) {
  const setType = (type) => {
    for (const name of types.flatMap(({ fields }) => fields)) delete step[name];
    step.type = type;
    redraw(`${at}.type`);
  };
  const setCondition = (condition) => {
    step.condition = condition || undefined;
  };
  return [
    element(
      "div",
      { class: "fields" },
      field(isUndo ? "Name of the undo" : "Step name", text(step, "name", at)),
      field("Calls", choice(`${at}.type`, isUndo ? types.slice(0, 2) : types, step.type, setType)),
    ),
    element("div", { class: "fields" }, pickers(step, at)),
    field(
      "Condition",
      expression(`${at}.condition`, step.condition, setCondition, "condition"),
      // biome-ignore lint/suspicious/noTemplateCurlyInString: it is one of cmpd's expressions
      "JavaScript, such as '${parameter.Location}' == 'eu-west-1'. Empty is true.",
    ),
    parameters(step, at),
    processors(step, at),
    !isUndo && undo(step, at),
  ];
}
