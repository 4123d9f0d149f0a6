// Prompts saved by name. Each is an exported picture that the server keeps.

import { api } from "../api/client.js";
import { askName, confirmed } from "./dialogs.js";
import { byId, element, iconButton, refill, thumbnail } from "./elements.js";
import { exported } from "./export.js";
import { attempt, notify } from "./notices.js";
import { stemOf } from "../state/steps.js";

export function mountSaved(session, open) {
  async function refresh() {
    const prompts = await api.prompts();
    refill(byId("saved"), prompts.map(itemOf));
    byId("no-saved").hidden = prompts.length > 0;
  }

  async function remove({ id, name }) {
    if (!(await confirmed("Delete this prompt?", `“${name}” will be gone for good.`, "Delete"))) return;
    await attempt("Could not delete the prompt", async () => {
      await api.deletePrompt(id);
      await refresh();
    });
  }

  function itemOf(prompt) {
    const { name, image, model } = prompt;
    const onclick = () => open(name, () => api.file(image), model);
    const picture = Object.assign(thumbnail(), { loading: "lazy", src: prompt.thumbnail });
    return element(
      "li",
      {},
      element("button", { type: "button", class: "saved", title: name, onclick }, picture, element("span", {}, name)),
      iconButton("bin", `Delete “${name}”`, { onclick: () => remove(prompt) }),
    );
  }

  byId("save").addEventListener("click", async () => {
    const step = await session.settled();
    const name = step && (await askName("Save this prompt", stemOf(step).slice(0, 60), "Save"));
    if (!name) return;
    await attempt("Could not save the prompt", async () => {
      const taken = (await api.prompts()).some((prompt) => prompt.name === name);
      if (taken && !(await confirmed("Replace the saved prompt?", `There is already a “${name}”.`, "Replace"))) return;
      await api.savePrompt(name, await exported(step));
      await refresh();
      notify(`Saved as “${name}”.`);
    });
  });
  attempt("Could not list the saved prompts", refresh);
}
