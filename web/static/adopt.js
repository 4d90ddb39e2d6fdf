// The form that adopts unowned CIs.
import { api, byID, element, showProblem } from "./kit.js";
import { go, press } from "./page.js";

const form = byID("adopt");
const ticked = () => [...form.querySelectorAll("[name=ci]:checked")];

// A filter loads the page again, which keeps the CIs that its address names.
byID("find").addEventListener("submit", ({ target }) => {
  for (const old of target.querySelectorAll("[name=ci]")) old.remove();
  target.append(...ticked().map(({ value }) => element("input", { type: "hidden", name: "ci", value })));
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const boxes = ticked();
  const { ci: _, allow_changes, ...fields } = Object.fromEntries(new FormData(form));
  const request = {
    ...fields,
    cis: boxes.map((box) => box.value),
    allow_changes: Boolean(allow_changes),
    preview: event.submitter.value === "preview",
  };
  const find = (location = "") => boxes[/^cis\[(\d+)\]$/.exec(location)?.[1]] ?? form.elements[location];
  press(
    event.submitter,
    async () => go(`/orders/${(await api("POST /adoptions", request)).number}`),
    (problem) => showProblem(form, problem, find),
  );
});
