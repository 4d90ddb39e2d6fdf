// Keeps the page of an environment, a rollout, a scan or a pull request up to date until that ends, and says so when it
// can't.
import { byID, fetchPage, toast } from "./kit.js";
import { showParts } from "./order-parts.js";
import { isOut, showOutage } from "./outage.js";

const status = () => byID("live").dataset.status;

async function refresh() {
  const before = status();
  try {
    const page = await fetchPage(location.pathname);
    showOutage(null);
    showParts(page);
  } catch (problem) {
    showOutage(problem);
  }
  if (status() !== before) toast(`The ${byID("live").dataset.subject} is now: ${status()}`);
}

const isBusy = () => ["processing", "queued", "running"].includes(status()) && !isOut();

// A push can set a pull request going again.
const hasEnded = () =>
  ["terminated", "succeeded", "failed", "interrupted"].includes(status()) && !("endless" in byID("live").dataset);

while (!hasEnded()) {
  await new Promise((resolve) => setTimeout(resolve, isBusy() ? 700 : 5000));
  if (!document.hidden) await refresh();
}
