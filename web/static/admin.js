// The forms about users. One with data-do="NAME" is sent by the action of that name, for the user in data-user.
import { api, clearProblems, Problem, showProblem, toast } from "./kit.js";

const userPath = (name) => `/users/${encodeURIComponent(name)}`;

function refusal(location, message) {
  return new Problem({ status: 422, detail: message, errors: [{ location, message }] });
}

/** Loads a page, by default this one, and says there what was done. */
function finish(message, path) {
  sessionStorage.setItem("cmpd-done", message);
  if (path) location.assign(path);
  else location.reload();
}

async function putPassword(user, fields) {
  const password = fields.get("password");
  if (password !== fields.get("again")) throw refusal("again", "This differs from the new password.");
  await api(`PUT ${userPath(user)}/password`, { password, old_password: fields.get("old_password") ?? undefined });
}

const actions = {
  async setOwnPassword(user, fields) {
    await putPassword(user, fields);
    // The change has ended this session too. Should signing in fail, the next page asks for the password.
    const body = new URLSearchParams({ name: user, password: fields.get("password") });
    await fetch("/sign-in", { method: "POST", body, redirect: "manual" }).catch(() => {});
    if (fields.has("old_password")) finish("Your password is changed");
    else location.assign("/");
  },

  async makeToken(user, fields, form) {
    const { token } = await api(`POST ${userPath(user)}/tokens`, Object.fromEntries(fields));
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

const done = sessionStorage.getItem("cmpd-done");
sessionStorage.removeItem("cmpd-done");
if (done) toast(done);
