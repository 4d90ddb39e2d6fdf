// The form that imports a stack. It only previews: the preview has the button that imports.
// A state is full of secrets, so unlike the order form this keeps nothing in the browser's history.
import { api, byID, clearProblems, element, fetchPage, Problem, pageData, showProblem, toast } from "./kit.js";
import { arrange, uncover } from "./order-folds.js";
import { bindSettings } from "./order-settings.js";
import { describe } from "./order-summary.js";
import { outputPickers } from "./output-picker.js";
import { press } from "./page.js";
import { readVarFile } from "./var-file.js";
import { Variables } from "./variables.js";

const { item, schema } = pageData("import-data");
const [form, preview] = [byID("import"), byID("preview")];
const draft = { item, parameters: {}, unset: [], providers: {} };
const variables = new Variables(draft, {
  picker: outputPickers(),
  describe,
  onChange: ({ name }) => onChange(narrows(name)),
});

/** Counts the changes, so that an answer about an earlier draft is not shown. */
let edits = 0;
let readings = 0;

const narrows = (name) => variables.all.some((other) => other.schema["x-depends-on"]?.includes(name));

function onChange(altersTheForm) {
  edits++;
  preview.hidden = true;
  if (altersTheForm) readForm().catch(complain);
}

/** Reads the form again, as the choices so far narrow it. A secret never goes into the address. */
async function readForm() {
  const given = Object.entries(draft.parameters).filter(([name]) => narrows(name) && !variables.get(name).isSecret);
  const { account = "", location = "" } = draft;
  const query = new URLSearchParams({ account, location, parameters: JSON.stringify(Object.fromEntries(given)) });
  const reading = ++readings;
  const narrowed = await api(`GET /catalog-items/${encodeURIComponent(item)}/form?${query}`);
  if (reading !== readings) return;
  const focused = document.activeElement;
  variables.setSchema(narrowed);
  arrange(variables.all);
  focused.focus({ preventScroll: true });
}

function controlAt(location) {
  const [, name, rest] = location.match(/^parameters\.([^.[]+)(.*)$/s) ?? [];
  const variable = variables.get(name);
  if (!variable) return form.elements[location.replace(/^(providers\..*)\.(account|location)$/, "$1")];
  uncover(variable);
  return variable.problem?.control ?? variable.find(rest);
}

function complain(problem) {
  preview.hidden = true;
  showProblem(form, problem, controlAt);
}

/** Reads the chosen state file, if there is one. PowerShell's > writes it as UTF-16. */
async function readState() {
  const file = byID("state")?.files[0];
  if (!file) return undefined;
  const bytes = new Uint8Array(await file.arrayBuffer());
  return new TextDecoder(bytes[0] === 0xff ? "utf-16le" : "utf-8").decode(bytes);
}

async function showPreview() {
  clearProblems(form);
  const errors = variables.all
    .filter((variable) => variable.problem)
    .map(({ name, problem }) => ({ location: `parameters.${name}`, message: problem.message }));
  if (errors.length) throw new Problem({ detail: "the import is not valid", errors });
  const [before, { unset, ...request }] = [edits, draft];
  const state = await readState();
  let order = await api("POST /imports", {
    ...request,
    state,
    allow_changes: byID("allow_changes").checked,
    preview: true,
  });
  if (edits !== before) return;
  const link = element("a", { href: `/orders/${order.number}`, target: "_blank" }, `order ${order.number}`);
  preview.replaceChildren(
    element("p", { class: "card-body muted", role: "status" }, element("span", {}, "Planning, as ", link, "…")),
  );
  preview.hidden = false;
  preview.focus();
  while (edits === before && ["queued", "running"].includes(order.status))
    order = await api(`GET /orders/${order.id}?wait=3s`);
  preview.replaceChildren(...(await fetchPage(`/orders/${order.id}/plan`)).body.children);
  if (document.activeElement === preview) preview.scrollIntoView({ block: "start" });
}

async function takeValues(file) {
  clearProblems(form);
  const values = await readVarFile(file);
  const unknown = Object.keys(values).filter((name) => !variables.get(name));
  if (unknown.length) throw new Error(`the form has no variable ${unknown.join(", ")}`);
  for (const [name, value] of Object.entries(values)) variables.get(name).set(value);
  arrange(variables.all);
  toast(`The form has the values of ${file.name}.`);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  press(byID("plan"), showPreview, complain);
});
for (const id of ["state", "allow_changes"]) byID(id)?.addEventListener("change", () => onChange(false));
byID("var-file").addEventListener("change", ({ target }) => {
  const [file] = target.files;
  target.value = "";
  takeValues(file).catch(({ message }) => complain(new Error(`Nothing was taken from ${file.name}: ${message}`)));
});

bindSettings(form, draft, schema, (setting) => onChange(["account", "location"].includes(setting)));
variables.setSchema(schema);
arrange(variables.all);
if (draft.account) readForm().catch(complain);
