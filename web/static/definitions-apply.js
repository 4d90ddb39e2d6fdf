// Applying several definitions at once.
import { area, edit, form, say, showLines } from "./definitions-yaml.js";
import { setText } from "./editor.js";
import { api, byID, clearProblems, element, refusal, sentence, showProblem } from "./kit.js";
import { readText } from "./text-file.js";

const outcome = byID("applied");
const tones = { created: "good", updated: "warn", unchanged: "" };

function row({ kind, name, action, warnings = [] }, isDry) {
  const said = isDry ? `Would be ${action}` : sentence(action);
  return element(
    "li",
    {},
    element("span", { class: `badge ${tones[action]}` }, said),
    element(
      "div",
      { class: "about" },
      `${kind} ${name}`,
      warnings.map((warning) => element("p", { class: "hint" }, `Warning: ${warning}`)),
    ),
  );
}

async function apply(isDry) {
  const text = area.value;
  const read = (problems) => api("POST //apply/yaml", { text, problems });
  outcome.hidden = true;
  const draft = await read();
  if (draft.problems) return showLines(draft.problems);
  try {
    const { items } = await api(`POST /apply?dry_run=${isDry}`, new Blob([draft.batch]));
    outcome.replaceChildren(...items.map((item) => row(item, isDry)));
    outcome.hidden = false;
    if (!isDry) area.defaultValue = text;
    say(isDry ? "Nothing was saved." : "Applied.");
  } catch (problem) {
    if (!problem.errors?.length) throw problem;
    showLines((await read(problem.errors)).problems);
  }
}

edit({ save: () => apply(false), check: () => apply(true) });

area.addEventListener("input", () => {
  outcome.hidden = true;
});

const readNamed = (file) =>
  readText(file).catch(({ message }) => {
    throw refusal("files", `nothing was taken, because of ${file.name}. ${sentence(message)}.`);
  });

byID("files").addEventListener("change", async ({ target }) => {
  clearProblems(form);
  try {
    const texts = await Promise.all([...target.files].map(readNamed));
    if (texts.length) setText(area, texts.join("\n---\n"));
  } catch (problem) {
    showProblem(form, problem);
  }
  // So that a file can be chosen again after it has changed.
  target.value = "";
});
