// The order form's fields that are no variables: the stack's name, its place, the reason and so on.
// Each has the name of a field of the request.
import { newID } from "./controls.js";
import { byID, element, option } from "./kit.js";

const providerPrefix = "providers.";
const placeText = ({ account, location }) => JSON.stringify({ account, location });

function readOne(draft, { name, value }) {
  const isProvider = name.startsWith(providerPrefix);
  const [into, key] = isProvider ? [draft.providers, name.slice(providerPrefix.length)] : [draft, name];
  if (value.trim()) into[key] = isProvider ? JSON.parse(value) : value.trim();
  else delete into[key];
}

/** Shows the draft's value. Where a choice lacks that, the draft gets the one that it shows instead. */
function showOne(draft, control) {
  const at = control.name.startsWith(providerPrefix) && draft.providers[control.name.slice(providerPrefix.length)];
  control.value = at ? placeText(at) : (draft[control.name] ?? "");
  if (control.selectedIndex === -1) control.selectedIndex = 0;
  readOne(draft, control);
}

function offerLocations(draft, accounts) {
  const locations = accounts.find(({ name }) => name === draft.account)?.locations ?? [];
  const options = locations.map((name) => option(name));
  byID("location").replaceChildren(...(options.length === 1 ? [] : [option("", "Choose…")]), ...options);
  showOne(draft, byID("location"));
}

function addProviders(schema, accounts) {
  const hasSeveralClouds = schema["x-clouds"]?.length > 1;
  const names = (schema["x-providers"] ?? []).filter((name) => name.includes(".") || hasSeveralClouds);
  const places = accounts.flatMap(({ name, locations }) => locations.map((location) => ({ account: name, location })));
  for (const name of names) {
    const id = newID();
    const select = element(
      "select",
      { id, name: providerPrefix + name },
      option("", "As the stack, or the template, has it"),
      places.map((at) => option(placeText(at), `${at.account} / ${at.location}`)),
    );
    const field = element("div", { class: "field" }, element("label", { for: id }, name), select);
    byID("providers").lastElementChild.append(field);
  }
  byID("providers").hidden = !names.length;
}

/** Draws the fields from the draft, and keeps it up to date with them. OnChange is given a field's name. */
export function bindSettings(form, draft, schema, onChange) {
  const accounts = schema["x-accounts"] ?? [];
  if (byID("providers")) addProviders(schema, accounts);
  const controls = [...form.querySelectorAll(":is(input, select, textarea)[name]")];
  const hasField = (name) => controls.some((control) => control.name === name);
  // What has no field is not sent.
  for (const name of ["group", "on_behalf_of", "template_version"]) if (!hasField(name)) delete draft[name];
  for (const name of Object.keys(draft.providers)) if (!hasField(providerPrefix + name)) delete draft.providers[name];
  for (const control of controls) {
    if (control.name === "location") offerLocations(draft, accounts);
    else showOne(draft, control);
    control.addEventListener("input", () => {
      readOne(draft, control);
      if (control.name === "account") offerLocations(draft, accounts);
      onChange(control.name);
    });
  }
  if (byID("providers")) byID("providers").open = Object.keys(draft.providers).length > 0;
}
