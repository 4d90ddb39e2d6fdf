// Puts the parts of a newer copy of an order's or an environment's page into this one, without disturbing its user.
import { byID, element } from "./kit.js";

/** The HTML of each part, as the server last sent it. */
const shown = new Map(["page-head", "live", "dialogs"].map((id) => [id, byID(id).outerHTML]));

const stops = (part) => [...part.querySelectorAll("a, button, summary, [tabindex]")];

function foldName(fold) {
  const outer = fold.parentNode.closest("details");
  return `${outer ? foldName(outer) : ""}/${fold.dataset.name ?? fold.firstElementChild.textContent}`;
}

/** Replaces a part if it differs, and reports whether it did. Folds stay as they were, and so does the focus. */
function replace(fresh) {
  if (fresh.outerHTML === shown.get(fresh.id)) return false;
  shown.set(fresh.id, fresh.outerHTML);
  const old = byID(fresh.id);
  const folds = new Map([...old.querySelectorAll("details")].map((fold) => [foldName(fold), fold.open]));
  for (const fold of fresh.querySelectorAll("details")) fold.open = folds.get(foldName(fold)) ?? fold.open;
  const focused = stops(old).indexOf(document.activeElement);
  old.replaceWith(fresh);
  const next = stops(fresh)[focused];
  // The focus never lands on another button than the one that had it.
  if (next?.tagName !== "BUTTON" || next.textContent === stops(old)[focused].textContent)
    next?.focus({ preventScroll: true });
  return true;
}

/** The newest dialogs, while they wait for an open one to close. */
let waiting = null;

/** An open dialog stays. If what it asks can't be done any more, it says so. */
function showDialogs(fresh) {
  const open = byID("dialogs").querySelector("dialog[open]");
  waiting = open && fresh;
  if (!open) return replace(fresh);
  if (fresh.querySelector(`#${open.id}`) || open.querySelector("[data-outdated]")) return;
  const status = byID("live").dataset.status.replace("_", " ");
  const subject = byID("live").dataset.subject ?? "order";
  const text = `This can't be done any more: the ${subject} has moved on. Its status is ${status}.`;
  open
    .querySelector("[data-problems]")
    .prepend(element("div", { class: "notice warn", role: "alert", "data-outdated": true }, text));
  open.querySelector(".primary").disabled = true;
  open.querySelector("[data-close]").textContent = "Close";
  shown.delete("dialogs");
}

// A dialog's close does not bubble. The button that opened it may have been replaced since.
document.addEventListener(
  "close",
  ({ target }) => {
    if (waiting) showDialogs(waiting);
    document.querySelector(`[data-open="${target.id}"]`)?.focus();
  },
  true,
);

/** Shows what has changed in the page, and reports whether the order has. */
export function showParts(page) {
  replace(page.getElementById("page-head"));
  const hasChanged = replace(page.getElementById("live"));
  showDialogs(page.getElementById("dialogs"));
  return hasChanged;
}
