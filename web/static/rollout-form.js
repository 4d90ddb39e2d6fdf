// Puts the waves and limits of the dialog that starts a rollout into its request, just before base.js sends it.
import { byID, refusal, showProblem } from "./kit.js";

function readWave(line) {
  const approve = line.endsWith("?");
  const text = line.replace(/\s*\?$/, "");
  const pairs =
    text === "all"
      ? []
      : text.split(",").map((pair) =>
          pair
            .trim()
            .match(/^([^=]+)=(.*)$/)
            ?.slice(1),
        );
  if (pairs.includes(undefined)) throw refusal("waves", `write ${line} as KEY=VALUE,KEY=VALUE, or as all`);
  return { labels: Object.fromEntries(pairs), approve };
}

const form = byID("rollout")?.querySelector("form");
form?.addEventListener("submit", (event) => {
  const lines = byID("waves").value.split("\n");
  try {
    form.dataset.body = JSON.stringify({
      item: byID("rollout-item").dataset.item,
      waves: lines
        .map((line) => line.trim())
        .filter(Boolean)
        .map(readWave),
      parallel: byID("parallel").valueAsNumber,
      max_failures: byID("max_failures").valueAsNumber,
    });
  } catch (problem) {
    event.preventDefault();
    showProblem(form, problem);
  }
});
