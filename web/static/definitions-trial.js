// Testing a credential, an account or a notifier, on its page.
import { isChanged } from "./definitions-yaml.js";
import { api, byID, element, sentence, showProblem, toast } from "./kit.js";
import { press } from "./page.js";

const tones = { passed: "good", failed: "bad" };

function showTrial({ ok, findings }) {
  const passed = findings.some(({ result }) => result === "passed");
  const [tone, title] = ok
    ? passed
      ? ["good", "The test passed"]
      : ["warn", "Nothing could be tried"]
    : ["bad", "The test failed"];
  // A credential with no field in a secret store has had nothing left out.
  const told = findings.filter(({ subject, result }) => subject !== "fields" || result !== "not_tried");
  const rows = told.map(({ subject, result, detail }) =>
    element(
      "p",
      {},
      element("span", { class: `badge ${tones[result] ?? ""}` }, sentence(result.replace("_", " "))),
      ` ${sentence(subject)}: ${detail}`,
    ),
  );
  byID("trial").hidden = false;
  byID("trial").replaceChildren(element("div", { class: `notice ${tone}` }, element("strong", {}, title), rows));
  if (isChanged()) toast("What is saved was tested, not your changes.");
}

/** Gives the deliveries of a notifier's test in the shape of a credential's trial. */
function asTrial(deliveries) {
  const findings = deliveries.map(({ recipient, notifier, status, last_error }) => ({
    subject: `to ${recipient || notifier}`,
    ...(status === "sent" ? { result: "passed", detail: "sent" } : { result: "failed", detail: last_error }),
  }));
  return { ok: findings.every(({ result }) => result === "passed"), findings };
}

const button = byID("test");

async function test(query = "") {
  byID("trial").hidden = true;
  const reply = await api(`POST ${button.dataset.route}${query}`);
  showTrial(reply.findings ? reply : asTrial(reply.items ?? []));
}

button?.addEventListener("click", () => press(button, test, (problem) => toast(sentence(problem.message))));

byID("test-in")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const work = async () => {
    await test(`?account=${encodeURIComponent(form.elements.account.value)}`);
    form.closest("dialog").close();
  };
  press(event.submitter, work, (problem) => showProblem(form, problem));
});
