// The forms about users and agents. One with data-do="NAME" is sent by the action of that name, for the user in data-user.
import { api, clearProblems, Problem, parse, refusal, showProblem } from "./kit.js";
import { go, reload } from "./page.js";

const userPath = (name) => `/users/${encodeURIComponent(name)}`;

async function putPassword(user, fields) {
  const password = fields.get("password");
  if (password !== fields.get("again")) throw refusal("again", "This differs from the new password.");
  await api(`PUT ${userPath(user)}/password`, { password, old_password: fields.get("old_password") ?? undefined });
}

const profileOf = (fields) => ({
  email: fields.get("email").trim(),
  description: fields.get("description").trim(),
  roles: fields.getAll("roles"),
  groups: fields.getAll("groups"),
});

/** Stores a change to the user as the page shows them, unless they have changed since. */
function amend(user, change) {
  const { stored, version } = document.getElementById("profile").dataset;
  return api(`PUT ${userPath(user)}`, { ...parse(stored), ...change }, { "If-Match": `"${version}"` });
}

/** Fills the form with the user as they are now, and lays over that what was changed in it. */
async function catchUp(form) {
  const page = new DOMParser().parseFromString(await api(`GET /${location.pathname}`), "text/html");
  const fresh = page.getElementById("profile");
  if (!fresh) throw new Problem({ status: 401, detail: "You are signed out. Sign in again in another tab." });
  for (const mine of form.querySelectorAll("input, textarea")) {
    const theirs = fresh.querySelector(`#${CSS.escape(mine.id)}`);
    if (theirs && mine.checked !== mine.defaultChecked) theirs.checked = mine.checked;
    if (theirs && mine.value !== mine.defaultValue) theirs.value = mine.value;
  }
  form.replaceChildren(...fresh.children);
  Object.assign(form.dataset, fresh.dataset);
  for (const id of ["page-head", "access"]) document.getElementById(id).replaceWith(page.getElementById(id));
}

async function setDisabled(user, disabled) {
  await amend(user, { disabled }).catch((problem) => {
    if (problem.status === 412) problem.message = `Somebody has changed ${user} meanwhile. Reload the page first.`;
    throw problem;
  });
  reload(`${user} is ${disabled ? "disabled" : "enabled"}`);
}

function showToken(token, form) {
  const dialog = document.getElementById("made-token");
  const secret = document.getElementById("secret");
  const show = (text) => {
    secret.textContent = text;
    secret.nextElementSibling.dataset.copy = text;
  };
  show(token);
  form.closest("dialog").close();
  dialog.showModal();
  dialog.addEventListener("close", () => location.reload());
  // The browser's history must not bring it back.
  addEventListener("pagehide", () => show(""));
}

const actions = {
  async addUser(_, fields) {
    const name = fields.get("name").trim();
    if (/^\.*$/.test(name)) throw refusal("name", "A name needs more than spaces and dots.");
    const user = { ...profileOf(fields), password: fields.get("password") || undefined };
    await api(`PUT ${userPath(name)}`, user, { "If-None-Match": "*" });
    go(userPath(name), `${name} is added`);
  },

  async saveUser(user, fields, form) {
    await amend(user, profileOf(fields)).catch(async (problem) => {
      if (problem.status !== 412) throw problem;
      await catchUp(form);
      problem.message = `Somebody has changed ${user} meanwhile, so nothing was saved. The form now has their changes with yours on top: check it, and save again.`;
      throw problem;
    });
    reload("Saved");
  },

  disable: (user) => setDisabled(user, true),
  enable: (user) => setDisabled(user, false),

  async handOver(user, fields) {
    const to = fields.get("to").trim();
    const { items } = await api(`POST ${userPath(user)}/hand-over`, { to });
    reload(`${to} now owns ${items.length === 1 ? items[0] : `${items.length} more stacks`}`);
  },

  async setPassword(user, fields) {
    await putPassword(user, fields);
    reload("The password is set");
  },

  async setOwnPassword(user, fields) {
    await putPassword(user, fields);
    // The change has ended this session too. Should signing in fail, the next page asks for the password.
    const body = new URLSearchParams({ name: user, password: fields.get("password") });
    await fetch("/sign-in", { method: "POST", body, redirect: "manual" }).catch(() => {});
    if (fields.has("old_password")) reload("Your password is changed");
    else location.assign("/");
  },

  async makeToken(user, fields, form) {
    const { token } = await api(`POST ${userPath(user)}/tokens`, Object.fromEntries(fields));
    showToken(token, form);
  },

  async makePoolToken(_, fields, form) {
    const path = `/agent-pools/${encodeURIComponent(fields.get("pool"))}/tokens`;
    showToken((await api(`POST ${path}`, { name: fields.get("name") })).token, form);
  },
};

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.do) return;
  event.preventDefault();
  const button = form.querySelector("button:not([type=button])");
  if (button.ariaBusy === "true") return;
  button.ariaBusy = "true";
  clearProblems(form);
  try {
    await actions[form.dataset.do](form.dataset.user, new FormData(form), form);
  } catch (problem) {
    button.ariaBusy = null;
    showProblem(form, problem);
  }
});
