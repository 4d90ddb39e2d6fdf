// What every page does, by attributes:
//   data-copy="TEXT"          copies the text
//   data-open="ID"            opens that dialog; data-close closes the one round it
//   data-api="METHOD /path"   on a form or a button: calls REST with data-body, and the form's fields laid over that.
//                             It then sends the event "answered", whose detail is the reply.
//   data-then="URL"           where to go afterwards, with {field} filled from the reply; left out, the page is loaded again
//   data-auto                 on a form: submits when a choice changes
import { api, copy, parse, sentence, showProblem, toast } from "./kit.js";

function fieldsOf(form) {
  const fields = {};
  for (const control of form.elements) {
    if (!control.name || control.disabled || (control.type === "radio" && !control.checked)) continue;
    if (control.type === "checkbox") fields[control.name] = control.checked;
    else if (control.value !== "") fields[control.name] = control.value;
  }
  return fields;
}

async function call(source, button) {
  if (button?.getAttribute("aria-busy") === "true") return;
  const isForm = source instanceof HTMLFormElement;
  const { api: route, body, then } = { ...source.dataset, ...button?.dataset };
  button?.setAttribute("aria-busy", "true");
  try {
    const fields = { ...parse(body ?? "{}"), ...(isForm ? fieldsOf(source) : {}) };
    const reply = await api(route, Object.keys(fields).length ? fields : undefined);
    source.dispatchEvent(new CustomEvent("answered", { bubbles: true, detail: reply }));
    if (then) location.assign(then.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(reply[name])));
    else location.reload();
  } catch (problem) {
    button?.removeAttribute("aria-busy");
    if (isForm) showProblem(source, problem);
    else toast([sentence(problem.message), ...(problem.errors ?? []).map((error) => error.message)].join("\n"));
  }
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = (root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "")) === "dark";
  root.dataset.theme = isDark ? "light" : "dark";
  // biome-ignore lint/suspicious/noDocumentCookie: cookieStore needs HTTPS
  document.cookie = `cmpd_theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
}

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.api || event.defaultPrevented) return;
  event.preventDefault();
  call(event.target, event.submitter);
});

document.addEventListener("change", (event) => {
  if (event.target.matches("form[data-auto] :is(select, [type=checkbox])")) event.target.form.requestSubmit();
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  const data = button?.dataset ?? {};
  if ("copy" in data) copy(data.copy);
  else if (data.open) document.getElementById(data.open).showModal();
  else if ("close" in data) button.closest("dialog").close();
  else if (data.api && button.type === "button") call(button, button);
  else if ("switchTheme" in data) switchTheme();
  else if ("menu" in data) button.ariaExpanded = String(button.ariaExpanded !== "true");
});

// A page that comes back from the browser's history must not still look busy.
addEventListener("pageshow", () => {
  for (const button of document.querySelectorAll("[aria-busy]")) button.removeAttribute("aria-busy");
});
