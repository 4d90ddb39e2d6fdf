// Keeps an order's page up to date until the order ends, and says so when it can't.
import { byID, fetchPage, toast } from "./kit.js";
import { Log } from "./log.js";
import { showParts } from "./order-parts.js";
import { isOut, showOutage } from "./outage.js";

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

async function refresh() {
  const [before, wasOut] = [status(), isOut()];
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
    setTimeout(resolve, isInProgress() && !isOut() ? 700 : 3000);
  });
  if (!document.hidden) await refresh();
}
