// The library's state: the current model's concepts, the open one, its filters, and the tiles that they list.
// Emits "concepts" when the concepts' labels or sizes change, and "change" when there is a new listing.
//
// Concepts that are cells of a grid are kept apart, for the map. A model's `object_concept` stands for them all.

import { api } from "../api/client.js";
import { Layered } from "./cutouts.js";
import { Emitter } from "./emitter.js";
import { Listing } from "./listing.js";
import { can } from "./models.js";
import { attempt } from "./notices.js";
import { Scattered, Single, minBy } from "./objects.js";
import { reference } from "./prompt.js";
import { session } from "./session.js";
import { setup } from "./setup.js";
import { Towers } from "./towers.js";

const NEIGHBOURS = 60;
const MOST_RANKED = 500;
const SCREENFUL = 24;
const ARRANGEMENTS = { scattered: Scattered, single: Single, tower: Towers };
const LOAD_FAILED = "Could not load the library";

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function merged(name, concepts) {
  const colours = new Map();
  for (const colour of concepts.flatMap((concept) => concept.colours)) {
    colours.set(colour.name, { ...colour, size: colour.size + (colours.get(colour.name)?.size ?? 0) });
  }
  return { name, label: name, size: concepts.reduce((sum, { size }) => sum + size, 0), colours: [...colours.values()] };
}

class Library extends Emitter {
  /** The model's entry in /models. */
  model = null;
  /** The last reply of /concepts: {grid, backgrounds, placement, notice}. Until it arrives, only `backgrounds`. */
  info = {};
  /** Resolves when the model's concepts have arrived, or have failed to. */
  loaded;
  concepts = [];
  cells = [];
  /** The open concept. */
  concept = null;
  /** The cell that narrows the `object_concept`. */
  cell = null;
  colour = null;
  /** The slot whose neighbours are listed. It does not follow the edits, so the list stays as it is. */
  similarTo = null;
  /** The source (see steps.js) that the slots are ranked for, if the model can suggest. */
  rankedFor = null;
  listing = null;

  #find(name) {
    return [...this.concepts, ...this.cells].find((concept) => concept.name === name);
  }

  /** How the model's objects are added, moved and removed: see objects.js. */
  get arrangement() {
    const Arrangement = can(this.model, "transform") ? Layered : ARRANGEMENTS[this.model.arrangement];
    return new Arrangement(this.info.placement, this.model.max_slots);
  }

  isObject(concept) {
    return Boolean(this.model.object_concept) && !this.info.backgrounds.includes(concept);
  }

  /** The concept that a slot of this one is browsed under. */
  tabOf(name) {
    return this.isObject(name) && !this.concepts.some((concept) => concept.name === name) ? this.model.object_concept : name;
  }

  label(concept) {
    const name = this.tabOf(concept);
    const label = this.#find(name)?.label ?? name ?? "part";
    // A label that the user typed keeps its case.
    return label === name ? capitalised(label) : label;
  }

  /** A slot's label, with a number where the prompt has several objects that share it. */
  nameIn(prompt, index) {
    const label = this.label(prompt[index].concept);
    const alike = prompt.filter((slot) => slot.centre && this.label(slot.concept) === label);
    return alike.length > 1 ? `${label} ${alike.indexOf(prompt[index]) + 1}` : label;
  }

  /** The middle of a concept that is a cell, as fractions of the picture. */
  middleOf(name) {
    return this.#find(name)?.cell?.toReversed().map((line) => (line + 0.5) / this.info.grid);
  }

  /** The concept whose slots are listed. */
  get listed() {
    return this.cell ?? this.concept;
  }

  get colours() {
    return this.#find(this.listed)?.colours ?? [];
  }

  /** Changes to the model of the session's step, or ranks the slots again for the step's picture. */
  follow({ source }) {
    if (session.model !== this.model) {
      this.#reset(session.model, source);
      this.loaded = attempt(LOAD_FAILED, () => this.reload());
    } else if (this.rankedFor && source.id !== this.rankedFor.id) {
      this.rankedFor = source;
      if (this.listing) this.filter({ similarTo: null });
    }
  }

  #reset(model, source) {
    this.model = model;
    this.info = { backgrounds: model.backgrounds };
    this.rankedFor = can(model, "suggest") ? source : null;
    this.concepts = [];
    this.cells = [];
    this.concept = null;
    this.cell = null;
    this.listing = null;
    this.emit("change");
  }

  /** Lists the slots again if a download has brought more. */
  async catchUp() {
    const sizes = () => this.concepts.map(({ size }) => size).join();
    const before = sizes();
    const { listing } = this;
    await this.reload();
    if (sizes() !== before && listing && listing === this.listing) this.filter();
  }

  /** Reads the concepts again, after the library has changed. */
  async reload() {
    const { model } = this;
    const { concepts, ...info } = await api.concepts(model.name);
    if (model !== this.model) return;
    this.info = info;
    this.cells = concepts.filter(({ cell }) => cell);
    this.concepts = concepts.filter(({ cell }) => !cell);
    if (model.object_concept && this.cells.length > 0) this.concepts.unshift(merged(model.object_concept, this.cells));
    this.emit("concepts");
    const first = this.#find(model.featured_concept) ?? minBy(concepts, ({ size }) => -size);
    if (!this.#find(this.concept)) this.open(first.name);
  }

  open(name) {
    const concept = this.tabOf(name);
    if (this.#find(concept)) this.filter({ concept, cell: null, colour: null, similarTo: null });
  }

  toggleCell(name) {
    if (!this.model.object_concept) return this.open(name);
    const cell = name === this.cell ? null : name;
    const hasColour = this.#find(cell ?? this.concept).colours.some((colour) => colour.name === this.colour);
    this.filter({ cell, colour: hasColour ? this.colour : null });
  }

  /** Lists the slots again, with any of {concept, cell, colour, similarTo} changed. */
  filter(filters) {
    Object.assign(this, filters);
    const { listed, colour, similarTo, rankedFor } = this;
    const model = this.model.name;
    const ofColour = colour && { colour };
    const page = (offset, limit) => api.slots(model, listed, { offset, limit, ...ofColour });
    let ranking = null;
    const ranked = async (offset, limit) => {
      const { picture, at } = rankedFor;
      ranking ??= await api.suggest({ model, image: picture, at, concept: listed, k: MOST_RANKED, ...ofColour });
      // The user's own come first, or a photograph that has just been added would be lost among hundreds.
      const slots = ranking.slots.toSorted((a, b) => Boolean(b.kept) - Boolean(a.kept));
      return { slots: slots.slice(offset, offset + limit), total: slots.length };
    };
    const isListed = ({ concept }) => concept === listed || this.tabOf(concept) === listed;
    const neighbours = async () => {
      const { vector, concept, id, cut } = similarTo;
      const reply = await api.similar({ model, slot: reference({ vector, concept, id: cut ?? id }), k: NEIGHBOURS });
      const slots = reply.slots.filter((tile) => isListed(tile) && (!colour || tile.colour === colour));
      return { slots, total: slots.length };
    };
    this.listing = new Listing(similarTo ? neighbours : rankedFor ? ranked : page);
    this.emit("change");
  }
}

export const library = new Library();

const catchUp = (name) => name === library.model?.name && attempt(LOAD_FAILED, () => library.catchUp());

session.on("step", (step) => library.follow(step));
setup.on("finished", catchUp);
// New tiles change the order under the pointer, which is worth it only while there are few.
setup.on("pictures", (name) => library.listing && library.concepts.every(({ size }) => size < SCREENFUL) && catchUp(name));
