// The controls for what an item says of one variable. Each edits its field in place.
import { definition } from "./designer.js";
import { action, choice, field, group, readOnly, redraw, text, tick, tryJSON } from "./designer-controls.js";
import { element, pageData } from "./kit.js";

export const material = pageData("material");

const isKept = (value) => JSON.stringify(value) === '{"set":true}';

/** Text is typed as it is, and any other type as JSON. Two quotes stand for empty text, since nothing is no value. */
const asValue = (typed, schema) => (schema.type === "string" && typed !== '""' ? typed : tryJSON(typed));

function typedAs(value, schema) {
  if (value === undefined) return "";
  const isPlain = typeof value === "string" && value !== "" && asValue(value, schema) === value;
  return isPlain ? value : JSON.stringify(value);
}

function area(at, shown, changed, attributes = {}) {
  const node = element("textarea", { class: "expression", rows: 1, spellcheck: "false", "data-at": at, ...attributes });
  node.value = shown;
  node.addEventListener("input", () => changed(node.value));
  return node;
}

function valueField(label, values, key, at, schema, hint, placeholder) {
  const [first, path] = [values[key], `${at}.${key}`];
  const kept = isKept(first) ? first : undefined;
  const change = (typed) => {
    values[key] = typed === "" ? kept : asValue(typed, schema);
  };
  const remove = () => {
    values[key] = undefined;
    redraw(path);
  };
  const control = area(path, kept ? "" : typedAs(first, schema), change, {
    class: schema.writeOnly ? "expression masked" : "expression",
    placeholder: kept ? "A secret is set. Type to replace it." : placeholder,
  });
  return field(label, control, hint, kept && action(`Remove ${label.toLowerCase()}`, "trash", remove));
}

/** The parts of a field that may differ by account. */
function valueFields(values, at, { schema }, suffix = "") {
  const one = schema.items ?? schema;
  const setOptions = (typed) => {
    const lines = typed.split("\n").flatMap((line) => line.trim() || []);
    values.options = lines.length ? lines.map((line) => asValue(line, one)) : undefined;
  };
  const options = (values.options ?? []).map((option) => typedAs(option, one)).join("\n");
  const how = { string: "", number: "", boolean: " Write true or false." }[schema.type] ?? " Write it as JSON.";
  const usual = schema.default == null || suffix ? null : typedAs(schema.default, schema);
  return element(
    "div",
    { class: "fields" },
    valueField(`Default${suffix}`, values, "default", at, schema, `What the form starts with.${how}`, usual),
    valueField(`Fixed value${suffix}`, values, "value", at, schema, `The form doesn't ask for it.${how}`),
    field(`Options${suffix}`, area(`${at}.options`, options, setOptions), "The only values allowed, one on each line."),
  );
}

function poolFields(own, at, variable) {
  const path = `${at}.pool`;
  const pick = (name) => {
    own.pool = name ? { name } : undefined;
    redraw(path);
  };
  const pool = material.pools.find(({ name }) => name === own.pool?.name);
  const others = material.variables.map(({ name }) => name).filter((name) => name !== variable.name);
  const filter = (name) => {
    const feed = (other) => {
      own.pool.filter = { ...own.pool.filter, [name]: other || undefined };
    };
    const control = choice(`${path}.filter.${name}`, others, own.pool.filter?.[name], feed, "No variable");
    return field(`${name} comes from`, control, "Its value narrows the choices.");
  };
  const names = material.pools.map(({ name }) => name);
  const filters = new Set([...(pool?.filters ?? []), ...Object.keys(own.pool?.filter ?? {})]);
  return element(
    "div",
    { class: "fields" },
    field("Pool", choice(path, names, own.pool?.name, pick, "None"), "Where its choices come from."),
    pool?.column &&
      field("Column", text(own.pool, "value", path, { placeholder: pool.column }), "What a choice gives."),
    [...filters].map(filter),
  );
}

function accountFields(own, at, variable) {
  const given = Object.keys(own.accounts ?? {});
  const parts = given.map((account) => {
    const remove = () => {
      delete own.accounts[account];
      redraw(`${at}.accounts`);
    };
    const path = `${at}.accounts.${account}`;
    const remover = action(`Remove the values in ${account}`, "trash", remove, { "data-at": path });
    return group(
      `In the account ${account}`,
      valueFields(own.accounts[account], path, variable, ` in ${account}`),
      element("div", { class: "field adder" }, remover),
    );
  });
  const add = (account) => {
    own.accounts = { ...own.accounts, [account]: {} };
    redraw(`${at}.accounts.${account}.default`);
  };
  const left = material.accounts.filter((account) => !given.includes(account));
  if (readOnly || !left.length) return parts;
  return [...parts, field("Other values in one account", choice(`${at}.accounts`, left, "", add, "Choose…"))];
}

/** An item that lists the variables it exposes hides all the others. */
export const isHidden = (name, own) => !!own.hidden || (!!definition.expose && !definition.expose.includes(name));

function hiddenTick(own, at, { name }) {
  const node = tick("Hidden: it keeps its default", own, "hidden", at);
  const box = node.querySelector("input");
  box.checked = isHidden(name, own);
  box.addEventListener("input", () => {
    if (!box.checked && isHidden(name, own)) definition.expose.push(name);
  });
  return node;
}

function orderControl(own, at) {
  const input = element("input", { "data-at": `${at}.order`, inputmode: "numeric", value: own.order });
  input.addEventListener("input", () => {
    own.order = input.value.trim() ? tryJSON(input.value) : undefined;
  });
  return input;
}

/** Gives the controls of a variable, whose field in the item is own. */
export function fieldControls(variable, own) {
  const { name, schema } = variable;
  const at = `fields.${name}`;
  const setHelp = (typed) => {
    own.description = typed.trim() || undefined;
  };
  return [
    element(
      "div",
      { class: "fields" },
      field("Label", text(own, "label", at, { placeholder: schema.title ?? name })),
      field("Group", text(own, "group", at, { placeholder: schema["x-group"], list: "group-names" })),
      field("Order", orderControl(own, at), "Lowest first. Those with none follow."),
    ),
    field("Help", area(`${at}.description`, own.description ?? "", setHelp, { placeholder: schema.description })),
    element(
      "div",
      { class: "row ticks" },
      hiddenTick(own, at, variable),
      (!variable.required || own.required) && tick("Required, though it has a default", own, "required", at),
    ),
    valueFields(own, at, variable),
    (variable.takes_pool || own.pool) && poolFields(own, at, variable),
    ...accountFields(own, at, variable),
  ];
}
