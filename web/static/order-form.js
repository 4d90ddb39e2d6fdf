// The form that orders a stack, an import, an update or an operation.
//
// Its values are in one place: the draft, which is the request that it will send. Every field is drawn from the draft
// and writes into it, and the browser is told to fill in none. Back finds the draft in the history's entry.
import {
  api,
  byID,
  clearProblems,
  copy,
  element,
  fetchPage,
  Problem,
  pageData,
  sentence,
  showProblem,
  toast,
} from "./kit.js";
import { arrange, uncover } from "./order-folds.js";
import { FormHistory } from "./order-history.js";
import { onImportChange, withImport } from "./order-import.js";
import { bindSettings } from "./order-settings.js";
import { commandLine, describe, summary } from "./order-summary.js";
import { outputPickers } from "./output-picker.js";
import { go, isLeaving } from "./page.js";
import { keepsByPosition, same } from "./values.js";
import { readVarFile } from "./var-file.js";
import { Variables } from "./variables.js";

const data = pageData("form-data");
const form = byID("order");
const preview = byID("preview");
const subject = data.isEnvironment ? "environment" : "stack";
const past = new FormHistory();
// An update that was placed is spent once the stack has moved on. Sent again, it would undo what came after it.
const spent = past.placed && past.draft.based_on !== data.schema["x-based-on"] ? past.placed : undefined;
if (spent) {
  past.clear();
  byID("tried")?.remove();
}
const draft = {
  parameters: {},
  unset: [],
  providers: {},
  ...(data.blueprint && { blueprint: data.blueprint }),
  ...(spent ? { operation: data.draft.operation } : (past.draft ?? data.draft)),
};
const variables = new Variables(draft, {
  // The parameters of an operation or a blueprint take no outputs.
  picker: data.source && !data.isEnvironment && outputPickers(data),
  sendsWholeValues: data.isEnvironment,
  describe: (value) => describe(value, data.stackNames),
  onChange: ({ name }) => onChange(narrows(name)),
});

/** Gives the draft without its empty parts. */
function request() {
  const isEmpty = (value) => typeof value === "object" && !Object.keys(value).length;
  return Object.fromEntries(Object.entries(draft).filter(([, value]) => !isEmpty(value)));
}

const titles = (all) => all.map(({ title }) => title).join(", ");

function showNotice(id, sentences) {
  const text = sentences.filter(Boolean).join("\n");
  // A screen reader reads a notice out each time that its text is set.
  if (text !== byID(id).textContent) byID(id).textContent = text;
  byID(id).hidden = !text;
}

/** Keeps the draft for Back and for a reload, and says how one that has come back differs from a new one. */
function remember() {
  past.keep(draft, variables);
  const lost = past.lostSecrets.map((name) => variables.get(name)).filter(Boolean);
  showNotice("returned", [
    spent && `You placed ${spent.name} from this form. It starts again from the ${subject}'s present values.`,
    past.placed && `You have already placed ${past.placed.name} from this form.`,
    lost.length && `Secrets are not kept when you leave the page, so give these again: ${titles(lost)}.`,
  ]);
}

const halfTyped = () => variables.all.filter((variable) => variable.problem);

/** The request that the preview is of. */
let previewed;

/** Brings all that follows from the draft up to date. */
function showDraft() {
  byID("sent").replaceChildren(...summary(request(), variables));
  if (byID("unchanged"))
    byID("unchanged").hidden = variables.all.some((one) => one.isChanged) || "template_version" in draft;
  if (halfTyped().length || previewed !== JSON.stringify(request())) preview.hidden = true;
  remember();
}

let timer;

function onChange(altersTheForm) {
  showDraft();
  if (!altersTheForm) return;
  clearTimeout(timer);
  timer = setTimeout(() => readForm().catch(complain), 150);
}

/** Reports whether the choices of another variable depend on this one. */
const narrows = (name) => variables.all.some(({ schema }) => schema["x-depends-on"]?.includes(name));

const narrowing = () =>
  Object.fromEntries(
    Object.entries(draft.parameters).filter(([name]) => narrows(name) && variables.get(name)?.isSecret === false),
  );

let readings = 0;

/** Reads the form again, as the choices so far narrow it. A secret never goes into the address. */
async function readForm() {
  clearTimeout(timer);
  const { account, location, template_version } = draft;
  const item = data.stackID && draft.item;
  const fields = { account, location, item, template_version, parameters: JSON.stringify(narrowing()) };
  const reading = ++readings;
  const query = Object.entries(fields).filter(([, value]) => value && !data.isEnvironment);
  const schema = await api(`GET ${data.source}?${new URLSearchParams(query)}`);
  if (reading !== readings) return;
  showSchema(schema);
  // A choice that was taken back may have narrowed another.
  if (JSON.stringify(narrowing()) !== fields.parameters) await readForm();
}

function showSchema(schema) {
  const [before, focused] = [variables.all, document.activeElement];
  variables.setSchema(schema);
  if (variables.all.length !== before.length || variables.all.some((variable, i) => variable !== before[i])) {
    arrange(variables.all);
    if (focused.isConnected) focused.focus({ preventScroll: true });
    else variables.get(before.find((old) => old.node.contains(focused))?.name)?.focus();
  }
  if (variables.isUpdate) {
    if (draft.based_on && draft.based_on !== schema["x-based-on"]) sayMovedOn();
    draft.based_on = schema["x-based-on"];
  }
  showDraft();
}

/** Set from when the stack has moved on until the user has been stopped once to read that. */
let mustLookAgain = false;

function sayMovedOn() {
  const changed = past.seen.filter((old) => !same(old.initial, variables.get(old.name)?.initial));
  const takenBack = variables.all.filter((variable) => keepsByPosition(variable.change));
  for (const variable of takenBack) variable.set(variable.initial);
  const replaced = changed.filter(({ name }) => variables.get(name)?.replacesStored);
  showNotice("moved", [
    `Another order has changed this ${subject} since you opened the form${changed.length ? `: ${titles(changed)}` : ""}.`,
    "The form shows the new values, with your changes on top. Nothing has been sent: look it over, then go on.",
    replaced.length && `Your change of ${titles(replaced)} would replace that order's.`,
    takenBack.length && `Make your change of ${titles(takenBack)} again.`,
  ]);
  mustLookAgain = true;
}

/** Gives the control for a location such as lease or parameters.rules[0].port. */
function controlAt(location) {
  const [, given, rest = ""] = location.match(/^parameters\.([^.[]+)(.*)$/s) ?? [];
  const variable = variables.get(given ?? draft.unset[location.match(/^unset\[(\d+)\]$/)?.[1]]);
  if (!variable) return form.elements[location.replace(/^(providers\..*)\.(account|location)$/, "$1")];
  uncover(variable);
  return variable.problem?.control ?? variable.find(rest);
}

/** Shows each error at its field, and goes to the topmost. */
function complain(problem) {
  showProblem(form, problem, controlAt);
  form.querySelector(".notice[data-problem], [aria-invalid]").focus();
}

// The same order keeps its key, so that sending it again after a lost reply places it once.
const keys = new Map();

async function place(fields) {
  const body = await withImport(fields);
  const text = JSON.stringify(body);
  if (!keys.has(text)) keys.set(text, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const order = await api(`POST ${data.route}`, body, { "Idempotency-Key": keys.get(text) });
  keys.delete(text);
  return order;
}

const check = async () => api(`POST ${data.route}?dry_run=true`, await withImport(request()));

/** Refuses a form with a half-typed field. The server is asked about the others, so that all errors show at once. */
async function refuseHalfTyped() {
  const own = halfTyped().map(({ name, problem }) => ({ location: `parameters.${name}`, message: problem.message }));
  if (!own.length) return;
  const isOwn = ({ location }) => own.some((error) => error.location === location.match(/^parameters\.[^.[]+/)?.[0]);
  const others = await check().then(
    () => [],
    (problem) => problem.errors.filter((error) => !isOwn(error)),
  );
  throw new Problem({ detail: "the order is not valid", errors: [...own, ...others] });
}

/** Gives the page of what the form has placed: an order, or the change of an environment. */
const pageOf = (placed) => (data.isEnvironment ? `/environments/${placed.id}` : `/orders/${placed.number}`);

async function showPreview() {
  const mine = JSON.stringify(request());
  previewed = mine;
  let order = await place({ ...request(), preview: true });
  const name = data.isEnvironment ? `a preview of ${order.name}` : `order ${order.number}`;
  const link = element("a", { href: pageOf(order), target: "_blank" }, name);
  preview.replaceChildren(
    element("p", { class: "card-body muted", role: "status" }, element("span", {}, "Planning, as ", link, "…")),
  );
  preview.hidden = false;
  showDraft();
  preview.focus();
  while (!preview.hidden && ["queued", "running", "processing"].includes(order.status))
    order = await api(`GET ${pageOf(order)}?wait=3s`);
  if (preview.hidden) return;
  preview.replaceChildren(...(await fetchPage(`${pageOf(order)}/plan`)).body.children);
  if (document.activeElement === preview) preview.scrollIntoView({ block: "start" });
}

/** Sends the draft in some way, unless the stack has moved on and the user has yet to be shown that. */
const ifUpToDate = (send) => async () => {
  const wasSaidBefore = mustLookAgain;
  if (variables.isUpdate) await readForm();
  byID("moved").hidden = !mustLookAgain;
  if (!mustLookAgain) return send();
  mustLookAgain = false;
  byID("moved").focus();
  // Otherwise the press would change nothing on the page.
  if (wasSaidBefore) toast("Nothing was sent, because the stack has changed. Press again to go on.");
};

async function sendOrder() {
  const placed = await place(request());
  past.notePlaced(data.isEnvironment ? `an order for ${placed.name}` : `order ${placed.number}`, draft, variables);
  go(pageOf(placed));
}

async function sayIfValid() {
  await check();
  toast("The order is valid. It has not been placed.");
}

/** Has a button, if the form has it, do its work on a form whose fields all hold values. */
function onPress(id, work) {
  const button = byID(id);
  button?.addEventListener("click", async () => {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    clearProblems(form);
    try {
      await refuseHalfTyped();
      await work();
    } catch (problem) {
      preview.hidden = true;
      complain(problem);
    } finally {
      if (!isLeaving()) button.ariaBusy = null;
    }
  });
}

onPress("send", ifUpToDate(sendOrder));
onPress("plan", ifUpToDate(showPreview));
onPress("check", ifUpToDate(sayIfValid));
onPress("command", async () => {
  const { line, secrets } = commandLine(data.command, request(), variables);
  await copy(line);
  if (secrets.length) toast(`Copied, without ${secrets.join(" and ")}: put that into secrets.tfvars.`);
});

byID("load").addEventListener("click", () => byID("var-file").click());
byID("var-file").addEventListener("change", async ({ target }) => {
  const [file] = target.files;
  target.value = "";
  clearProblems(form);
  try {
    const values = await readVarFile(file);
    if (!Object.keys(values).length) throw new Error("it has no values");
    const unknown = Object.keys(values).filter((name) => !variables.get(name));
    if (unknown.length) throw new Error(`the form has no variable ${unknown.join(", ")}`);
    for (const [name, value] of Object.entries(values)) variables.get(name).set(value);
    arrange(variables.all);
    toast(`The form has the values of ${file.name}.`);
  } catch (problem) {
    complain(new Error(`Nothing was taken from ${file.name}. ${sentence(problem.message)}.`));
  }
});

// Only a button sends the form, so Enter in a field does nothing.
form.addEventListener("submit", (event) => event.target === form && event.preventDefault());
form.addEventListener("input", ({ target }) => {
  const field = target.closest(".field");
  if (field) clearProblems(field);
});
// The preview has a button of its own, which applies its plan.
preview.addEventListener("answered", ({ detail }) => past.notePlaced(`order ${detail.number}`, draft, variables));
onImportChange(() => {
  previewed = undefined;
  showDraft();
});
// A link to a part of the page makes another entry in the history.
addEventListener("hashchange", remember);

const altersTheForm = (setting) => ["account", "location", "template_version"].includes(setting);
bindSettings(form, draft, data.schema, (setting) => onChange(altersTheForm(setting)));

// The page came with the form for no particular account or version, which may lack variables that the draft has.
if (draft.template_version || (draft.account && Object.keys(draft.parameters).length)) {
  readForm().catch((problem) => {
    showSchema(data.schema);
    complain(problem);
  });
} else {
  showSchema(data.schema);
  onChange(Boolean(draft.account) || Object.keys(narrowing()).length > 0);
}
