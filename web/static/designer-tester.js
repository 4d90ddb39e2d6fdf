// The expression tester. It shows, under each field of the open operation, its value for a stack.
import { asJSON, atStack, form, whileBusy } from "./designer.js";
import { field, values } from "./designer-controls.js";
import { api, byID, clearProblems, element, parse, refusal, sentence, showProblem, unfold } from "./kit.js";

const [tester, stack, button, status, inputs] = ["tester", "stack", "try", "tried", "arguments"].map(byID);
const typedIn = new Map();
let operation;
let isOn = false;
let latest = 0;

const clear = (within) => {
  for (const old of within.querySelectorAll(".answer")) old.remove();
};

const declared = () => (operation?.parameters ?? []).filter(({ name, sensitive }) => name && !sensitive);

function argument({ name, type, default: usual }) {
  const text = typedIn.get(name);
  if (!text) return usual ?? null;
  const isTyped = ["number", "boolean"].includes(type) && /^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$/.test(text);
  return isTyped ? parse(text) : text;
}

function answer({ value, error }) {
  if (error) return element("p", { class: "answer bad" }, sentence(error));
  const text = asJSON(value);
  const lines = text.split("\n").length;
  if (lines <= 8) return element("pre", { class: "answer good" }, text);
  const summary = element("summary", {}, `${Array.isArray(value) ? "A list" : "An object"}, in ${lines} lines`);
  return element("details", { class: "answer good" }, summary, element("pre", {}, text));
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
      expressions: controls.map((control) => ({ [control.dataset.try]: values.get(control) ?? control.value })),
      parameters: Object.fromEntries(declared().map((parameter) => [parameter.name, argument(parameter)])),
    });
    if (mine !== latest) return;
    clear(form);
    clearProblems(tester);
    for (const [i, control] of controls.entries()) if (control.value === asked[i]) control.after(answer(items[i]));
    const failed = items.filter(({ error }) => error).length;
    status.textContent = `${items.length - failed} of ${items.length} have a value for ${stack.value}.`;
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

/** Turns the tester to an operation. Once it shows values, it keeps them up to date. */
export function testOn(next) {
  if (!tester) return;
  operation = next;
  const fields = declared().map(({ name, default: usual }) => {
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
    if (target.closest(".parameter")) testOn(operation);
    else if (isOn && (target.dataset.try || inputs.contains(target))) evaluate();
  });
}
