// Brings what earlier releases stored up to the format of storage.js.
//
// Versions 1 and 2 had one history for all pictures: "history" is {format, steps, index}, beside "step/ID" and
// "source/ID". Version 2 only added fields.

import { result, transact } from "./database.js";
import { newId } from "./prompt.js";
import { sourcesOf, withSources } from "./steps.js";
import { writePicture } from "./storage.js";

const HISTORY = "history";

/** Gives each source's steps a picture of their own, all in one transaction. The current step's is the latest. */
export function migrate() {
  return transact("readwrite", async (store) => {
    const old = await result(store.get(HISTORY));
    if (![1, 2].includes(old?.format)) return;
    const keys = { step: (id) => `step/${id}`, source: (id) => `source/${id}` };
    const read = (kind, ids) => Promise.all(ids.map((id) => result(store.get(keys[kind](id)))));
    const records = await read("step", old.steps);
    const sources = await read("source", [...new Set(records.flatMap(sourcesOf))]);
    const all = records.map((step) => withSources(step, (id) => sources.find((source) => source.id === id)));
    const now = Date.now();
    for (const source of new Set(all.map((step) => step.source))) {
      const steps = all.filter((step) => step.source === source);
      const shown = steps.findLast((step) => all.indexOf(step) <= old.index) ?? steps.at(-1);
      const used = now - Math.abs(all.indexOf(shown) - old.index);
      await writePicture(store, { id: newId(), revision: newId(), used }, { steps, index: steps.indexOf(shown) });
    }
    for (const key of [HISTORY, ...old.steps.map(keys.step), ...sources.map(({ id }) => keys.source(id))]) store.delete(key);
  });
}
