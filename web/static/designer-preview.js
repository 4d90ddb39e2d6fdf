// The order form beside the editor of an item's fields.
import { definition } from "./designer.js";
import { api, byID, element, sentence } from "./kit.js";
import { drawFields } from "./variables.js";

const [account, state, into] = ["as-seen-account", "as-seen-state", "as-seen-fields"].map(byID);
const name = encodeURIComponent(definition.name);
let latest = 0;

function read(draft) {
  if (draft) return api(`POST //designer/items/${name}/form`, { ...draft, account: account.value });
  return api(`GET /catalog-items/${name}/form?account=${encodeURIComponent(account.value)}`);
}

/** Draws the required fields and then the others, as the order form does. */
function draw(schema) {
  const parts = [true, false].flatMap((isRequired) => {
    const members = Object.entries(schema.properties).filter(([key]) => schema.required.includes(key) === isRequired);
    if (!members.length) return [];
    const part = element("div");
    drawFields(part, { ...schema, properties: Object.fromEntries(members) });
    return [element("h3", { class: "part" }, isRequired ? "Required" : "Optional"), part];
  });
  const nothing = element("p", { class: "card-body muted" }, "The form asks for no variable.");
  into.replaceChildren(...(parts.length ? parts : [nothing]));
}

function offerAccounts(accounts = []) {
  if (account.options.length || accounts.length < 2) return;
  const options = accounts.map(({ name }) => element("option", { value: name }, `In the account ${name}`));
  account.append(element("option", { value: "" }, "Before an account is chosen"), ...options);
  account.hidden = false;
}

/**
 * Shows the form of a draft of the item's fields or, for null, of the stored item.
 * Unless a later call has overtaken it, it then calls done with the draft's Problem, if it has one.
 */
export async function showForm(draft, done) {
  const mine = ++latest;
  const schema = await read(draft).catch((problem) => problem);
  if (mine !== latest) return;
  const problem = schema instanceof Error ? schema : null;
  const hasErrors = problem?.errors?.length > 0;
  into.hidden = !!problem;
  state.hidden = !problem;
  if (problem)
    state.textContent = hasErrors ? "The form shows again once the errors are mended." : sentence(problem.message);
  else {
    draw(schema);
    offerAccounts(schema["x-accounts"]);
  }
  done(hasErrors ? problem : null);
}
