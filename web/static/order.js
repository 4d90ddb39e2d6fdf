// Keeps an order's page up to date until the order ends, and says so when it can't.
import { byID, element, fetchPage, toast } from "./kit.js";
import { Log } from "./log.js";
import { showParts } from "./order-parts.js";

const log = new Log(byID("log"), byID("log-search"), byID("log-count"));
const status = () => byID("live").dataset.status;
const isInProgress = () => ["queued", "running"].includes(status());
const hasEnded = () => "ended" in byID("live").dataset;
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

/** Why the page is out of date, or null while it is not. */
let outage = null;

function explain(problem) {
  if (problem.status === 401) {
    const signIn = `/sign-in?${new URLSearchParams({ next: location.pathname })}`;
    return ["You are signed out. ", element("a", { href: signIn }, "Sign in again"), " to see how it stands."];
  }
  if ([403, 404].includes(problem.status)) return ["You may no longer see it."];
  return ["The server does not answer. This page keeps trying, and catches up when it does."];
}

/** Says that the page has lost touch with the order or, for null, takes that back. */
function showOutage(problem) {
  if (Boolean(problem) === Boolean(outage) && problem?.status === outage?.status) return;
  outage = problem;
  const badge = document.querySelector("#page-head .status");
  badge.hidden = Boolean(problem);
  byID("last-seen")?.remove();
  byID("outage").replaceChildren();
  if (!problem) return;
  badge.after(element("span", { id: "last-seen", class: "badge" }, `Last seen: ${badge.textContent.toLowerCase()}`));
  const title = element("strong", {}, "This page has lost touch with the order");
  byID("outage").append(element("div", { class: "notice warn" }, title, element("p", {}, explain(problem))));
}

async function refresh() {
  const [before, wasOut] = [status(), Boolean(outage)];
  let page;
  try {
    page = await fetchPage(location.pathname);
  } catch (problem) {
    // What an order that has ended shows stays true.
    if (!hasEnded()) showOutage(problem);
    return;
  }
  showOutage(null);
  const hasChanged = showParts(page);
  if (status() !== before && !isInProgress()) toast(`The order is now: ${status().replace("_", " ")}`);
  if (events.readyState === EventSource.CLOSED && (isInProgress() || hasChanged || wasOut)) followLog();
}

// Another order may have come since, after which this one can't be retried or applied.
function catchUp() {
  if (document.hidden) return;
  if (hasEnded()) refresh();
  else wake();
}
document.addEventListener("visibilitychange", catchUp);

followLog();
while (!hasEnded()) {
  await new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, isInProgress() && !outage ? 700 : 3000);
  });
  if (!document.hidden) await refresh();
}
