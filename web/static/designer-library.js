// What a step can call. It is read again when the user comes back to the page or to a choice, since they may have
// written a script in another tab meanwhile.
import { form } from "./designer.js";
import { refillChoices } from "./designer-controls.js";
import { fetchPage, pageData, parse } from "./kit.js";

export const library = pageData("library");

async function refresh() {
  // The choices stay as they are while the server can't be asked. Saving will say why.
  const part = await fetchPage("/designer/library").catch(() => null);
  if (!part) return;
  Object.assign(library, parse(part.getElementById("library").textContent));
  refillChoices();
}

addEventListener("focus", refresh);
form.addEventListener("focusin", ({ target }) => "live" in target.dataset && refresh());
// The block's own steps and operations are among the choices, by their names.
form.addEventListener(
  "input",
  ({ target }) => target.matches('#name, [data-at$=".name"]') && setTimeout(refillChoices),
);
