// The YAML editor of a page: its problems by line, and its buttons.
import { onSave } from "./definitions-store.js";
import { markLine } from "./editor.js";
import { byID, clearProblems, element, showProblem } from "./kit.js";
import { isLeaving, press } from "./page.js";

export const [form, area] = [byID("editor"), byID("yaml")];

export const isChanged = () => area && area.value !== area.defaultValue;

export function say(text) {
  byID("state").textContent = text;
}

export function showLines(problems) {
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

/** Runs work for a button of the editor, with what was said of the last try cleared. */
export function attempt(button, work) {
  const cleared = async () => {
    clearProblems(form);
    showLines([]);
    say("");
    await work();
  };
  press(button, cleared, (problem) => showProblem(form, problem));
}

/** Gives the buttons Save and Check their work. */
export function edit({ save, check }) {
  onSave(form, byID("save"), () => attempt(byID("save"), save));
  if (!byID("save")) return;
  byID("check").addEventListener("click", () => attempt(byID("check"), check));
  area.addEventListener("input", () => say(isChanged() ? "Not saved yet" : ""));
  addEventListener("beforeunload", (event) => isChanged() && !isLeaving() && event.preventDefault());
}
