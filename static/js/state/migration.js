// Brings what earlier releases stored up to the format of storage.js.
//
// Versions 1 and 2 had one history for all pictures: "history" is {format, steps, index}, beside "step/ID" and
// "source/ID". Version 2 only added fields. Version 3 knew a model only by its name, and a kept slot only by its id.

import { transact } from "./database.js";
import { withKeptFiles } from "./kept.js";
import { listedModel } from "./models.js";
import { newId } from "./prompt.js";
import { sourcesOf, withSources } from "./steps.js";
import { listPictures, loadPicture, rewritePicture, writePicture } from "./storage.js";

const HISTORY = "history";

/** Gives each source's steps a picture of their own, all in one transaction. The current step's is the latest. */
function divideHistory() {
  return transact("readwrite", async (store) => {
    const old = await store.get(HISTORY);
    if (![1, 2].includes(old?.format)) return;
    const keys = { step: (id) => `step/${id}`, source: (id) => `source/${id}` };
    const read = (kind, ids) => Promise.all(ids.map((id) => store.get(keys[kind](id))));
    const records = await read("step", old.steps);
    const sources = await read("source", [...new Set(records.flatMap(sourcesOf))]);
    const all = records.map((step) => withSources(step, (id) => sources.find((source) => source.id === id)));
    const now = Date.now();
    for (const source of new Set(all.map((step) => step.source))) {
      const steps = all.filter((step) => step.source === source);
      const shown = steps.findLast((step) => all.indexOf(step) <= old.index) ?? steps.at(-1);
      const used = now - Math.abs(all.indexOf(shown) - old.index);
      const history = { steps, index: steps.indexOf(shown) };
      await writePicture(store, { id: newId(), revision: newId(), used }, { history, edits: [] });
    }
    for (const key of [HISTORY, ...old.steps.map(keys.step), ...sources.map(({ id }) => keys.source(id))]) store.delete(key);
  });
}

/** Gives a picture's sources the id of their model, and its revision if they were read by the same weights. */
async function identify(id, model) {
  const saved = await loadPicture(id);
  const identified = (source) => ({
    ...source,
    modelId: model.id,
    revision: source.fingerprint === model.fingerprint ? model.revision : undefined,
  });
  const { steps, index } = saved.history;
  const sources = new Map(steps.flatMap(sourcesOf).map((source) => [source, source.model ? identified(source) : source]));
  const files = new Map();
  const upgraded = await Promise.all(steps.map((step) => withKeptFiles(withSources(step, (source) => sources.get(source)), files)));
  await rewritePicture(id, { ...saved, history: { steps: upgraded, index } }, saved);
}

/** It needs the list of models. A picture whose model is missing, or cannot answer now, waits for the next start. */
export async function migrate() {
  await divideHistory();
  for (const entry of await listPictures()) {
    const model = !entry.modelId && listedModel(entry);
    if (model) await identify(entry.id, model).catch(() => {});
  }
}
