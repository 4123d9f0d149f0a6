// The browser's IndexedDB, as one store of records.

import { ROOT } from "../api/address.js";

const STORE = "work";

/** The promise of an IndexedDB request's result. */
export const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** The keys that are lists, and begin with these items. */
export const under = (...items) => IDBKeyRange.bound(items, [...items, []]);

// Servers under different paths of one host have different models, so each has a database of its own.
let databaseName = `slotpaint${ROOT}`;
let database = null;

/** Keeps this page's work apart from that of the origin's other pages. Call it before anything is loaded or saved. */
export function useDatabase(name) {
  databaseName = `slotpaint ${name}`;
}

/** Resolves to what `work(store)` does, once that is committed. If the work fails, none of it is. */
export async function transact(mode, work) {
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
  const working = async () => {
    try {
      return await work(transaction.objectStore(STORE));
    } catch (error) {
      if (!transaction.error) transaction.abort();
      throw error;
    }
  };
  const [value] = await Promise.all([working(), committed]);
  return value;
}
