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

/** Reads the backend that init has recorded, if its file is chosen. The item says which workspace is meant. */
async function readBackend() {
  const file = byID("former_backend")?.files[0];
  if (!file) return undefined;
  const { backend } = await readText(file)
    .then(JSON.parse)
    .catch(() => ({}));
  if (!backend?.type) throw refusal("former_backend", "this names no backend: give .terraform/terraform.tfstate");
  return { type: backend.type, config: backend.config, workspace: byID("former_backend").dataset.workspace };
}

/** Gives the request with an import's own fields, if the form is for one. */
export async function withImport(request) {
  if (!byID("allow_changes")) return request;
  const own = { state: await readState(), former_backend: await readBackend() };
  return { ...request, ...own, allow_changes: byID("allow_changes").checked };
}

export function onImportChange(listener) {
  for (const id of ["state", "former_backend", "allow_changes"]) byID(id)?.addEventListener("change", listener);
}
