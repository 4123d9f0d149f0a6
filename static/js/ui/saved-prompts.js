// Prompts saved by name. Each is an exported picture that the server keeps.

import { api } from "../api/client.js";
import { attempt, elsewhere, keepTrying, listedModel, notify, refreshModels, session, stemOf } from "../state/index.js";
import { askName, confirmed } from "./dialogs.js";
import { button, iconButton, isReadOnly, lazyThumbnail, listItem, onClick, refill, setShown, span } from "./elements.js";
import { exported } from "./export.js";
import { whoCan } from "./sharing.js";

/** `open(name, read, model)` opens a picture. */
export function mountSavedPrompts(open) {
  let listed;

  async function refresh() {
    const prompts = await api.prompts();
    if (JSON.stringify(prompts) === listed) return;
    listed = JSON.stringify(prompts);
    refill("saved", prompts.map(itemOf));
    setShown("no-saved", prompts.length === 0);
  }

  function itemOf({ id, name, image, model, model_id: modelId, thumbnail }) {
    const onclick = async () => {
      await refreshModels().catch(() => {});
      open(name, () => api.file(image), listedModel({ modelId, model })?.name);
    };
    const remove = async () => {
      if (!(await confirmed("Delete this prompt?", `“${name}” will be gone for good.`, "Delete"))) return;
      attempt("Could not delete the prompt", () => api.deletePrompt(id).then(refresh));
    };
    return listItem(
      button({ class: "saved", title: name, onclick }, lazyThumbnail(thumbnail), span("truncated", name)),
      !isReadOnly && iconButton("bin", `Delete “${name}”`, { onclick: remove }),
    );
  }

  onClick("save", async () => {
    const step = await session.settled();
    const note = whoCan("see and download the whole picture, and delete it");
    const name = step && (await askName("Save this prompt", stemOf(step).slice(0, 60), "Save", null, note));
    if (!name) return;
    const { picture } = session;
    attempt("Could not save the prompt", async () => {
      const taken = (await api.prompts()).some((prompt) => prompt.name === name);
      if (taken && !(await confirmed("Replace the saved prompt?", `There is already a “${name}”.`, "Replace"))) return;
      await api.savePrompt({ name, image: await picture.withResult(exported) });
      await refresh();
      notify(`Saved as “${name}”.`);
    });
  });
  keepTrying("Could not list the saved prompts", refresh);
  // Whatever fails to arrive now is asked for at the next such event.
  elsewhere.on("server", () => refresh().catch(() => {}));
}
