// Carries work across a reload, and across a change of the model's weights.

import { api } from "../api/client.js";
import { current, filtered, pushed } from "./history.js";
import { notify } from "../ui/notices.js";
import { loadHistory, saveHistory } from "./storage.js";

const knows = (models, { model, fingerprint }) =>
  models.some((known) => known.name === model && known.fingerprint === fingerprint);

/** Puts the saved work back. Returns false if there is none. */
export async function resume(session, models, fallback) {
  const saved = await loadHistory();
  if (!saved) return false;
  let history = filtered(saved, (step) => knows(models, step.source));
  const { source, picture } = current(saved);
  const stale = !knows(models, source);
  if (stale) {
    // Old vectors would draw nonsense. The file, and what had been made of it, are read again.
    const model = models.find(({ name }) => name === source.model);
    if (model?.keeps_pixels) session.invite(model);
    for (const original of picture === source.picture ? [source.original] : [source.original, picture]) {
      history = pushed(history, await session.read(model?.name ?? fallback, { name: source.name, original, at: source.at }));
    }
  }
  session.restore(history);
  if (stale) notify("The model has changed since your last visit, so your picture’s slots were read again.");
  return true;
}

export function keepSaving(session, models) {
  let saved = null;
  let warned = false;
  session.addEventListener("change", () => {
    if (!session.step || session.history === saved) return;
    saved = session.history;
    saveHistory(saved).catch(() => {
      if (!warned) notify("This browser will not store your work, so download it before you reload.");
      warned = true;
    });
  });

  // While the user was in a terminal, a model may have been trained, or the server restarted with other weights.
  window.addEventListener("focus", async () => {
    const now = await api.models().catch(() => models);
    const gone = models.some(({ name, fingerprint }) => !knows(now, { model: name, fingerprint }));
    const changed = gone || (now.length > models.length && !session.busy);
    if (changed && !warned) location.reload();
  });
}
