// The records of a notebook's cell, which the notebook's own process keeps. A browser may deny a frame any storage.
//
// A record never changes there. An index names the record of each key, and a commit replaces the index, unless another
// page has done so since it was read.

import { call } from "../api/client.js";
import { newId } from "./prompt.js";

const OVERTAKEN = 409;

async function transactOnce(path, work) {
  const { version, names } = await call("GET", path);
  /** By the text of its key, the record to write. One that is undefined is deleted. */
  const written = new Map();
  const value = await work({
    async get(key) {
      const name = names[JSON.stringify(key)];
      return name && call("GET", `${path}/${name}`);
    },
    keys: async (...items) => Object.keys(names).map((text) => JSON.parse(text)).filter((key) => items.every((item, i) => key[i] === item)),
    put: (key, record) => written.set(JSON.stringify(key), record),
    delete: (key) => written.set(JSON.stringify(key), undefined),
  });
  for (const [text, record] of written) {
    names[text] = record && newId();
    if (record) await call("PUT", `${path}/${names[text]}`, record);
  }
  if (written.size > 0) await call("PUT", path, { version, names });
  return value;
}

/** The `transact` (see database.js) of the cell with that address. */
export const cellDatabase = (cell) => async (_, work) => {
  for (;;) {
    try {
      return await transactOnce(`${cell}/records`, work);
    } catch (error) {
      if (error.status !== OVERTAKEN) throw error;
    }
  }
};
