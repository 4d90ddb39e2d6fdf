// Keeps an environment's page up to date while it is being changed, and says so when it can't.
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
  if (status() !== before) toast(`The environment is now: ${status()}`);
}

while (status() !== "terminated") {
  await new Promise((resolve) => setTimeout(resolve, status() === "processing" && !isOut() ? 700 : 5000));
  if (!document.hidden) await refresh();
}
