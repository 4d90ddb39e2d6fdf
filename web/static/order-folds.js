// Where the variables stand on the order form: the required ones first, and the rest in folds under a search.
import { byID, element } from "./kit.js";
import { underHeadings } from "./variables.js";

/** With no more optional variables than this, the folds start open. */
const few = 6;

let optional = [];

function fold(title, members, isOpen) {
  const count = element("span", { class: "badge" }, String(members.length));
  const body = element(
    "div",
    { class: "card-body" },
    members.map((variable) => variable.node),
  );
  return element(
    "details",
    { class: "group", open: isOpen, "data-title": title },
    element("summary", {}, title, count),
    body,
  );
}

/** Puts the variables' fields into the page. */
export function arrange(variables) {
  const required = variables.filter((variable) => variable.required);
  optional = variables.filter((variable) => !variable.required);
  byID("required").hidden = !required.length;
  byID("required").lastElementChild.replaceChildren(...underHeadings(required));
  byID("optional").hidden = !optional.length;
  byID("find").hidden = optional.length <= few;
  const rest = optional.some((variable) => variable.schema["x-group"]) ? "Other settings" : "Settings with a default";
  const stored = "Settings that this stack has";
  const groups = Map.groupBy(optional, (variable) =>
    variable.isStored ? stored : (variable.schema["x-group"] ?? rest),
  );
  const open = [stored, ...[...byID("groups").querySelectorAll("[open]")].map((node) => node.dataset.title)];
  const isOpen = (title, members) =>
    optional.length <= few || open.includes(title) || members.some((variable) => variable.isChanged);
  const rank = ([title]) => (title === rest) - (title === stored);
  byID("groups").replaceChildren(
    ...[...groups]
      .sort((a, b) => rank(a) - rank(b))
      .map(([title, members]) => fold(title, members, isOpen(title, members))),
  );
  if (byID("find").value) search();
}

function search() {
  const words = byID("find")
    .value.toLowerCase()
    .split(/[\s_]+/)
    .filter(Boolean);
  for (const { name, schema, node } of optional) {
    const text = [name, schema.title, schema.description, schema["x-group"], ...Object.keys(schema.properties ?? {})]
      .join(" ")
      .toLowerCase();
    node.hidden = !words.every((word) => text.includes(word));
  }
  for (const group of byID("groups").children) {
    const shown = group.querySelectorAll(".variable:not([hidden])").length;
    group.querySelector(".badge").textContent = shown;
    Object.assign(group, { hidden: !shown, open: words.length > 0 });
  }
  const isFound = optional.some(({ node }) => !node.hidden);
  Object.assign(byID("found"), { hidden: isFound, textContent: "No setting has those words." });
}

/** Takes a variable out from under the search. */
export function uncover(variable) {
  if (!variable.node.hidden) return;
  byID("find").value = "";
  search();
}

byID("find").addEventListener("input", search);
