// The forms that make a definition, or upload a source, and the button that discovers one.
// A control's name is its field; one that starts with _ is the form's own.
//   data-when="NAME=VALUE"   on a fieldset: it counts only while that control has the value; data-unless is the reverse
//   data-as="list|pairs"     the text is items with commas between them, or lines of NAME=VALUE
import { packFolder } from "./definitions-tar.js";
import { api, element, refusal, sentence, showProblem, toast } from "./kit.js";
import { go, press, reload } from "./page.js";

const controls = (form) => [...form.querySelectorAll(":is(input, select, textarea)[name]:enabled")];
const gzip = { "Content-Type": "application/gzip" };

function arrange(form) {
  for (const part of form.querySelectorAll("[data-when], [data-unless]")) {
    const [name, value] = (part.dataset.when ?? part.dataset.unless).split("=");
    const control = controls(form).find((c) => c.name === name && (c.type !== "radio" || c.checked));
    part.hidden = part.disabled = (control.value === value) === "unless" in part.dataset;
  }
  const reveal = form.elements._reveal?.checked;
  form.classList.toggle("revealed", !!reveal);
  for (const input of form.querySelectorAll("input[data-secret]")) input.type = reveal ? "text" : "password";
}

function pairs({ name, value }) {
  const found = new Map();
  for (const [i, line] of value.split("\n").entries()) {
    const [key, text] = line.split(/=(.*)/).map((part) => part.trim());
    if (!line.trim()) continue;
    if (text === undefined) throw refusal(name, `line ${i + 1} must read NAME=VALUE`);
    if (found.has(key)) throw refusal(name, `${key} is set twice`);
    found.set(key, text);
  }
  return Object.fromEntries(found);
}

function fieldValue(control) {
  if (control.dataset.as === "pairs") return pairs(control);
  if (control.dataset.as === "list") return control.value.split(",").flatMap((item) => item.trim() || []);
  return "secret" in control.dataset || control.options ? control.value : control.value.trim();
}

function definitionOf(form) {
  const definition = {};
  const fields = new Map();
  for (const control of controls(form)) {
    const { name, value, type } = control;
    if (name.startsWith("_") || value === "" || type === "file") continue;
    if (name.startsWith("fields.")) {
      const field = name.slice("fields.".length);
      if (fields.has(field)) throw refusal(name, "two fields have this name");
      fields.set(field, fieldValue(control));
    } else if (type !== "checkbox") definition[name] = fieldValue(control);
    else if (control.checked) definition[name] = [...(definition[name] ?? []), value];
  }
  if (fields.size) definition.fields = Object.fromEntries(fields);
  if (definition.template) definition.config_provider = form.elements.template.selectedOptions[0].dataset.provider;
  return definition;
}

/** Sends the folder or archive that was chosen. What is wrong with it stands at its control. */
async function upload(route, { files, dataset }) {
  try {
    return await api(route, dataset.ignored ? await packFolder(files, new RegExp(dataset.ignored)) : files[0], gzip);
  } catch (problem) {
    throw refusal("source", problem.errors?.[0]?.message ?? problem.message);
  }
}

async function submit(form) {
  const chosen = controls(form).find((control) => control.type === "file");
  if (form.dataset.upload) {
    await upload(`PUT ${form.dataset.upload}`, chosen);
    return reload("Uploaded");
  }
  const definition = definitionOf(form);
  if (/^\.*$|\//.test(definition.name))
    throw refusal("name", "a name has no slash, and is not of dots or spaces alone");
  if (chosen) definition.source = (await upload("POST /uploads", chosen)).source;
  const name = encodeURIComponent(definition.name);
  await api(`PUT /${form.dataset.create}/${name}`, definition, { "If-None-Match": "*" });
  go(form.dataset.next.replace("{name}", name), "Created");
}

/** Gives the control of a field, or of the nearest one round it: that of locations for locations[1]. */
function controlAt(form, location) {
  const all = controls(form).reverse();
  return all.find(({ name }) => name === location) ?? all.find(({ name }) => name === location.split(/[.[]/)[0]);
}

for (const form of document.querySelectorAll("form.definition-form")) {
  arrange(form);
  form.addEventListener("change", () => arrange(form));
  addEventListener("pageshow", () => arrange(form));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    press(
      form.querySelector(".primary"),
      () => submit(form),
      (problem) => showProblem(form, problem, (location) => controlAt(form, location)),
    );
  });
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
