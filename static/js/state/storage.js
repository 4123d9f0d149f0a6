// Keeps the history and the donor in IndexedDB. Steps and sources are records of their own, so that an
// edit writes one new picture and not the whole history. A donor whose pixels a step uses is one of those sources.

import { current } from "./history.js";
import { donorsOf } from "./steps.js";

const FORMAT = 2;
// Version 2 only adds fields, for photographs, cut-outs and adjustments, so a record of version 1 is read as it stands.
const READABLE = [1, FORMAT];
const STORE = "work";
const HISTORY = "history";
const DONOR = "donor";

/** The promise of an IndexedDB request's result. */
const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

let databaseName = "slotpaint";
let database = null;

/** Keeps this page's work apart from that of the origin's other pages. Call it before anything is loaded or saved. */
export function useDatabase(name) {
  databaseName = `slotpaint ${name}`;
}

async function transact(mode, work) {
  if (!database) {
    const request = indexedDB.open(databaseName, 1);
    request.onupgradeneeded = () => request.result.createObjectStore(STORE);
    database = result(request);
  }
  const transaction = (await database).transaction(STORE, mode);
  const committed = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  const [value] = await Promise.all([work(transaction.objectStore(STORE)), committed]);
  return value;
}

/** The step with `change` made to its source and to its slots' donors. */
function withSources(step, change) {
  const prompt = step.prompt.map((slot) => (slot.donor ? { ...slot, donor: change(slot.donor) } : slot));
  return { ...step, source: change(step.source), prompt };
}

const sourcesOf = (step) => [step.source, ...donorsOf(step)];

export function saveHistory(history) {
  const records = new Map();
  for (const step of history.steps) {
    records.set(`step/${step.id}`, withSources(step, ({ id }) => id));
    for (const source of sourcesOf(step)) records.set(`source/${source.id}`, source);
  }
  return transact("readwrite", async (store) => {
    // Asked afresh each time, as another tab may have replaced what this one wrote.
    const stored = new Set(await result(store.getAllKeys()));
    for (const key of stored) if (key.includes("/") && !records.has(key)) store.delete(key);
    // Only the current step can have been amended.
    stored.delete(`step/${current(history).id}`);
    for (const [key, record] of records) if (!stored.has(key)) store.put(record, key);
    store.put({ format: FORMAT, steps: history.steps.map((step) => step.id), index: history.index }, HISTORY);
  });
}

/** The saved history, or null if there is none that this editor can read. */
export function loadHistory() {
  return transact("readonly", async (store) => {
    const saved = await result(store.get(HISTORY));
    if (!READABLE.includes(saved?.format)) return null;
    const read = (kind, ids) => Promise.all(ids.map((id) => result(store.get(`${kind}/${id}`))));
    const steps = await read("step", saved.steps);
    const sources = await read("source", [...new Set(steps.flatMap(sourcesOf))]);
    const joined = steps.map((step) => withSources(step, (id) => sources.find((source) => source.id === id)));
    return { steps: joined, index: saved.index };
  }).catch(() => null);
}

/** Changes the saved sources of a model that has been renamed or altered. The page must then be reloaded. */
export function amendSources(model, changes) {
  return transact("readwrite", async (store) => {
    const sources = await result(store.getAll(IDBKeyRange.bound("source/", "source0")));
    for (const source of sources) if (source.model === model) store.put({ ...source, ...changes }, `source/${source.id}`);
  }).catch(() => {});
}

/** A donor is kept as {name, image, at?} alone, with no vectors, and is read again by whichever model is in use. */
export function saveDonor(file) {
  return transact("readwrite", (store) => (file ? store.put({ format: FORMAT, ...file }, DONOR) : store.delete(DONOR)));
}

export async function loadDonor() {
  const saved = await transact("readonly", (store) => result(store.get(DONOR))).catch(() => null);
  return READABLE.includes(saved?.format) ? { name: saved.name, image: saved.image, at: saved.at } : null;
}
