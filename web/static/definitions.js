// A definition's page: saving its YAML without overwriting another's, deleting it, and testing a credential.
import { markLine } from "./editor.js";
import { api, byID, clearProblems, element, sentence, showProblem, toast } from "./kit.js";
import { go, isLeaving, press } from "./page.js";

const [form, area] = [byID("editor"), byID("yaml")];

function showLines(problems) {
  const sorted = problems.toSorted((a, b) => a.line - b.line);
  const text = ({ location, message }) => (location ? `${location}: ${message}` : message);
  const mark = (problem) => markLine(area, problem.line, text(problem));
  const row = (problem) =>
    element(
      "li",
      {},
      element(
        "button",
        { type: "button", class: "button small", onclick: () => mark(problem) },
        `Line ${problem.line}`,
      ),
      element("span", { class: "error" }, text(problem)),
    );
  byID("problems").replaceChildren(...sorted.map(row));
  byID("problems").hidden = sorted.length < 2;
  if (sorted.length) mark(sorted[0]);
  else markLine(area, 0);
}

async function showConflict(page, version) {
  const part = new DOMParser().parseFromString(await api(`GET /${page}/since?version=${version}`), "text/html");
  const box = byID("conflict");
  // One who was signed out meanwhile gets another page.
  if (!part.querySelector("[name=over]")) throw new Error("Somebody else has changed this. Nothing of yours is saved.");
  box.replaceChildren(...part.body.childNodes);
  box.hidden = false;
  box.firstChild.focus();
  byID("discard")?.addEventListener("click", () => go(page));
}

async function save(button) {
  const { plural, name } = form.dataset;
  const version = button.name === "over" ? button.value : form.dataset.version;
  const text = area.value;
  const read = (problems) => api(`POST //new/${plural}/yaml`, { text, name, problems });
  clearProblems(form);
  byID("state").textContent = "";
  const draft = await read();
  showLines(draft.problems ?? []);
  if (draft.problems) return;
  const route = `/${plural}/${encodeURIComponent(draft.name)}`;
  try {
    if (button.name === "check") {
      const { items } = await api("POST /apply?dry_run=true", new Blob([`{"definitions": [${draft.definition}]}`]));
      const found = items[0].warnings?.map(sentence).join(" ") ?? "No problems.";
      if (name || items[0].action === "created") byID("state").textContent = `${found} Nothing was saved.`;
      else showLines((await read([{ location: "name", message: "this name is taken" }])).problems);
      return;
    }
    await api(
      `PUT ${route}`,
      new Blob([draft.definition]),
      version ? { "If-Match": `"${version}"` } : { "If-None-Match": "*" },
    );
    go(`/definitions${route}`, name ? "Saved" : "Created");
  } catch (problem) {
    if (problem.status === 412 && name) return showConflict(`/definitions${route}`, form.dataset.version);
    if (!problem.errors?.length) throw problem;
    const errors = problem.errors.map((error) => ({ ...error, location: error.location.replace(/^\[0\]\.?/, "") }));
    showLines((await read(errors)).problems);
  }
}

form?.addEventListener("submit", (event) => {
  event.preventDefault();
  press(
    event.submitter,
    () => save(event.submitter),
    (problem) => showProblem(form, problem),
  );
});

const isChanged = () => area && area.value !== area.defaultValue;

area?.addEventListener("input", () => {
  byID("state").textContent = isChanged() ? "Not saved yet" : "";
});

addEventListener("beforeunload", (event) => {
  if (isChanged() && !isLeaving()) event.preventDefault();
});

byID("delete")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const { route, version, next } = event.target.dataset;
  press(
    event.submitter,
    async () => {
      await api(`DELETE ${route}`, undefined, { "If-Match": `"${version}"` });
      go(next);
    },
    (problem) => showProblem(event.target, problem),
  );
});

const tones = { passed: "good", failed: "bad" };

function showTrial({ ok, findings }) {
  const passed = findings.some(({ result }) => result === "passed");
  const [tone, title] = ok
    ? passed
      ? ["good", "The test passed"]
      : ["warn", "Nothing could be tried"]
    : ["bad", "The test failed"];
  const rows = findings.map(({ subject, result, detail }) =>
    element(
      "p",
      {},
      element("span", { class: `badge ${tones[result] ?? ""}` }, sentence(result.replace("_", " "))),
      ` ${sentence(subject)}: ${detail}`,
    ),
  );
  byID("trial").hidden = false;
  byID("trial").replaceChildren(element("div", { class: `notice ${tone}` }, element("strong", {}, title), rows));
  if (isChanged()) toast("The saved credential was tested, not your changes.");
}

byID("test")?.addEventListener("click", ({ currentTarget: button }) =>
  press(
    button,
    async () => showTrial(await api(`POST ${button.dataset.route}/test`)),
    (problem) => toast(sentence(problem.message)),
  ),
);
