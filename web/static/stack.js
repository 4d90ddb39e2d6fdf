// What a stack's page does besides its plain dialogs.
import { written } from "./controls.js";
import { api, byID, clearProblems, copy, pageData, parse, sentence, showProblem, toast } from "./kit.js";
import { press, reload } from "./page.js";

// Reveals or copies a sensitive output. Its value is not in the page until then.
for (const button of document.querySelectorAll("[data-secret]")) {
  const cell = button.closest("tr").querySelector(".value");
  const masked = cell.textContent;
  const read = async () => written((await api(`GET ${button.dataset.route}`)).value);
  button.addEventListener("click", async () => {
    try {
      if (button.dataset.secret === "copy") return await copy(await read());
      const shows = button.ariaPressed !== "true";
      cell.textContent = shows ? await read() : masked;
      button.ariaPressed = String(shows);
    } catch (problem) {
      toast(sentence(problem.message));
    }
  });
}

// Puts the addresses that are chosen into the request, just before base.js sends it.
for (const choice of document.querySelectorAll("[data-list]")) {
  const { form } = choice;
  const boxes = [...choice.querySelectorAll("[type=checkbox]")];
  const search = choice.querySelector("[type=search]");
  search?.addEventListener("input", () => {
    // One that is ticked stays in sight, since it is sent.
    for (const box of boxes)
      box.parentNode.hidden = !box.checked && !box.value.toLowerCase().includes(search.value.trim().toLowerCase());
  });
  search?.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  choice.addEventListener("input", () => clearProblems(form));
  form.addEventListener("submit", (event) => {
    const typed = choice.querySelector("[data-other]")?.value.trim();
    const chosen = [...boxes.filter((box) => box.checked).map((box) => box.value), ...(typed ? [typed] : [])];
    form.dataset.body = JSON.stringify({ ...parse(form.dataset.body), [choice.dataset.list]: chosen });
    if (chosen.length) return;
    // With an empty list, the order would update the whole stack.
    event.preventDefault();
    showProblem(form, { message: "Choose at least one resource." });
  });
}

// Settles as absent each unsettled resource that the stack had when the page was made.
byID("all-absent")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const settle = async () => {
    for (const address of pageData("unsettled-addresses")) await api(form.dataset.api, { address, absent: true });
    reload();
  };
  press(event.submitter, settle, (problem) => showProblem(form, problem));
});

// Puts the groups that are typed into the request, as a list.
const sharing = byID("share-groups");
sharing?.form.addEventListener("submit", () => {
  sharing.form.dataset.body = JSON.stringify({ share_outputs_with: sharing.value.split(/[\s,]+/).filter(Boolean) });
});

/** Reads lines of KEY=VALUE, where the value may be in quotes. A dot in a key leads into an object. */
function readSettings(text) {
  const config = {};
  for (const [, outer, inner, value] of text.matchAll(/^ *(\w+)(?:\.(\w+))? *= *"?(.*?)"? *$/gm)) {
    config[outer] = inner ? { ...config[outer], [inner]: value } : value;
  }
  return config;
}

// Puts the former backend that is typed into the request.
byID("former-type")?.form.addEventListener("submit", ({ target }) => {
  const type = byID("former-type").value.trim();
  const config = readSettings(byID("former-settings").value);
  const backend = type === "none" ? {} : { type, config, workspace: byID("former-workspace").value.trim() };
  target.dataset.body = JSON.stringify({ former_backend: backend });
});
