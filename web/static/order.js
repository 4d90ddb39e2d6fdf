// Keeps an order's page up to date until the order ends.
import { byID, fetchPage, toast } from "./kit.js";
import { Log } from "./log.js";

const log = new Log(byID("log"), byID("log-search"), byID("log-count"));
const isInProgress = () => ["queued", "running"].includes(byID("live").dataset.status);
let offset = 0;
let events;
let wake = () => {};

function followLog() {
  events = new EventSource(`/api/v1/orders/${byID("live").dataset.order}/log?offset=${offset}`);
  events.addEventListener("message", (event) => {
    offset = event.lastEventId;
    log.add(event.data);
  });
  events.addEventListener("end", () => {
    events.close();
    wake();
  });
}

const shown = new Map(["page-head", "live"].map((id) => [id, byID(id).outerHTML]));

/** Puts in the parts that have changed. Folds stay as they were, and so does the focus. */
function refresh(page) {
  for (const [id, html] of shown) {
    const [old, fresh] = [byID(id), page.getElementById(id)];
    if (fresh.outerHTML === html) continue;
    shown.set(id, fresh.outerHTML);
    const nameOf = (fold) => fold.dataset.name ?? fold.firstElementChild.textContent;
    const folds = new Map([...old.querySelectorAll("details")].map((fold) => [nameOf(fold), fold.open]));
    for (const fold of fresh.querySelectorAll("details")) fold.open = folds.get(nameOf(fold)) ?? fold.open;
    const stops = (part) => [...part.querySelectorAll("a, button, summary, [tabindex]")];
    const focused = stops(old).indexOf(document.activeElement);
    old.replaceWith(fresh);
    const next = stops(fresh)[focused];
    // The focus never lands on another button than the one that had it.
    if (next?.tagName !== "BUTTON" || next.textContent === stops(old)[focused].textContent)
      next?.focus({ preventScroll: true });
  }
}

followLog();
while (!("ended" in byID("live").dataset)) {
  await new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, isInProgress() ? 700 : 3000);
  });
  const page = document.hidden ? null : await fetchPage(location.pathname).catch(() => null);
  if (!page) continue;
  const before = byID("live").dataset.status;
  refresh(page);
  const { status } = byID("live").dataset;
  if (status !== before && !isInProgress()) toast(`The order is now: ${status.replace("_", " ")}`);
  if (events.readyState === EventSource.CLOSED && (isInProgress() || status !== before)) followLog();
}
