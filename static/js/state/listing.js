// A long list of tiles that is fetched a page at a time, as it is looked at.

import { api } from "../api/client.js";
import { reference } from "./prompt.js";
import { stars } from "./stars.js";

const PAGE = 120;
const MOST_RANKED = 500;
export const NEIGHBOURS = 60;

class Listing {
  /** Null until the first page has arrived. */
  total = null;
  /** The head (see heads.js) that the tiles are for, unless the server has found none there. */
  head = null;
  #fetchPage;
  #pages = new Map();
  #tiles = [];

  /** `fetchPage(offset, limit)` resolves to {slots, total}. */
  constructor(fetchPage) {
    this.#fetchPage = fetchPage;
  }

  /** The tile at an index, if it has arrived. */
  at(index) {
    return this.#tiles[index];
  }

  /** The tiles from `start` up to `end` that have arrived. */
  known(start, end) {
    return this.#tiles.slice(start, end).filter(Boolean);
  }

  /** Fetches the tiles from `start` up to `end`, or up to the end of the list. */
  async slice(start, end) {
    const pages = [];
    for (let page = Math.floor(start / PAGE); page * PAGE < end; page++) pages.push(this.#page(page));
    await Promise.all(pages);
    return this.known(start, end);
  }

  #page(page) {
    if (!this.#pages.has(page)) {
      const arrived = ({ slots, total }) => {
        this.total = total;
        slots.forEach((tile, i) => (this.#tiles[page * PAGE + i] = tile));
      };
      const failed = (error) => {
        this.#pages.delete(page);
        throw error;
      };
      this.#pages.set(page, this.#fetchPage(page * PAGE, PAGE).then(arrived, failed));
    }
    return this.#pages.get(page);
  }
}

/** The tiles that the library lists, as its state is now. */
export function listingOf({ model, provider, listed: concept, colour, tagged, similarTo, head, hasStyles }) {
  const filters = { ...(colour && { colour }), ...(tagged.length > 0 && { tag: tagged.join() }) };
  const query = { model: model.name, concept, ...filters };
  const starred = hasStyles ? stars.load(provider.id) : [];
  const page = (offset, limit) => api.slots(model.name, concept, { offset, limit, ...filters, ...(provider !== model && { partial: true }) });

  async function neighbours() {
    const slot = reference({ vector: similarTo.vector, concept: similarTo.concept, id: similarTo.cut ?? similarTo.id });
    const { slots } = await api.similar({ ...query, slot, k: NEIGHBOURS });
    return { slots, total: slots.length };
  }

  /** The user's own and the starred come first, or they would be lost among hundreds. */
  async function rank() {
    const { slots } = await api.suggest({ ...query, image: head.image, at: await head.point(), k: MOST_RANKED });
    const passes = (tile) => tile.concept === concept && (!colour || tile.colour === colour) && tagged.every((tag) => tile.tags.includes(tag));
    const unranked = (tile) => (passes(tile) ? { ...tile, thumbnail: api.thumbnailUrl(model, tile.id) } : []);
    const favourites = (await starred).flatMap((tile) => slots.find(({ id }) => id === tile.id) ?? unranked(tile));
    return [...new Set([...slots.filter(({ kept }) => kept), ...favourites, ...slots])];
  }

  let ranking;
  async function ranked(offset, limit) {
    try {
      ranking ??= await rank();
    } catch (error) {
      if (error.retryable) throw error;
      // A person's head may not show, and then nothing can be ranked for it.
      listing.head = null;
      return page(offset, limit);
    }
    return { slots: ranking.slice(offset, offset + limit), total: ranking.length };
  }

  const listing = Object.assign(new Listing(similarTo ? neighbours : head ? ranked : page), { head });
  return listing;
}
