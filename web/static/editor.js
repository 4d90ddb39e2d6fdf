// An editor for each textarea[data-language=javascript|yaml], with line numbers and colours. Its page needs editor.css.
// The textarea stays the control, with its label, its undo and its place in a form: the colours are a copy that lies under it.
//   setText(area, text)         replaces the text, in a way that can be undone
//   markLine(area, line, text)  marks a line, from 1, and shows it; 0 clears the mark, and so does typing
import { highlight } from "./highlight.js";
import { element } from "./kit.js";

const indentation = "  ";
const copies = new WeakMap();

/** Paints only the lines that have changed, so that typing in a long text stays quick. */
function paint(area) {
  const copy = copies.get(area);
  const lines = highlight(area.dataset.language, area.value);
  const keys = lines.map((tokens) => JSON.stringify(tokens));
  const { keys: old, code } = copy;
  const shared = Math.min(old.length, keys.length);
  let head = 0;
  let tail = 0;
  while (head < shared && old[head] === keys[head]) head++;
  while (tail < shared - head && old.at(-1 - tail) === keys.at(-1 - tail)) tail++;
  const rows = [...code.children];
  for (const row of rows.slice(head, rows.length - tail)) row.remove();
  const fresh = document.createDocumentFragment();
  for (const tokens of lines.slice(head, lines.length - tail)) {
    const parts = tokens.map(([kind, text]) => (kind ? element("span", { class: `token-${kind}` }, text) : text));
    fresh.append(element("div", {}, parts));
  }
  code.insertBefore(fresh, rows[rows.length - tail] ?? null);
  copy.keys = keys;
}

function insert(area, text) {
  // Only execCommand keeps the browser's own undo.
  if (document.activeElement === area && document.execCommand(text ? "insertText" : "delete", false, text)) return;
  area.setRangeText(text, area.selectionStart, area.selectionEnd, "end");
  area.dispatchEvent(new Event("input", { bubbles: true }));
}

const lineStart = (area) => area.value.slice(0, area.selectionStart).lastIndexOf("\n") + 1;

function shiftLines(area, outward) {
  const { value, selectionStart: from, selectionEnd: to } = area;
  if (from === to && !outward) return insert(area, indentation);
  const start = lineStart(area);
  const end = `${value}\n`.indexOf("\n", Math.max(from, to - 1));
  const before = value.slice(start, end);
  const after = outward ? before.replace(/^( {1,2}|\t)/gm, "") : before.replace(/^(?=.)/gm, indentation);
  if (after === before) return;
  area.setSelectionRange(start, end);
  insert(area, after);
  const caret = Math.max(start, from + after.length - before.length);
  area.setSelectionRange(from === to ? caret : start, from === to ? caret : start + after.length);
}

function breakLine(area) {
  const line = area.value.slice(lineStart(area), area.selectionStart);
  const opens = area.dataset.language === "yaml" ? /(:|: [|>][+-]?)\s*$/ : /[{[(]\s*$/;
  insert(area, `\n${line.match(/^[ \t]*/)[0]}${opens.test(line) ? indentation : ""}`);
}

function upgrade(area) {
  const code = element("div", { class: "editor-code", "aria-hidden": "true" });
  const sheet = element("div", { class: "editor-sheet" }, code);
  const status = element("p", { class: "editor-status", role: "status" });
  const help = element("p", { class: "editor-help hint" }, "Tab indents. Esc, then Tab, leaves the editor.");
  const box = element("div", { class: "editor" }, element("div", { class: "editor-window" }, sheet), status, help);
  box.style.setProperty("--rows", area.rows);
  area.replaceWith(box);
  sheet.append(area);
  Object.assign(area, { spellcheck: false, autocapitalize: "off", autocomplete: "off", wrap: "soft" });
  copies.set(area, { code, status, keys: [] });

  // Tab indents only once the user works in the text, so that it passes straight through on its way down a page.
  const holdTab = (holds) => box.classList.toggle("holds-tab", holds && !area.readOnly);
  area.addEventListener("pointerdown", () => holdTab(true));
  area.addEventListener("blur", () => holdTab(false));
  area.addEventListener("keydown", (event) => {
    if (area.readOnly || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    const holds = box.classList.contains("holds-tab");
    if (event.key === "Escape" && holds) holdTab(false);
    else if (event.key === "Tab" && holds) shiftLines(area, event.shiftKey);
    else if (event.key === "Enter") breakLine(area);
    else return holdTab(holds || !["Tab", "Shift", "Escape"].includes(event.key));
    event.preventDefault();
  });
  area.addEventListener("input", () => {
    markLine(area, 0);
    paint(area);
  });
  area.form?.addEventListener("reset", () => setTimeout(() => paint(area)));
  paint(area);
}

export function setText(area, text) {
  if (area.value === text) return;
  const focused = document.activeElement;
  area.focus({ preventScroll: true });
  area.select();
  insert(area, text);
  area.setSelectionRange(0, 0);
  area.closest(".editor-window").scrollTop = 0;
  focused?.focus({ preventScroll: true });
}

/** With stay, the caret and the view are left where they are, for a mark that comes while the user types. */
export function markLine(area, line, text = "", { stay = false } = {}) {
  const { code, status } = copies.get(area);
  code.querySelector(".marked")?.classList.remove("marked");
  status.textContent = text && line ? `Line ${line}: ${text}` : text;
  if (!line) return;
  paint(area);
  const row = code.children[Math.min(line, code.children.length) - 1];
  row.classList.add("marked");
  if (stay) return;
  const start = area.value.split("\n", line - 1).reduce((sum, before) => sum + before.length + 1, 0);
  area.focus({ preventScroll: true });
  area.setSelectionRange(start, start);
  row.scrollIntoView({ block: "center" });
}

for (const area of document.querySelectorAll("textarea[data-language]")) upgrade(area);
