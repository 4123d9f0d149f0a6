// Keeps work across a reload, and across a change of the model's weights.

import { api } from "../api/client.js";
import { current, filtered, pushed } from "./history.js";
import { can, modelNamed, models } from "./models.js";
import { notify } from "./notices.js";
import { session } from "./session.js";
import { loadHistory, saveHistory } from "./storage.js";

let lastSaved = null;
let savingFailed = false;

const hasSameWeights = ({ source }) => modelNamed(source.model)?.fingerprint === source.fingerprint;

/** Puts the saved work back. Returns false if there is none. */
export async function resume(defaultModel) {
  const saved = await loadHistory();
  if (!saved) return false;
  let history = filtered(saved, hasSameWeights);
  const { source, picture } = current(saved);
  const stale = !hasSameWeights({ source });
  if (stale) {
    // Old vectors would draw nonsense. The file, and the last result, are read again.
    const model = modelNamed(source.model);
    if (can(model, "download")) session.waitForPhotograph(model);
    for (const original of picture === source.picture ? [source.original] : [source.original, picture]) {
      history = pushed(history, await session.read((model ?? defaultModel).name, { ...source, original }));
    }
  }
  session.restore(history);
  if (stale) notify("The model has changed since your last visit, so your picture’s slots were read again.");
  return true;
}

/** Whether a model is known to have `changed`, or the server has a new one or other weights, and a reload would lose no work. */
export async function shouldReload(changed = false) {
  const now = await api.models().catch(() => models);
  const isServed = ({ name, fingerprint }) => now.some((model) => model.name === name && model.fingerprint === fingerprint);
  return !savingFailed && (changed || !models.every(isServed) || (now.length > models.length && !session.busy));
}

session.on("change", () => {
  if (!session.step || session.history === lastSaved) return;
  lastSaved = session.history;
  saveHistory(lastSaved).catch(() => {
    if (!savingFailed) notify("This browser will not store your work, so download it before you reload.");
    savingFailed = true;
  });
});
