// What the editors of scripts and blocks share: saving over nobody's work, and choosing a stack.
import { api, clearProblems, element, exchange, pageData, refusal } from "./kit.js";

export const form = document.getElementById("design");

/** The definition as it was read. An editor changes it in place, so what it has no control for is saved too. */
export const definition = pageData("definition");

const { plural, page, stored } = form.dataset;
const route = (name) => `/${plural}/${encodeURIComponent(name)}`;
let version = form.dataset.version;
let saved;

/** Runs work unless the button's last is still under way. */
export async function whileBusy(button, work) {
  if (button.getAttribute("aria-busy") === "true") return;
  button.setAttribute("aria-busy", "true");
  try {
    await work();
  } finally {
    button.removeAttribute("aria-busy");
  }
}

/** Gives a definition as the server has it, and its version. */
async function versioned(method, name, body, condition) {
  const { value, headers } = await exchange(`${method} ${route(name)}`, body, condition);
  return { body: value, version: headers.get("ETag").replace(/\D/g, "") };
}

function put(text, over) {
  const name = definition.name;
  if (!name.replaceAll(".", "") || name.includes("/")) throw refusal("name", "a name is required, with no slash");
  const condition = over === null ? { "If-None-Match": "*" } : { "If-Match": `"${over}"` };
  return versioned("PUT", name, new Blob([text]), condition);
}

/** Says that somebody else was first. Saving over them holds only for the version that this names. */
async function showConflict(save) {
  const theirs = await versioned("GET", stored).catch((problem) => {
    if (problem.status !== 404) throw problem;
  });
  const happened = theirs ? `saved version ${theirs.version}` : "deleted this";
  const notice = element(
    "div",
    { class: "notice warn", role: "alert", tabindex: -1, "data-problem": true },
    element("strong", {}, `Somebody else has ${happened} since you opened it`),
    element("p", {}, "Nothing was saved, and what you typed is still here."),
    element(
      "div",
      { class: "row" },
      theirs &&
        element(
          "a",
          { class: "button", href: `/definitions${route(stored)}`, target: "_blank" },
          "See theirs in a new tab",
        ),
      element(
        "button",
        { type: "button", class: "button danger", onclick: () => save(theirs?.version ?? null) },
        theirs ? "Replace theirs with mine" : "Store it again",
      ),
    ),
  );
  form.prepend(notice);
  notice.focus();
}

const isChanged = () => JSON.stringify(definition) !== saved;

/** Says whether there is something to save. Call it after a change that no input event tells of. */
export function showState() {
  const state = !stored ? "" : version === "0" ? "As shipped" : `Saved as version ${version}`;
  const text = isChanged() ? "Unsaved changes" : state;
  const status = document.getElementById("saved");
  if (status.textContent !== text) status.textContent = text;
}

/** Makes the form save. refused shows a Problem, and readBack gets the definition as it reads back. */
export function edit({ refused, readBack }) {
  const button = document.getElementById("save");
  const attempt = async (over) => {
    clearProblems(form);
    const text = JSON.stringify(definition);
    const reply = await put(text, over).catch((problem) => {
      if (problem.status !== 412) throw problem;
      if (!stored) throw refusal("name", "this name is taken: choose another");
      return showConflict(save);
    });
    if (!reply) return;
    [version, saved] = [reply.version, text];
    if (!stored) return location.assign(`${page}/${encodeURIComponent(definition.name)}${stackQuery()}`);
    // What was typed while the request was under way stays.
    if (readBack && !isChanged()) {
      readBack(reply.body);
      saved = JSON.stringify(definition);
    }
    showState();
  };
  const save = (over = stored ? version : null) => button && whileBusy(button, () => attempt(over).catch(refused));

  saved = JSON.stringify(definition);
  showState();
  form.addEventListener("input", ({ target }) => {
    if (target.id === "name") definition.name = target.value.trim();
    if (target.id === "description") definition.description = target.value || undefined;
    showState();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    save();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    save();
  });
  addEventListener("beforeunload", (event) => isChanged() && event.preventDefault());
}

const stack = document.getElementById("stack");
const stackQuery = () => (stack?.value ? `?stack=${encodeURIComponent(stack.value)}` : "");

/** Puts a refusal that is about the stack, and names no field, at the stack's field. */
export const atStack = (problem) =>
  [403, 404, 409].includes(problem.status) && stack.value ? refusal("stack", problem.message) : problem;

async function offerStacks() {
  const search = stack.value;
  const list = await api(`GET /stacks?live=true&limit=20&search=${encodeURIComponent(search)}`).catch(() => null);
  if (!list || search !== stack.value) return;
  stack.list.replaceChildren(...list.items.map(({ name, item }) => element("option", { value: name }, item)));
  if (!search) stack.placeholder = list.items.length ? "Type to search" : "None yet: order one first";
}

if (stack) {
  stack.addEventListener("input", offerStacks);
  offerStacks();
}

/** Writes a value as JSON, so that its type shows. */
export const asJSON = (value) => JSON.stringify(value ?? null, null, 2);
