// What the pages' scripts share. Users' text only ever becomes text nodes.

/** Makes an element. An attribute named on… is a listener, and one that is false or null is left out. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter((child) => child !== false && child != null));
  return node;
}

export const option = (value, text = value) => element("option", { value }, text);

export const byID = (id) => document.getElementById(id);

/** Opens every fold round a node. */
export function unfold(node) {
  for (let fold = node.closest("details"); fold; fold = fold.parentNode.closest("details")) fold.open = true;
}

/** Makes one of the icons in icons.svg. */
export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  use.setAttribute("href", new URL(`icons.svg#${name}`, import.meta.url));
  svg.append(use);
  return svg;
}

/** Parses JSON. A number that JavaScript would round or respell keeps its digits, also when it is written again. */
export function parse(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && context && String(value) !== context.source ? JSON.rawJSON(context.source) : value,
  );
}

/** Reads what templ.JSONScript put into the page. */
export const pageData = (id) => parse(byID(id).textContent);

/** A refusal: status, detail, and errors with a location and a message each. */
export class Problem extends Error {
  constructor({ status, detail, errors }) {
    super(detail);
    Object.assign(this, { status, errors: errors ?? [] });
  }
}

const noAnswer = () =>
  new Problem({ status: 0, detail: "The server did not answer. Nothing that you typed is lost: try again." });

const signedOut = () =>
  new Problem({ status: 401, detail: "You are signed out. Sign in again in another tab, then try again." });

/** A refusal of one field, made in the page. */
export const refusal = (location, message) => new Problem({ detail: message, errors: [{ location, message }] });

/**
 * Calls REST, as in api("POST /orders", body). It gives the reply's JSON, or throws a Problem.
 * A path that starts with // is one of the portal's own.
 */
export const api = async (route, body, headers) => (await exchange(route, body, headers)).value;

/** Like api, but it gives the reply's headers beside its value. */
export async function exchange(route, body, headers = {}) {
  const [method, path] = route.split(/ (.*)/);
  const raw = body === undefined || body instanceof Blob;
  const reply = await fetch(path.startsWith("//") ? path.slice(1) : `/api/v1${path}`, {
    method,
    headers: { "Content-Type": "application/json", ...headers },
    body: raw ? body : JSON.stringify(body),
  }).catch(() => {
    throw noAnswer();
  });
  const text = await reply.text();
  const value = /json/.test(reply.headers.get("Content-Type")) && text ? parse(text) : text;
  if (reply.status === 401) throw signedOut();
  if (reply.ok) return { value, headers: reply.headers };
  // A proxy's refusal has no detail, and under HTTP/2 no status text either.
  const detail = value.detail ?? `The server answered ${reply.status}. Try again.`;
  throw new Problem({ status: reply.status, detail, errors: value.errors });
}

/** Reads one of this server's pages, or a part of one. */
export async function fetchPage(path) {
  // A connection that is lost without a word would otherwise be waited on for many minutes.
  const reply = await fetch(path, { redirect: "manual", signal: AbortSignal.timeout(30_000) }).catch(() => {
    throw noAnswer();
  });
  if (reply.type === "opaqueredirect") throw signedOut();
  if (!reply.ok) throw new Problem({ status: reply.status, detail: "The page could not be read. Load it again." });
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

let toastTimer;

/** Says something for a few seconds, to screen readers too. */
export function toast(text) {
  const box = byID("toast");
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), 2000 + 60 * text.length);
}

export async function copy(text) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Plain HTTP has no clipboard API.
    const area = element("textarea", { class: "unseen" }, text);
    (document.querySelector("dialog[open]") ?? document.body).append(area);
    area.select();
    document.execCommand("copy");
    area.remove();
  }
  toast("Copied");
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function clearProblems(form) {
  for (const old of form.querySelectorAll("[data-problem]")) old.remove();
  for (const control of form.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
}

let problems = 0;

/**
 * Shows each error at the control that find gives for its location, and the rest at the top of the form.
 * With stay, the focus is left where it is, for errors that come while the user types.
 */
export function showProblem(form, problem, find = (location) => form.elements[location], { stay = false } = {}) {
  clearProblems(form);
  const loose = [];
  let first;
  for (const { location, message } of problem.errors ?? []) {
    const control = find(location);
    if (!(control instanceof Element) || control.type === "hidden") {
      if (message !== problem.message)
        loose.push(location && location !== "body" ? `${location}: ${message}` : message);
      continue;
    }
    const id = `problem-${++problems}`;
    (control.closest(".field") ?? control.parentNode).append(
      element("p", { id, class: "error", "data-problem": true }, sentence(message)),
    );
    control.setAttribute("aria-invalid", "true");
    control.setAttribute(
      "aria-describedby",
      `${id} ${(control.getAttribute("aria-describedby") ?? "").replace(/problem-\d+ ?/g, "")}`.trim(),
    );
    unfold(control);
    first ??= control;
  }
  if (!first || loose.length) {
    const text = [sentence(problem.message), ...loose].join("\n");
    const notice = element(
      "div",
      { class: "notice bad error", role: "alert", tabindex: -1, "data-problem": true },
      text,
    );
    (form.querySelector("[data-problems]") ?? form).prepend(notice);
    first ??= notice;
  }
  if (!stay) first.focus();
}
