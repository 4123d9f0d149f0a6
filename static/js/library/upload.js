// Adds the user's own photographs to the library, under the open concept.

import { toBase64 } from "../api/base64.js";
import { api } from "../api/client.js";
import { library, notify, report } from "../state/index.js";
import { causeOf } from "../ui/causes.js";
import { clearError } from "../ui/notices.js";
import { agreesToShare, libraryName } from "../ui/sharing.js";

let queue = Promise.resolve();

/** One file that cannot be used does not stop the others. */
async function upload(files, model, concept) {
  const label = library.label(concept);
  const failures = [];
  clearError();
  for (const [index, file] of files.entries()) {
    notify(`Reading “${file.name}”${files.length > 1 ? `, ${index + 1} of ${files.length}` : ""}…`);
    try {
      await api.keep(model.name, { image: await toBase64(file), selector: { concept } });
      if (library.model !== model) continue;
      await library.reload();
      library.filter({ colour: null, tagged: [], similarTo: null });
    } catch (error) {
      failures.push(`“${file.name}”: ${causeOf(error)}`);
    }
  }
  const added = files.length - failures.length;
  notify(added > 0 ? `Added ${added} photograph${added === 1 ? "" : "s"} to ${libraryName()}, under ${label}.` : "");
  if (failures.length > 0) report("Could not add to the library", new Error(failures.join(" ")));
}

export async function addToLibrary(files) {
  const { model, concept } = library;
  const seen = `see the ${library.label(concept).toLowerCase()} of ${files.length === 1 ? "this photograph" : "these photographs"}`;
  if (!(await agreesToShare("Add to the library for everyone?", seen, "Add"))) return;
  queue = queue.then(() => upload(files, model, concept));
}
