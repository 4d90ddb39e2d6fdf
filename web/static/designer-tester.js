// The expression tester. It shows, under each field of the open operation, its value for a stack.
import { asJSON, atStack, definition, form, whileBusy } from "./designer.js";
import { field, values } from "./designer-controls.js";
import { api, byID, clearProblems, element, parse, refusal, sentence, showProblem, unfold } from "./kit.js";

const [tester, stack, button, status, inputs] = ["tester", "stack", "try", "tried", "arguments"].map(byID);
const typedIn = new Map();
let operation;
let operationAt;
let isOn = false;
let latest = 0;

const clear = (within) => {
  for (const old of within.querySelectorAll(".answer")) old.remove();
};

const declared = () => (operation?.parameters ?? []).filter(({ name }) => name);

/** The tester's own expression is tried as one more output of the open operation. */
const ownOutput = "the tester's expression";

function draft() {
  const withOwn = (_, value) =>
    operation && value === operation
      ? { ...value, outputs: { ...value.outputs, [ownOutput]: byID("expression").value } }
      : value;
  return parse(JSON.stringify(definition, withOwn));
}

const question = (control) => ({
  [control.dataset.try]: values.get(control) ?? control.value,
  at: control.dataset.at ?? (operationAt && `${operationAt}.outputs.${ownOutput}`),
});

function argument({ name, type, sensitive, default: usual }) {
  if (sensitive) return "(a secret)";
  const text = typedIn.get(name);
  if (!text) return usual ?? null;
  const isTyped = ["number", "boolean"].includes(type) && /^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$/.test(text);
  return isTyped ? parse(text) : text;
}

function shownValue(value) {
  const text = asJSON(value);
  const lines = text.split("\n").length;
  if (lines <= 8) return element("pre", {}, text);
  const summary = element("summary", {}, `${Array.isArray(value) ? "A list" : "An object"}, in ${lines} lines`);
  return element("details", {}, summary, element("pre", {}, text));
}

function answer({ value, error, pending, past }) {
  if (error) return element("p", { class: "answer bad" }, sentence(error));
  if (pending)
    return element(
      "p",
      { class: "answer info" },
      "Known only in an order: it reads a step that has not run for this stack.",
    );
  const note = past && element("p", {}, "From an earlier order of this stack. A new order may get another response.");
  return element("div", { class: "answer good" }, shownValue(value), note);
}

function tally(items) {
  if (!items.length) return "There is nothing to try yet. Type an expression, or give a step some values.";
  const count = (flag) => items.filter((item) => item[flag]).length;
  const [failed, pending] = [count("error"), count("pending")];
  return [
    `${items.length - failed - pending} of ${items.length} have a value for ${stack.value}.`,
    pending ? `${pending} will have one in an order.` : "",
    "The block was tried as it stands here, saved or not, with the inputs of that stack. No step was run.",
  ].join(" ");
}

async function evaluate() {
  const mine = ++latest;
  const controls = [...form.querySelectorAll("[data-try]")].filter(
    (c) => c.value.trim() && !c.closest("section[hidden]"),
  );
  const asked = controls.map((control) => control.value);
  try {
    if (!stack.value.trim()) throw refusal("stack", "choose a stack");
    const { items } = await api(`POST /stacks/${encodeURIComponent(stack.value.trim())}/evaluate`, {
      expressions: controls.map(question),
      block: draft(),
      parameters: Object.fromEntries(declared().map((parameter) => [parameter.name, argument(parameter)])),
    });
    if (mine !== latest) return;
    clear(form);
    clearProblems(tester);
    for (const [i, control] of controls.entries()) if (control.value === asked[i]) control.after(answer(items[i]));
    status.textContent = tally(items);
    isOn = true;
  } catch (problem) {
    if (mine !== latest) return;
    stop();
    showProblem(tester, atStack(problem), (location) => location === "stack" && stack);
  }
}

function stop() {
  latest++;
  isOn = false;
  status.textContent = "";
  clear(form);
}

async function show() {
  await whileBusy(button, evaluate);
  for (const shown of form.querySelectorAll(".answer")) unfold(shown.parentNode);
}

/** Turns the tester to the operation at that path. Once it shows values, it keeps them up to date. */
export function testOn(next, at) {
  if (!tester) return;
  [operation, operationAt] = [next, at];
  const fields = declared()
    .filter(({ sensitive }) => !sensitive)
    .map(({ name, default: usual }) => {
      const placeholder = typeof usual === "string" ? usual : JSON.stringify(usual);
      const input = element("input", {
        value: typedIn.get(name),
        placeholder,
        oninput: () => typedIn.set(name, input.value),
      });
      return field(`Value of ${name}`, input);
    });
  inputs.replaceChildren(...fields);
  if (isOn) evaluate();
}

if (tester) {
  button.addEventListener("click", show);
  stack.addEventListener("input", stop);
  tester.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || !event.target.matches("input, textarea")) return;
    event.preventDefault();
    show();
  });
  form.addEventListener("input", ({ target }) => target.dataset.try && clear(target.parentNode));
  form.addEventListener("change", ({ target }) => {
    if (target.closest(".parameter")) testOn(operation, operationAt);
    else if (isOn && (target.dataset.try || inputs.contains(target))) evaluate();
  });
}
