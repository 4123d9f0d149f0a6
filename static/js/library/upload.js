// Adds the user's own photographs to the library, under the open concept.

import { api } from "../api/client.js";
import { causeOf, clearError, notify, report } from "../ui/notices.js";
import { toBase64 } from "../ui/images.js";

/** Returns `join(files)`. One file that cannot be used does not stop the others. */
export function mountJoining(shelf) {
  async function add(files, model, concept) {
    const [label, failures] = [shelf.label(concept), []];
    clearError();
    for (const [index, file] of files.entries()) {
      notify(`Reading “${file.name}”${files.length > 1 ? `, ${index + 1} of ${files.length}` : ""}…`);
      try {
        await api.keep(model, await toBase64(file), { concept });
        if (shelf.model === model) await shelf.refresh({ colour: null, similarTo: null });
      } catch (error) {
        failures.push(`“${file.name}”: ${causeOf(error)}`);
      }
    }
    const added = files.length - failures.length;
    notify(added > 0 ? `Added ${added} photograph${added === 1 ? "" : "s"} to your library, under ${label}.` : "");
    if (failures.length > 0) report("Could not add to the library", new Error(failures.join(" · ")));
  }

  let queue = Promise.resolve();
  return (files) => {
    const { model, concept } = shelf;
    queue = queue.then(() => add(files, model, concept));
  };
}
