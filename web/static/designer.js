// What the editors of scripts, blocks and fields share: saving over nobody's work, and choosing a stack.
import { onSave, routeOf, store } from "./definitions-store.js";
import { api, byID, clearProblems, element, exchange, pageData, refusal } from "./kit.js";

export const form = byID("design");

/** The definition as it was read. An editor changes it in place, so what it has no control for is saved too. */
export const definition = pageData("definition");

const { plural, page, stored } = form.dataset;
let version = form.dataset.version;
let toStore = () => definition;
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

const versionIn = ({ headers }) => headers.get("ETag").replace(/\D/g, "");

/** Says that somebody else was first. Saving over them holds only for the version that this names. */
async function showConflict(save) {
  const theirs = await exchange(`GET ${routeOf(plural, stored)}`).then(versionIn, (problem) => {
    if (problem.status !== 404) throw problem;
  });
  const happened = !theirs
    ? "deleted this"
    : theirs === "0"
      ? "gone back to the shipped one"
      : `saved version ${theirs}`;
  const notice = element(
    "div",
    { id: "conflict", class: "notice warn", role: "alert", tabindex: -1 },
    element("strong", {}, `Somebody else has ${happened} since you opened it`),
    element("p", {}, "Nothing was saved, and what you typed is still here."),
    element(
      "div",
      { class: "row" },
      theirs &&
        element(
          "a",
          { class: "button", href: `/definitions${routeOf(plural, stored)}`, target: "_blank" },
          "See theirs in a new tab",
        ),
      element(
        "button",
        { type: "button", class: "button danger", onclick: () => save(theirs ?? null) },
        theirs ? "Replace theirs with mine" : "Store it again",
      ),
    ),
  );
  form.prepend(notice);
  notice.focus();
}

const asText = () => JSON.stringify(toStore());
const isChanged = () => asText() !== saved;

/** Says whether there is something to save. Call it after a change that no input event tells of. */
export function showState() {
  const state = !stored ? "" : version === "0" ? "As shipped" : `Saved as version ${version}`;
  const text = isChanged() ? "Unsaved changes" : state;
  const status = byID("saved");
  if (status.textContent !== text) status.textContent = text;
}

/**
 * Makes the form save. refused shows a Problem, and readBack gets the definition as it reads back.
 * written gives what is to be stored, for an editor that keeps a part of that outside definition.
 */
export function edit({ refused, readBack, written = toStore }) {
  const button = byID("save");
  const attempt = async (over) => {
    clearProblems(form);
    byID("conflict")?.remove();
    const text = asText();
    const reply = await store(plural, toStore(), over).catch((problem) => {
      if (problem.status !== 412 || !stored) throw problem;
      return showConflict(save);
    });
    if (!reply) return;
    [version, saved] = [versionIn(reply), text];
    // Back must not lead to a form for a new one that has just been made.
    if (!stored) return location.replace(`${page}/${encodeURIComponent(reply.value.name)}${stackQuery()}`);
    // What was typed while the request was under way stays.
    if (readBack && !isChanged()) {
      readBack(reply.value);
      saved = asText();
    }
    showState();
  };
  const save = (over = stored ? version : null) => whileBusy(button, () => attempt(over).catch(refused));

  toStore = written;
  saved = asText();
  showState();
  form.addEventListener("input", ({ target }) => {
    if (target.id === "name") definition.name = target.value.trim();
    if (target.id === "description") definition.description = target.value || undefined;
    showState();
  });
  onSave(form, button, save);
  addEventListener("beforeunload", (event) => isChanged() && event.preventDefault());
}

const stack = byID("stack");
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
