// A definition's page: saving its YAML without overwriting another's, and deleting it.
import { condition, routeOf } from "./definitions-store.js";
import { area, attempt, edit, form, say, showLines } from "./definitions-yaml.js";
import { api, byID, sentence, showProblem } from "./kit.js";
import { go, press } from "./page.js";

const { plural, name, version, deleted } = form?.dataset ?? {};
const isDeleted = deleted !== undefined;

async function showConflict() {
  const page = `/definitions${routeOf(plural, name)}`;
  const part = new DOMParser().parseFromString(await api(`GET /${page}/since?version=${version}`), "text/html");
  const [box, over] = [byID("conflict"), part.querySelector("[name=over]")];
  // One who was signed out meanwhile gets another page.
  if (!over) throw new Error("Somebody else has changed this. Nothing of yours is saved.");
  box.replaceChildren(...part.body.childNodes);
  box.hidden = false;
  box.firstChild.focus();
  over.addEventListener("click", () => attempt(over, () => save(over.value)));
  byID("discard")?.addEventListener("click", () => go(page));
}

/** Gives work the text as JSON, and its route. What either of them refuses is shown at its lines. */
async function withDraft(work) {
  const text = area.value;
  const read = (problems) => api(`POST //new/${plural}/yaml`, { text, name, problems });
  const draft = await read();
  if (draft.problems) return showLines(draft.problems);
  try {
    await work(draft.definition, routeOf(plural, draft.name));
  } catch (problem) {
    if (problem.status === 412 && name) return showConflict();
    if (!problem.errors?.length) throw problem;
    const errors = problem.errors.map((error) => ({ ...error, location: error.location.replace(/^\[0\]\.?/, "") }));
    showLines((await read(errors)).problems);
  }
}

const save = (over = isDeleted ? null : version) =>
  withDraft(async (definition, route) => {
    await api(`PUT ${route}`, new Blob([definition]), condition(over));
    go(`/definitions${route}`, isDeleted ? "Brought back" : name ? "Saved" : "Created");
  });

const check = () =>
  withDraft(async (definition, route) => {
    if (!name) await api(`PUT ${route}?dry_run=true`, new Blob([definition]), condition(null));
    const { items } = await api("POST /apply?dry_run=true", new Blob([`{"definitions": [${definition}]}`]));
    const found = items[0].warnings?.map((warning) => `${sentence(warning)}.`).join(" ") ?? "No problems.";
    say(`${found} Nothing was saved.`);
  });

if (form) edit({ save, check });

byID("delete")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const { route, version, next, done } = event.target.dataset;
  press(
    event.submitter,
    async () => {
      await api(`DELETE ${route}`, undefined, condition(version));
      go(next, done);
    },
    (problem) => showProblem(event.target, problem),
  );
});
