// One store of records, which is the browser's IndexedDB unless the page chooses another.
//
// A transaction's work is given the store as {get(key), keys(...items), put(key, record), delete(key)}. `keys`
// resolves to the keys that are lists, and begin with those items.

import { ROOT } from "../api/address.js";

const STORE = "work";

/** The promise of an IndexedDB request's result. */
const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

let database = null;

async function connect() {
  // Servers under different paths of one host have different models, so each has a database of its own.
  const request = indexedDB.open(`slotpaint${ROOT}`, 1);
  request.onupgradeneeded = () => request.result.createObjectStore(STORE);
  const connected = await result(request);
  // The browser closes it when the user clears the site's data.
  connected.onclose = () => (database = null);
  return connected;
}

async function inBrowser(mode, work) {
  database ??= connect().catch((error) => {
    database = null;
    throw error;
  });
  const transaction = (await database).transaction(STORE, mode);
  const store = transaction.objectStore(STORE);
  const committed = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  const working = async () => {
    try {
      return await work({
        get: (key) => result(store.get(key)),
        keys: (...items) => result(store.getAllKeys(IDBKeyRange.bound(items, [...items, []]))),
        put: (key, record) => store.put(record, key),
        delete: (key) => store.delete(key),
      });
    } catch (error) {
      if (!transaction.error) transaction.abort();
      throw error;
    }
  };
  const [value] = await Promise.all([working(), committed]);
  return value;
}

/** Resolves to what `work(store)` does, once that is committed. If the work fails, none of it is. It may be run twice. */
export let transact = inBrowser;

/** Has another function do what `transact` does. Call it before anything is loaded or saved. */
export function useDatabase(other) {
  transact = other;
}
