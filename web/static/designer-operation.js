// One operation: its steps in order, its parameters and its outputs.
import {
  adder,
  choice,
  field,
  fold,
  listTools,
  looseMembers,
  memberAdder,
  readOnly,
  setOpen,
  text,
  tick,
} from "./designer-controls.js";
import { calls, stepFields } from "./designer-step.js";
import { element } from "./kit.js";

function stepItem(step, index, steps, at) {
  const name = element("strong", {}, step.name || "New step");
  const summary = [
    element("span", { class: "number" }, index + 1),
    name,
    element("span", { class: "hint" }, calls(step)),
  ];
  const body = fold(step, "step", steps.length === 1, summary, stepFields(step, `${at}[${index}]`));
  body.addEventListener("input", () => {
    name.textContent = step.name || "New step";
  });
  return element("li", { class: "step" }, listTools(steps, index, at, `step ${index + 1}`), body);
}

/** Names the fields that have no control here. */
function keptNote(owner, keys) {
  const kept = keys.filter((key) => owner[key] !== undefined).map((key) => `${key}: ${JSON.stringify(owner[key])}`);
  return (
    kept.length > 0 &&
    element("p", { class: "hint" }, "Set in the YAML, and kept: ", element("code", {}, kept.join(", ")))
  );
}

function parameterItem(parameter, index, list, path) {
  const at = `${path}[${index}]`;
  const setType = (type) => {
    parameter.type = type || undefined;
  };
  return element(
    "div",
    { class: "parameter column", role: "group", "aria-label": `Parameter ${index + 1}` },
    element(
      "div",
      { class: "fields" },
      field("Parameter name", text(parameter, "name", at)),
      field("Label", text(parameter, "label", at)),
      field("Type", choice(`${at}.type`, ["string", "number", "boolean"], parameter.type, setType, "Any")),
      field("Sets the variable", text(parameter, "sets", at)),
    ),
    keptNote(parameter, ["description", "default", "options"]),
    element(
      "div",
      { class: "row spread" },
      element(
        "div",
        { class: "row ticks" },
        tick("Required", parameter, "required", at),
        tick("Sensitive", parameter, "sensitive", at),
      ),
      listTools(list, index, path, `parameter ${index + 1}`),
    ),
  );
}

export function operationPane(operation, at, tools) {
  const { steps, parameters = [], outputs = {} } = operation;
  const title = element("h2", {}, operation.name || "New operation");
  const name = text(operation, "name", at, { list: "operation-names" });
  name.addEventListener("input", () => {
    title.textContent = operation.name || "New operation";
  });
  const newStep = () => {
    const step = { type: "cloud_api" };
    for (const other of [...steps, step]) setOpen(other, "step", other === step);
    return step;
  };
  const counted = (label, count) => (count ? `${label} (${count})` : label);
  return element(
    "section",
    { class: "card" },
    element("div", { class: "card-head" }, title, tools),
    element(
      "div",
      { class: "card-body" },
      element(
        "fieldset",
        { class: "fields", disabled: readOnly },
        field("Operation name", name),
        field("What it does", text(operation, "description", at)),
      ),
      keptNote(operation, ["set"]),
      element("h3", {}, "Steps"),
      steps.length
        ? element(
            "ol",
            { class: "steps-list" },
            steps.map((step, i) => stepItem(step, i, steps, `${at}.steps`)),
          )
        : element("p", { class: "muted" }, "Steps run in order. Add the first."),
      adder("Add step", operation, "steps", `${at}.steps`, newStep),
      fold(
        operation,
        "parameters",
        false,
        counted("Its own parameters", parameters.length),
        element("p", { class: "hint" }, "What an order, or a step that calls this operation, may give it."),
        parameters.map((parameter, i) => parameterItem(parameter, i, parameters, `${at}.parameters`)),
        adder("Declare a parameter", operation, "parameters", `${at}.parameters`, () => ({})),
      ),
      fold(
        operation,
        "outputs",
        false,
        counted("Its outputs", Object.keys(outputs).length),
        element("p", { class: "hint" }, "What a step that calls this operation gets."),
        looseMembers(operation, "outputs", Object.keys(outputs), at),
        memberAdder("output", operation, "outputs", at),
      ),
    ),
  );
}
