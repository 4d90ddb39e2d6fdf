// The form that orders a stack, an update or an operation.
import { newID, written } from "./controls.js";
import { api, clearProblems, copy, element, fetchPage, pageData, showProblem, toast } from "./kit.js";
import { attempt, findVariable, showVariables, variables } from "./variables.js";

const data = pageData("form-data");
const form = document.getElementById("order");
const preview = document.getElementById("preview");
const accounts = data.schema["x-accounts"] ?? [];
const { account, location: place } = form.elements;
const option = (value, text = value) => element("option", { value }, text);

/** Gives the order as it stands. Only a strict reading objects to a field that is half typed. */
function request(isStrict = false) {
  const body = { ...data.request };
  for (const [name, value] of new FormData(form)) {
    if (!value.trim()) continue;
    if (name.startsWith("providers.")) body.providers = { ...body.providers, [name.slice(10)]: JSON.parse(value) };
    else body[name] = value.trim();
  }
  for (const [name, variable] of variables) {
    const value = isStrict ? variable.value() : attempt(() => variable.value());
    if (value !== undefined) body.parameters = { ...body.parameters, [name]: value };
    else if (attempt(() => variable.isUnset())) body.unset = [...(body.unset ?? []), name];
  }
  return body;
}

const isSecret = (name) => variables.get(name).schema.writeOnly;

function summarize() {
  const { parameters = {}, unset = [], providers = {}, ...rest } = request();
  const lines = [
    ...Object.entries(rest),
    ...Object.entries(providers).map(([name, at]) => [name, `${at.account}/${at.location}`]),
    ...Object.entries(parameters).map(([name, value]) => [name, isSecret(name) ? "••••••" : written(value) || '""']),
    ...unset.map((name) => [name, "(its default)"]),
  ];
  const cut = (text) => (text.length > 120 ? `${text.slice(0, 120)}…` : text);
  document
    .getElementById("sent")
    .replaceChildren(...lines.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, cut(text))]));
  if (preview.dataset.of !== JSON.stringify(request())) preview.hidden = true;
}

let readings = 0;
let timer;

/** Reads the form again, as the choices so far narrow it. A secret never goes into the address. */
async function narrow() {
  const { account = "", location = "", template_version, parameters = {} } = request();
  const given = Object.entries(parameters).filter(([name]) => narrows(name) && !isSecret(name));
  const query = new URLSearchParams({
    ...(data.request.item ? { account, location } : { template_version: template_version ?? "" }),
    parameters: JSON.stringify(Object.fromEntries(given)),
  });
  const reading = ++readings;
  try {
    const schema = await api(`GET ${data.source}?${query}`);
    if (reading !== readings) return;
    showVariables(schema, onVariable);
    summarize();
    // A choice that is no longer offered may have narrowed another.
    if (given.some(([name]) => request().parameters?.[name] === undefined)) narrow();
  } catch (problem) {
    if (reading === readings) complain(problem);
  }
}

const narrows = (name) => [...variables.values()].some(({ schema }) => schema["x-depends-on"]?.includes(name));

function onVariable({ name }) {
  summarize();
  if (!narrows(name)) return;
  clearTimeout(timer);
  timer = setTimeout(narrow, 150);
}

function complain(problem) {
  const find = (at) =>
    problem.control ?? findVariable(at) ?? form.elements[at.replace(/^(providers\..*)\.(account|location)$/, "$1")];
  showProblem(form, problem, find);
}

function showLocations() {
  const locations = accounts.find(({ name }) => name === account.value)?.locations ?? [];
  const chosen = place.value;
  place.replaceChildren(
    ...(locations.length === 1 ? [] : [option("", "Choose…")]),
    ...locations.map((name) => option(name)),
  );
  if (locations.includes(chosen)) place.value = chosen;
}

function showProviders() {
  const clouds = data.schema["x-clouds"] ?? [];
  const names = (data.schema["x-providers"] ?? []).filter((name) => name.includes(".") || clouds.length > 1);
  const places = accounts.flatMap(({ name, locations }) => locations.map((location) => ({ account: name, location })));
  const fold = document.getElementById("providers");
  fold.hidden = !names.length;
  for (const name of names) {
    const id = newID();
    const options = places.map((at) => option(JSON.stringify(at), `${at.account} / ${at.location}`));
    const select = element(
      "select",
      { id, name: `providers.${name}` },
      option("", "As the stack, or the template, has it"),
      options,
    );
    fold.lastElementChild.append(element("div", { class: "field" }, element("label", { for: id }, name), select));
  }
}

// The same order keeps its key, so that sending it again after a lost reply places it once.
const keys = new Map();

function post(body) {
  const text = JSON.stringify(body);
  if (!keys.has(text) || body.preview) keys.set(text, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  return api(`POST ${data.route}`, body, { "Idempotency-Key": keys.get(text) });
}

async function showPreview(body) {
  let order = await post({ ...body, preview: true });
  const link = element("a", { href: `/orders/${order.number}`, target: "_blank" }, `order ${order.number}`);
  preview.replaceChildren(
    element("p", { class: "card-body muted", role: "status" }, element("span", {}, "Planning, as ", link, "…")),
  );
  preview.dataset.of = JSON.stringify(body);
  preview.hidden = false;
  preview.focus();
  while (["queued", "running"].includes(order.status)) order = await api(`GET /orders/${order.id}?wait=30s`);
  preview.replaceChildren(...(await fetchPage(`/orders/${order.id}/plan`)).body.children);
  if (document.activeElement === preview) preview.scrollIntoView({ block: "start" });
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = event.submitter;
  if (button.ariaBusy === "true") return;
  button.ariaBusy = "true";
  clearProblems(form);
  try {
    if (button.value === "order") return location.assign(`/orders/${(await post(request(true))).number}`);
    await showPreview(request(true));
  } catch (problem) {
    complain(problem);
  }
  button.ariaBusy = null;
});

form.addEventListener("input", ({ target }) => {
  if (target === account) showLocations();
  if (["account", "location", "template_version"].includes(target.name)) narrow();
  if (target.name) summarize();
});

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

document.getElementById("command").addEventListener("click", async () => {
  try {
    const { item, operation, parameters = {}, unset = [], providers = {}, ...flags } = request(true);
    const secrets = Object.keys(parameters).filter(isSecret);
    const set = ([name, value]) =>
      value?.$output ? ["--set-output", `${name}=${value.$output}`] : ["--set", `${name}=${written(value)}`];
    const words = [
      ...data.command,
      ...Object.entries(flags).flatMap(([name, value]) => [`--${name.replace("_", "-")}`, value]),
      ...Object.entries(providers).flatMap(([name, at]) => ["--provider", `${name}=${at.account}/${at.location}`]),
      ...Object.entries(parameters)
        .filter(([name]) => !isSecret(name))
        .flatMap(set),
      ...unset.flatMap((name) => ["--unset", name]),
      ...(secrets.length ? ["--var-file", "secrets.tfvars"] : []),
    ];
    await copy(["cmpd", ...words].map(quoted).join(" "));
    if (secrets.length) toast(`Copied, without ${secrets.join(" and ")}: put that into secrets.tfvars.`);
  } catch (problem) {
    complain(problem);
  }
});

if (account) {
  showLocations();
  showProviders();
}
showVariables(data.schema, onVariable);
summarize();
// The browser may have brought an earlier choice back.
if (accounts.length > 1 && account.value) narrow();
