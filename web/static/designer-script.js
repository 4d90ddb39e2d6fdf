// The script editor, and its dry run.
import { asJSON, atStack, definition, edit, form, whileBusy } from "./designer.js";
import { markLine, setText } from "./editor.js";
import { api, clearProblems, element, parse, refusal, sentence, showProblem } from "./kit.js";

const { source, type } = form.elements;
const trial = document.getElementById("trial");
const outcome = document.getElementById("outcome");

function showType() {
  document.getElementById("purpose").textContent = type.selectedOptions[0].dataset.purpose;
  for (const field of document.querySelectorAll("[data-for]")) field.hidden = field.dataset.for !== type.value;
}

function refused(problem) {
  const error = problem.errors?.find(({ line }) => line);
  if (error) markLine(source, error.line, error.message.replace(/^line \d+: /, ""));
  if (!error || problem.errors.length > 1) {
    problem.errors = problem.errors?.filter((other) => other !== error);
    showProblem(form, problem);
  }
}

function json(name, text, fits, shape) {
  if (!text.trim()) return undefined;
  let value;
  try {
    value = parse(text);
  } catch (error) {
    throw refusal(name, `this is not JSON: ${error.message}`);
  }
  if (!fits(value)) throw refusal(name, `this must be ${shape}`);
  return value;
}

const isObject = (value) => value?.constructor === Object;

async function run() {
  const fields = trial.elements;
  if (!source.value.trim()) throw refusal("source", "there is nothing to run");
  if (type.value === "include" && !definition.name) throw refusal("name", "name the include after its class");
  const path = `POST /scripts/${encodeURIComponent(definition.name || "New script")}`;
  const request = { source: source.value, stack: fields.stack.value.trim() };
  if (type.value === "response_processor") {
    const state = json("state", (await fields.state.files[0]?.text()) ?? "", isObject, "a state file");
    return api(`${path}/test`, { ...request, state, destroy: fields.response.value === "destroy" });
  }
  if (type.value === "step")
    request.parameters = json("parameters", fields.parameters.value, isObject, "an object") ?? {};
  if (type.value === "include") {
    request.function = fields.function.value.trim();
    request.arguments = json("arguments", fields.arguments.value, Array.isArray, "a list");
  }
  return api(`${path}/call`, { ...request, type: type.value });
}

const tones = { created: "good", updated: "warn", retired: "bad", deleted: "bad" };
const mostChanges = 500;

function change({ action, ci, changes }, _, all) {
  const value = (tag, tone, said, shown) =>
    shown != null && shown !== ""
      ? [element("span", { class: "unseen" }, said), element(tag, { class: tone }, JSON.stringify(shown)), " "]
      : [];
  return element(
    "details",
    { class: "change", open: all.length <= 3 },
    element(
      "summary",
      {},
      element("span", { class: `badge ${tones[action]}` }, sentence(action)),
      element("code", {}, ci.name || ci.object_id),
      element("span", { class: "hint" }, ci.class),
    ),
    element(
      "dl",
      { class: "attributes" },
      Object.entries(changes ?? {}).flatMap(([name, { from, to }]) => [
        element("dt", {}, name),
        element("dd", {}, value("del", "bad", "was", from), value("ins", "good", "becomes", to)),
      ]),
    ),
  );
}

const part = (title, content) => element("div", { class: "field" }, element("h3", {}, title), content);
const notice = (tone, title, text) =>
  element("div", { class: `notice ${tone}` }, element("strong", {}, title), text ? element("pre", {}, text) : null);

function describe({ error, changes, relations, value, log }) {
  const parts = [];
  if (error) parts.push(notice("bad", "An order would fail", sentence(error)));
  else if (!changes) parts.push(part("It returns", element("pre", {}, asJSON(value))));
  else if (!changes.length) parts.push(notice("good", "It runs, and would change no CI"));
  else {
    const count = `${changes.length} CI${changes.length === 1 ? "" : "s"}`;
    const cut = changes.length > mostChanges ? `, of which these are the first ${mostChanges}` : "";
    parts.push(
      part(
        `It would change ${count}${cut}`,
        element("div", { class: "card" }, changes.slice(0, mostChanges).map(change)),
      ),
    );
  }
  if (relations?.length) {
    const lines = relations.map(({ parent, type, child }) => `${parent}  →  ${type.split("::")[0]}  →  ${child}`);
    parts.push(part("New relations", element("pre", {}, lines.join("\n"))));
  }
  if (log.length) parts.push(part("Log", element("pre", {}, log.join("\n"))));
  return parts;
}

async function dryRun() {
  clearProblems(trial);
  clearProblems(form);
  markLine(source, 0);
  outcome.replaceChildren();
  try {
    const result = await run();
    outcome.append(...describe(result));
    if (result.line) markLine(source, result.line, "the dry run failed here", { stay: true });
    outcome.scrollIntoView({ block: "nearest" });
  } catch (problem) {
    if (problem.errors?.some(({ location }) => ["source", "name"].includes(location))) refused(problem);
    else showProblem(trial, atStack(problem));
  }
}

source.addEventListener("input", () => {
  definition.source = source.value;
});
type.addEventListener("input", () => {
  definition.type = type.value;
  const isUntouched = !source.value.trim() || [...type.options].some(({ dataset }) => dataset.starter === source.value);
  if (isUntouched) setText(source, type.selectedOptions[0].dataset.starter);
  outcome.replaceChildren();
  showType();
});
trial?.addEventListener("submit", (event) => {
  event.preventDefault();
  whileBusy(trial.querySelector("button"), dryRun);
});
showType();
edit({ refused });
