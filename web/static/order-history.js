// What the order form keeps in its entry of the browser's history, for Back and for a reload.
// The history is written to disk, so it gets no secret.
import { parse } from "./kit.js";
import { isLink, same } from "./values.js";

/** Gives a draft without its secrets, and the names of those. */
function withoutSecrets(draft, variables) {
  const entries = Object.entries(draft.parameters);
  const secrets = entries
    .filter(([name, value]) => variables.get(name)?.isSecret && !isLink(value))
    .map(([name]) => name);
  const parameters = Object.fromEntries(entries.filter(([name]) => !secrets.includes(name)));
  return { draft: { ...draft, parameters }, secrets };
}

export class FormHistory {
  /** The draft with which the form was left, if this is a return to it. */
  draft;
  /** The names of the secrets that it had, and that have not been given again. */
  lostSecrets = [];
  /** The name, title and value of each variable of the stack, as the form last showed it. */
  seen = [];
  /** The order that the form has placed, with its draft, until the draft changes. */
  placed;

  constructor() {
    if (history.state?.form) Object.assign(this, parse(history.state.form));
  }

  /** Forgets all of it, and the order that the address names for the form to start from. */
  clear() {
    history.replaceState(null, "", location.pathname);
    Object.assign(this, { draft: undefined, lostSecrets: [], seen: [], placed: undefined });
  }

  /** Notes that the draft has become an order, which has that name in a sentence. */
  notePlaced(name, draft, variables) {
    this.placed = { name, draft: parse(JSON.stringify(withoutSecrets(draft, variables).draft)) };
    this.keep(draft, variables);
  }

  keep(whole, variables) {
    const { draft, secrets } = withoutSecrets(whole, variables);
    if (!same(draft, this.placed?.draft)) this.placed = undefined;
    this.lostSecrets = this.lostSecrets.filter((name) => !variables.get(name)?.isGiven);
    if (variables.isUpdate) this.seen = variables.all.map(({ name, title, initial }) => ({ name, title, initial }));
    const given = secrets.filter((name) => variables.get(name).isGiven);
    const kept = { draft, lostSecrets: [...this.lostSecrets, ...given], seen: this.seen, placed: this.placed };
    try {
      history.replaceState({ form: JSON.stringify(kept) }, "");
    } catch {
      // A browser limits how often and how much. The next change tries again.
    }
  }
}
