// Shows a log of any length, by making elements only for the lines in sight.
import { element } from "./kit.js";

const lineHeight = 20;
const margin = 30;
/** Browsers limit an element's height. The download has every line. */
const mostLines = 500_000;
const longestLine = 5000;
const colourCodes = new RegExp(`${String.fromCharCode(27)}\\[[\\d;]*[A-Za-z]`, "g");

const tones = [
  [/^Error\b|errored after/, "bad"],
  [/^Warning\b/, "warn"],
  [/complete after|complete!/, "made"],
  [/: (Creating|Modifying|Destroying|Importing)\.\.\.|^Plan: /, "doing"],
  [/: (Still |Refresh|Read)/, "quiet"],
];

export class Log {
  lines = [];
  dropped = 0;
  /** The indexes of the lines that have the word, or null if none is sought. */
  matches = null;
  word = "";
  follows = true;

  constructor(box, search, count) {
    Object.assign(this, { box, count, sheet: box.appendChild(element("div")) });
    box.addEventListener("scroll", () => {
      this.follows = box.scrollTop + box.clientHeight >= box.scrollHeight - lineHeight;
      this.paintSoon();
    });
    search.addEventListener("input", () => {
      this.seek(search.value.toLowerCase());
      this.follows = !this.word;
      box.scrollTop = 0;
      this.paintSoon();
    });
  }

  seek(word) {
    Object.assign(this, { word, matches: word ? [] : null });
    this.match(0);
  }

  match(from) {
    for (let i = from; this.matches && i < this.lines.length; i++)
      if (this.lines[i].toLowerCase().includes(this.word)) this.matches.push(i);
  }

  add(text) {
    const from = this.lines.length;
    for (const line of text.replace(colourCodes, "").split("\n")) this.lines.push(line);
    this.match(from);
    if (this.lines.length > mostLines) {
      this.dropped += this.lines.splice(0, this.lines.length - mostLines * 0.9).length;
      this.seek(this.word);
    }
    this.paintSoon();
  }

  paintSoon() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.paint();
    });
  }

  paint() {
    const { box, sheet, matches, lines } = this;
    const total = (matches ?? lines).length;
    sheet.style.height = `${total * lineHeight + 8}px`;
    if (this.follows) box.scrollTop = box.scrollHeight;
    const first = Math.max(0, Math.floor(box.scrollTop / lineHeight) - margin);
    const end = Math.min(total, first + Math.ceil(box.clientHeight / lineHeight) + 2 * margin);
    sheet.style.paddingTop = `${first * lineHeight + 4}px`;
    const indexes = Array.from({ length: Math.max(0, end - first) }, (_, i) =>
      matches ? matches[first + i] : first + i,
    );
    // Lines that are there already stay, and so does a selection in them.
    const view = `${indexes} ${this.word} ${this.dropped}`;
    if (view !== this.view) sheet.replaceChildren(...indexes.map((index) => this.line(index)));
    this.view = view;
    const all = `${(lines.length + this.dropped).toLocaleString("en")} lines`;
    this.count.textContent = matches ? `${total.toLocaleString("en")} of ${all}` : all;
  }

  line(index) {
    const whole = this.lines[index];
    const text = whole.length > longestLine ? `${whole.slice(0, longestLine)}…` : whole;
    const at = this.word ? text.toLowerCase().indexOf(this.word) : -1;
    const end = at + this.word.length;
    const parts = at < 0 ? [text] : [text.slice(0, at), element("mark", {}, text.slice(at, end)), text.slice(end)];
    const tone = tones.find(([pattern]) => pattern.test(text))?.[1] ?? "";
    return element("div", { class: `line ${tone}`, "data-number": index + this.dropped + 1 }, parts);
  }
}
