// The library tiles that the user has starred, which outlast any picture. Emits "change".
//
// They are stored as ["stars", M]: {format, tiles}, where M is the id of the model whose library has them, and a tile is
// {id, concept, colour, tags}. A list that leaves a tile out, as one of hair does hats, can therefore still show it.

import { transact } from "./database.js";
import { elsewhere, tellOtherTabs } from "./elsewhere.js";
import { Emitter } from "./emitter.js";

const FORMAT = 1;

async function read(store, modelId) {
  const { format = FORMAT, tiles = [] } = (await store.get(["stars", modelId])) ?? {};
  if (format > FORMAT) throw new Error("A newer Slotpaint has stored this browser’s stars. Upgrade to change them.");
  return tiles;
}

class Stars extends Emitter {
  /** By a model's id, its tiles as they were last read or written. */
  #tiles = new Map();

  has(modelId, id) {
    return Boolean(this.#tiles.get(modelId)?.some((tile) => tile.id === id));
  }

  /** Resolves to a model's starred tiles, the latest first. Where they cannot be read, the library is of use without. */
  async load(modelId) {
    return this.#took(modelId, await transact("readonly", (store) => read(store, modelId)).catch(() => []));
  }

  /** Stars a tile, or takes its star away. What other tabs have starred meanwhile stays. */
  async set(modelId, { id, concept, colour, tags }, isStarred) {
    const written = await transact("readwrite", async (store) => {
      const others = (await read(store, modelId)).filter((tile) => tile.id !== id);
      const tiles = isStarred ? [{ id, concept, colour, tags }, ...others] : others;
      store.put(["stars", modelId], { format: FORMAT, tiles });
      return tiles;
    });
    this.#took(modelId, written);
    tellOtherTabs("stars", modelId);
  }

  #took(modelId, tiles) {
    this.#tiles.set(modelId, tiles);
    this.emit("change");
    return tiles;
  }
}

export const stars = new Stars();

elsewhere.on("stars", (modelId) => stars.load(modelId));
