// A long list of tiles that is fetched a page at a time, as it is looked at.

const PAGE = 120;

export class Listing {
  /** Null until the first page has arrived. */
  total = null;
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
