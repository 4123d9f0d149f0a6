// Keeps the history and the donor in IndexedDB. Steps and sources are records of their own, so that an
// edit writes one new picture and not the whole history.

import { current } from "./history.js";

const FORMAT = 1;
const STORE = "work";
const HISTORY = "history";
const DONOR = "donor";

const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

let database = null;

async function transact(mode, work) {
  if (!database) {
    const request = indexedDB.open("slotpaint", 1);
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

export function saveHistory(history) {
  const records = new Map();
  for (const step of history.steps) {
    records.set(`step/${step.id}`, { ...step, source: step.source.id });
    records.set(`source/${step.source.id}`, step.source);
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
    if (saved?.format !== FORMAT) return null;
    const read = (kind, ids) => Promise.all(ids.map((id) => result(store.get(`${kind}/${id}`))));
    const steps = await read("step", saved.steps);
    const sources = await read("source", [...new Set(steps.map((step) => step.source))]);
    const joined = steps.map((step) => ({ ...step, source: sources.find(({ id }) => id === step.source) }));
    return { steps: joined, index: saved.index };
  }).catch(() => null);
}

/** A donor is kept as {name, image} alone, with no vectors, and is read again by whichever model is in use. */
export function saveDonor(file) {
  return transact("readwrite", (store) => (file ? store.put({ format: FORMAT, ...file }, DONOR) : store.delete(DONOR)));
}

export async function loadDonor() {
  const saved = await transact("readonly", (store) => result(store.get(DONOR))).catch(() => null);
  return saved?.format === FORMAT ? { name: saved.name, image: saved.image } : null;
}
