// Which slots are on offer: a model's concepts, the open one, and its filters. Fires "concepts" when their
// labels or sizes change, and "change" when there is a new listing.

import { api } from "./api.js";
import { Listing } from "./listing.js";
import { reference } from "./prompt.js";

const NEIGHBOURS = 60;

export class Shelf extends EventTarget {
  model = null;
  concepts = [];
  concept = null;
  colour = null;
  /** The slot whose neighbours are listed. It stays put while they are tried on, so the list does too. */
  similarTo = null;
  listing = null;

  label(name) {
    const label = this.concepts.find((concept) => concept.name === name)?.label ?? name ?? "part";
    // A label that the user typed keeps its case.
    return label === name ? label.charAt(0).toUpperCase() + label.slice(1) : label;
  }

  get colours() {
    return this.concepts.find(({ name }) => name === this.concept)?.colours ?? [];
  }

  async use(model) {
    Object.assign(this, { model, concepts: [], concept: null, listing: null });
    this.dispatchEvent(new Event("change"));
    await this.reload();
  }

  /** Reads the concepts again, after the library has changed. */
  async reload() {
    const { model } = this;
    const concepts = await api.concepts(model);
    if (model !== this.model) return;
    this.concepts = concepts;
    this.dispatchEvent(new Event("concepts"));
    const names = concepts.map(({ name }) => name);
    const richest = concepts.toSorted((a, b) => b.size - a.size)[0];
    if (!names.includes(this.concept)) this.open(names.includes("hair") ? "hair" : richest.name);
  }

  open(concept) {
    if (this.concepts.some(({ name }) => name === concept)) this.filter({ concept, colour: null, similarTo: null });
  }

  filter(changes) {
    Object.assign(this, changes);
    const { model, concept, colour, similarTo } = this;
    const page = (offset, limit) => api.slots(model, concept, { offset, limit, ...(colour && { colour }) });
    const neighbours = async () => {
      const tiles = await api.similar(model, reference(similarTo), NEIGHBOURS);
      const slots = tiles.filter((tile) => tile.concept === concept && (!colour || tile.colour === colour));
      return { slots, total: slots.length };
    };
    this.listing = new Listing(similarTo ? neighbours : page);
    this.dispatchEvent(new Event("change"));
  }
}
