// The script editor, and its dry run.
import { asJSON, atStack, definition, edit, form, whileBusy } from "./designer.js";
import { markLine, setText } from "./editor.js";
import { api, clearProblems, element, Problem, parse, sentence, showProblem } from "./kit.js";
import { readText } from "./text-file.js";
import { isObject } from "./values.js";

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

/** Gives the end of the dry run's route, and its request. It throws all that is wrong with the fields. */
async function trialRequest() {
  const fields = trial.elements;
  const errors = [];
  const refuse = (location, message) => void errors.push({ location, message });
  const json = (name, text, fits, shape) => {
    if (!text.trim()) return undefined;
    try {
      return fits(parse(text)) ? parse(text) : refuse(name, `this must be ${shape}`);
    } catch (error) {
      return refuse(name, `this is not JSON: ${error.message}`);
    }
  };
  const request = { source: source.value, stack: fields.stack.value.trim() };
  if (!source.value.trim()) refuse("source", "there is nothing to run");
  if (type.value === "response_processor") {
    const [file] = fields.state.files;
    const state = file && (await readText(file).catch(({ message }) => refuse("state", message)));
    request.state = json("state", state ?? "", isObject, "a state file");
    request.destroy = fields.response.value === "destroy";
    request.account = fields.account.value;
    request.location = fields.location.value.trim();
  } else request.type = type.value;
  if (type.value === "step")
    request.parameters = json("parameters", fields.parameters.value, isObject, "an object") ?? {};
  if (type.value === "include") {
    if (!definition.name) refuse("name", "name the include after its class");
    request.function = fields.function.value.trim() || refuse("function", "name the function to call");
    request.arguments = json("arguments", fields.arguments.value, Array.isArray, "a list");
  }
  if (errors.length) throw new Problem({ detail: "the script was not run", errors });
  return [request.type ? "call" : "test", request];
}

async function run() {
  const [verb, request] = await trialRequest();
  return api(`POST /scripts/${encodeURIComponent(definition.name || "New script")}/${verb}`, request);
}

/** Shows the errors of the script at its own fields, and the others at those of the dry run. */
function trialRefused(problem) {
  const { own, others } = Object.groupBy(problem.errors ?? [], ({ location }) =>
    ["source", "name"].includes(location) ? "own" : "others",
  );
  const only = (errors) => new Problem({ status: problem.status, detail: problem.message, errors });
  if (others || !own) showProblem(trial, atStack(only(others)));
  if (own) refused(only(own));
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
    trialRefused(problem);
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
