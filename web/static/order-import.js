// What an import sends besides the order form's draft. The draft is kept in the browser's history, and a state is full
// of secrets, so that is read from its file for each request.
import { byID, refusal } from "./kit.js";
import { readText } from "./text-file.js";

/** Reads the chosen state file, if there is one. */
async function readState() {
  const file = byID("state")?.files[0];
  if (!file) return undefined;
  return readText(file).catch(({ message }) => {
    throw refusal("state", message);
  });
}

/** Gives the request with an import's own fields, if the form is for one. */
export async function withImport(request) {
  if (!byID("allow_changes")) return request;
  return { ...request, state: await readState(), allow_changes: byID("allow_changes").checked };
}

export function onImportChange(listener) {
  for (const id of ["state", "allow_changes"]) byID(id)?.addEventListener("change", listener);
}
