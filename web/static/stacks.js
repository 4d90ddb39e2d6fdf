// Places one order on each stack that is ticked in the list, a few at a time.
import { api, byID, element, sentence } from "./kit.js";

const atATime = 3;

/** The orders, by the attribute that the box of a stack has if it can take that order. */
const kinds = {
  drift: {
    title: "Check these stacks for drift?",
    purpose: "A check changes nothing in the cloud.",
    requests: async (stacks) => stacks.map(() => ({ operation: "CheckDrift" })),
    found: (order) => (order.drift?.length ? "drift was found" : "no drift"),
  },
  behind: {
    title: "Move these stacks to their item's version?",
    purpose: "Each is updated, with the values that it has. After a failure, no more are started.",
    changes: true,
    // Each item's version is read once, so that a push in the meantime does not split its stacks between two.
    async requests(stacks) {
      const versions = new Map();
      for (const item of new Set(stacks.map((stack) => stack.item)))
        versions.set(item, (await api(`GET /catalog-items/${encodeURIComponent(item)}/form`))["x-template-version"]);
      return stacks.map(({ item }) => ({ operation: "UpdateStack", template_version: versions.get(item) }));
    },
    found: ({ changes }) => (changes.length === 1 ? "1 resource change" : `${changes.length} resource changes`),
  },
};

const boxes = [...document.querySelectorAll("tbody [type=checkbox]")];
const dialog = byID("several");
const form = dialog.querySelector("form");
const [previewButton, startButton] = form.querySelectorAll("button[value]");
const ticked = (kind) => boxes.filter((box) => box.checked && kind in box.dataset);

/** What the dialog is open for. It is null once that is closed. */
let batch = null;

function showSelection() {
  for (const button of document.querySelectorAll("[data-several]"))
    button.disabled = !ticked(button.dataset.several).length;
  byID("select-all").checked = boxes.every((box) => box.checked);
}

function open(name) {
  const stacks = ticked(name).map((box) => ({ ...box.dataset, id: box.value, outcome: element("span", {}) }));
  batch = { kind: kinds[name], stacks, hasOrdered: false };
  byID("several-title").textContent = batch.kind.title;
  byID("several-purpose").textContent = batch.kind.purpose;
  byID("several-stacks").replaceChildren(
    ...stacks.map(({ name, outcome }) => element("li", {}, element("strong", {}, name), " ", outcome)),
  );
  previewButton.hidden = !batch.kind.changes;
  previewButton.disabled = startButton.disabled = false;
  dialog.showModal();
}

/** Places one order and waits for it. It reports whether that went well. */
async function place(stack, request, kind) {
  let order;
  const say = (text) => {
    const link = order && element("a", { href: `/orders/${order.number}`, target: "_blank" }, `Order ${order.number}`);
    stack.outcome.replaceChildren(...(link ? [link, ": "] : []), text);
  };
  try {
    order = await api(`POST /stacks/${stack.id}/orders`, request);
    while (["queued", "running"].includes(order.status)) {
      say(order.waiting ?? "in progress");
      order = await api(`GET /orders/${order.id}?wait=30s`);
    }
  } catch (problem) {
    const cause = [sentence(problem.message), ...problem.errors.map((error) => error.message)].join(" ");
    say(order ? `it goes on, but can't be followed. ${cause}` : cause);
    return false;
  }
  const detail = order.status === "succeeded" ? kind.found(order) : order.error.split("\n")[0];
  say([order.status.replace("_", " "), detail].filter(Boolean).join(", "));
  return ["succeeded", "awaiting_approval"].includes(order.status);
}

async function run(current, common) {
  const { kind, stacks } = current;
  for (const { outcome } of stacks) outcome.textContent = "Not started";
  const requests = await kind.requests(stacks);
  let next = 0;
  let hasFailed = false;
  const takeTurns = async () => {
    while (next < stacks.length && batch === current && !hasFailed) {
      const i = next++;
      const isWell = await place(stacks[i], { ...requests[i], ...common }, kind);
      hasFailed ||= !isWell && kind.changes && !common.preview;
    }
  };
  await Promise.all(Array.from({ length: atATime }, takeTurns));
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const [current, preview] = [batch, event.submitter === previewButton];
  previewButton.disabled = startButton.disabled = true;
  current.hasOrdered ||= !preview;
  await run(current, { preview, comment: form.elements.comment.value }).catch((problem) => {
    for (const { outcome } of current.stacks) outcome.textContent = `Not started. ${sentence(problem.message)}`;
  });
  if (batch === current) previewButton.disabled = startButton.disabled = current.hasOrdered;
});

dialog.addEventListener("close", () => {
  if (batch.hasOrdered) location.reload();
  batch = null;
});

for (const button of document.querySelectorAll("[data-several]"))
  button.addEventListener("click", () => open(button.dataset.several));

byID("select-all").addEventListener("change", ({ target }) => {
  for (const box of boxes) box.checked = target.checked;
});
document.addEventListener("change", showSelection);
// The browser may bring ticks back, and does so after this script has run.
addEventListener("pageshow", showSelection);
