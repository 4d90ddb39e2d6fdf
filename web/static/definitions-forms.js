// The forms that make a definition, or upload a source, and the button that discovers one.
// A control's name is its field, or OUTER.INNER for one within another; one that starts with _ is the form's own.
//   data-when="NAME=VALUE"   on a fieldset: it counts only while that control has the value; data-unless is the reverse
//   data-as="list|pairs"     the text is items with commas between them, or lines of NAME=VALUE
import { onSave, store } from "./definitions-store.js";
import { packFolder } from "./definitions-tar.js";
import { api, element, Problem, sentence, showProblem, toast } from "./kit.js";
import { go, press, reload } from "./page.js";

const controls = (form) => [...form.querySelectorAll(":is(input, select, textarea)[name]:enabled")];
const gzip = { "Content-Type": "application/gzip" };

function arrange(form) {
  for (const part of form.querySelectorAll("[data-when], [data-unless]")) {
    const [name, value] = (part.dataset.when ?? part.dataset.unless).split("=");
    const control = controls(form).find((c) => c.name === name && (c.type !== "radio" || c.checked));
    part.hidden = part.disabled = (control?.value === value) === "unless" in part.dataset;
  }
  const reveal = form.elements._reveal?.checked;
  form.classList.toggle("revealed", !!reveal);
  for (const input of form.querySelectorAll("input[data-secret]")) input.type = reveal ? "text" : "password";
}

function pairs({ name, value }, refuse) {
  const found = new Map();
  for (const [i, line] of value.split("\n").entries()) {
    const [key, text] = line.split(/=(.*)/).map((part) => part.trim());
    if (!line.trim()) continue;
    if (text === undefined) refuse(name, `line ${i + 1} must read NAME=VALUE`);
    else if (found.has(key)) refuse(name, `${key} is set twice`);
    else found.set(key, text);
  }
  return Object.fromEntries(found);
}

function fieldValue(control, refuse) {
  if (control.dataset.as === "pairs") return pairs(control, refuse);
  if (control.dataset.as === "list") return control.value.split(",").flatMap((item) => item.trim() || []);
  return "secret" in control.dataset || control.options ? control.value : control.value.trim();
}

/** Reads the form. It calls refuse with the location and the message of each thing that it can't take. */
function definitionOf(form, refuse) {
  const definition = {};
  const fields = new Map();
  for (const control of controls(form)) {
    const { name, value, type } = control;
    if (name.startsWith("_") || name === "fields." || value === "" || type === "file") continue;
    if (name.startsWith("fields.")) {
      const field = name.slice("fields.".length);
      if (fields.has(field)) refuse(name, "two fields have this name");
      else if (!/^[\w-]+$/.test(field)) refuse(name, "a field's name has letters, digits, _ and - only");
      else fields.set(field, fieldValue(control, refuse));
    } else if (name.includes(".")) {
      const [outer, inner] = name.split(".");
      definition[outer] = { ...definition[outer], [inner]: fieldValue(control, refuse) };
    } else if (type !== "checkbox") definition[name] = fieldValue(control, refuse);
    else if (control.checked) definition[name] = [...(definition[name] ?? []), value];
  }
  if (fields.size) definition.fields = Object.fromEntries(fields);
  if (definition.template) definition.config_provider = form.elements.template.selectedOptions[0].dataset.provider;
  // Of such an id the server only warns, since files that have one must still apply.
  if (definition.cloud === "aws" && !/^\d{12}$/.test(definition.account_id ?? ""))
    refuse("account_id", "an AWS account's id is 12 digits, with no hyphens or spaces");
  return definition;
}

/** Sends the folder or archive that was chosen. What is wrong with it stands at its control. */
async function upload(route, { files, dataset }, refuse) {
  if (!files.length) return;
  try {
    return await api(route, dataset.ignored ? await packFolder(files, new RegExp(dataset.ignored)) : files[0], gzip);
  } catch (problem) {
    refuse("source", problem.errors?.[0]?.message ?? problem.message);
  }
}

async function submit(form) {
  const errors = [...form.querySelectorAll("[required]:enabled")]
    .filter(({ value }) => !value.trim())
    .map(({ name, id }) => ({ location: name || id, message: "this is required" }));
  const missing = errors.map(({ location }) => location);
  const refuse = (location, message) => missing.includes(location) || errors.push({ location, message });
  const chosen = controls(form).find((control) => control.type === "file");
  if (form.dataset.upload) {
    await upload(`PUT ${form.dataset.upload}`, chosen, refuse);
    if (errors.length) throw new Problem({ detail: "nothing was uploaded", errors });
    return reload("Uploaded");
  }
  const definition = definitionOf(form, refuse);
  if (chosen) definition.source = (await upload("POST /uploads", chosen, refuse))?.source;
  await store(form.dataset.create, definition, null, errors);
  go(form.dataset.next.replace("{name}", encodeURIComponent(definition.name)), "Created");
}

/** Gives the control of a field, or of the nearest one round it: that of locations for locations[1]. */
function controlAt(form, location) {
  const all = [...form.querySelectorAll(":is(input, select, textarea):enabled")];
  const named = (wanted) => all.findLast(({ name, id }) => (name || id) === wanted);
  return named(location) ?? named(location.split(/[.[]/)[0]) ?? all.find(({ name }) => name.startsWith(`${location}.`));
}

function refused(form, problem) {
  const all = [...form.elements];
  const place = ({ location }) => all.indexOf(controlAt(form, location));
  // An item's config provider is chosen with its template.
  const isImplied = ({ location }) => location === "config_provider" && !form.elements.template.value;
  problem.errors = problem.errors?.filter((error) => !isImplied(error)).sort((a, b) => place(a) - place(b));
  showProblem(form, problem, (location) => controlAt(form, location));
}

for (const form of document.querySelectorAll("form.definition-form")) {
  const button = form.querySelector(".primary");
  arrange(form);
  form.addEventListener("change", () => arrange(form));
  onSave(form, button, () =>
    press(
      button,
      () => submit(form),
      (problem) => refused(form, problem),
    ),
  );
}

/** Adds a name and a value to a credential of a type that cmpd does not know. */
function addField() {
  const rows = document.getElementById("own-fields");
  const number = rows.children.length + 1;
  const field = (label, input) =>
    element("div", { class: "field" }, element("label", { for: input.id }, `${label} of field ${number}`), input);
  const secret = { type: "password", autocomplete: "new-password", "data-secret": true };
  const value = element("input", { id: `value-${number}`, name: "fields.", ...secret });
  const name = element("input", { id: `name-${number}`, spellcheck: "false", autocapitalize: "off" });
  const row = element("div", { class: "pair" }, field("Name", name), field("Value", value));
  row.addEventListener("input", () => {
    value.name = `fields.${name.value.trim()}`;
    name.required = value.required = !!(name.value || value.value);
  });
  rows.append(row);
  arrange(name.form);
  return name;
}

if (document.getElementById("add-field")) {
  addField();
  document.getElementById("add-field").addEventListener("click", () => addField().focus());
}

// An item's name follows its template until it is typed over.
document.getElementById("template")?.addEventListener("change", ({ target }) => {
  target.form.elements.name.defaultValue = target.selectedOptions[0].dataset.name ?? "";
});

for (const button of document.querySelectorAll("[data-discover]")) {
  const discover = async () => {
    await api(`POST ${button.dataset.discover}`);
    reload("The source was read again");
  };
  // The page keeps the cause where the source itself is at fault.
  const failed = ({ status, message }) => (status === 422 ? reload() : toast(sentence(message)));
  button.addEventListener("click", () => press(button, discover, failed));
}
