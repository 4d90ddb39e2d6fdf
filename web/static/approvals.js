// Approves several orders at once. Each is a request of its own, for the plan that the page shows.
import { api, byID, sentence } from "./kit.js";
import { go, isLeaving, press } from "./page.js";

const dialog = byID("several");
const boxes = [...document.querySelectorAll("[data-select]")];
const approved = [];

const lineOf = (box) => dialog.querySelector(`[data-order="${box.dataset.select}"]`);

function showSelection() {
  const count = boxes.filter((box) => box.checked).length;
  for (const box of boxes) lineOf(box).hidden = !box.checked;
  Object.assign(byID("select-all"), { checked: count === boxes.length, indeterminate: count % boxes.length > 0 });
  const orders = count === 1 ? "1 order" : `${count} orders`;
  Object.assign(byID("approve-selected"), {
    disabled: !count,
    textContent: `Approve ${count ? orders : "the selected"}`,
  });
  byID("several-title").textContent = `Approve ${orders}?`;
}

/** Says on the order's line how it went, and reports whether it is approved. */
async function approve(line, comment) {
  const { order, plan } = line.dataset;
  const say = (className, textContent) =>
    Object.assign(line.querySelector("[role=status]"), { className, textContent });
  try {
    await api(`POST /orders/${order}/approve`, { plan_id: plan, comment });
    approved.push(order);
    say("label", "Approved");
    return true;
  } catch (problem) {
    say("error", `Not approved. ${sentence(problem.errors?.[0]?.message ?? problem.message)}`);
    line.scrollIntoView({ block: "nearest" });
    return false;
  }
}

const showApproved = () => go(dialog.querySelector("form").dataset.then + approved.join(","));

async function approveSelected() {
  let all = true;
  for (const line of dialog.querySelectorAll("[data-order]:not([hidden])")) {
    // Closing the dialog stops the rest.
    if (!dialog.open) break;
    if (!approved.includes(line.dataset.order)) all = (await approve(line, byID("several-comment").value)) && all;
  }
  if (all || !dialog.open) showApproved();
  else dialog.querySelector("[data-close]").textContent = "Close";
}

if (dialog) {
  byID("select-all").addEventListener("change", (event) => {
    for (const box of boxes) box.checked = event.target.checked;
  });
  document.addEventListener("change", showSelection);
  // The browser ticks the boxes again on Back.
  addEventListener("pageshow", showSelection);
  dialog.addEventListener("submit", (event) => {
    event.preventDefault();
    press(event.submitter, approveSelected);
  });
  dialog.addEventListener("close", () => {
    if (approved.length && !isLeaving() && !dialog.querySelector("[aria-busy]")) showApproved();
  });
}
