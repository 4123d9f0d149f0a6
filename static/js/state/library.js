// Which slots are on offer: a model's concepts, the open one, and its filters. Fires "concepts" when their
// labels or sizes change, and "change" when there is a new listing.
//
// Concepts that are cells of a grid are kept apart, for the map. A model of objects has one concept, its `thing`,
// that stands for them all.

import { api } from "../api/client.js";
import { Listing } from "./listing.js";
import { Scattered, Single } from "./objects.js";
import { reference } from "./prompt.js";
import { Towers } from "./towers.js";

const NEIGHBOURS = 60;
const MOST_RANKED = 500;
const SCREENFUL = 24;
const ARRANGEMENTS = { scattered: Scattered, single: Single, tower: Towers };

function merged(name, concepts) {
  const colours = new Map();
  for (const colour of concepts.flatMap((concept) => concept.colours)) {
    colours.set(colour.name, { ...colour, size: colour.size + (colours.get(colour.name)?.size ?? 0) });
  }
  return { name, label: name, size: concepts.reduce((sum, { size }) => sum + size, 0), colours: [...colours.values()] };
}

const arrangementOf = ({ arrangement, max_slots }, layouts) =>
  arrangement && new ARRANGEMENTS[arrangement](layouts, max_slots);

export class Shelf extends EventTarget {
  /** The model's name, and its entry in /models. */
  model = null;
  info = null;
  /** How its objects are added, moved and removed: see objects.js. */
  arrangement = null;
  concepts = [];
  cells = [];
  /** The concepts of what lies behind its objects. A rebuilt library may have renamed them. */
  grounds = [];
  grid = 0;
  concept = null;
  /** The cell that narrows the model's `thing`. */
  cell = null;
  colour = null;
  /** The slot whose neighbours are listed. It stays put while they are tried on, so the list does too. */
  similarTo = null;
  /** The photograph that the slots are ranked for: a source (see steps.js). */
  suited = null;
  /** How to fill the library, if it is empty. */
  notice = null;
  listing = null;

  #find(name) {
    return [...this.concepts, ...this.cells].find((concept) => concept.name === name);
  }

  isObject(concept) {
    return Boolean(this.info.thing) && !this.grounds.includes(concept);
  }

  /** The concept that a slot of this one is browsed under. */
  tabOf(name) {
    return this.isObject(name) && !this.concepts.some((concept) => concept.name === name) ? this.info.thing : name;
  }

  label(concept) {
    const name = this.tabOf(concept);
    const label = this.#find(name)?.label ?? name ?? "part";
    // A label that the user typed keeps its case.
    return label === name ? label.charAt(0).toUpperCase() + label.slice(1) : label;
  }

  /** A slot's label, with a number where the prompt has several objects that share it. */
  nameIn(prompt, index) {
    const label = this.label(prompt[index].concept);
    const alike = prompt.filter((slot) => slot.centre && this.label(slot.concept) === label);
    return alike.length > 1 ? `${label} ${alike.indexOf(prompt[index]) + 1}` : label;
  }

  /** The middle of a concept that is a cell, as fractions of the picture. */
  middleOf(name) {
    return this.#find(name)?.cell?.toReversed().map((line) => (line + 0.5) / this.grid);
  }

  /** The concept whose slots are listed. */
  get listed() {
    return this.cell ?? this.concept;
  }

  get colours() {
    return this.#find(this.listed)?.colours ?? [];
  }

  async use(info, source) {
    const empty = { concepts: [], cells: [], concept: null, cell: null, notice: null, listing: null };
    this.suited = info.keeps_pixels ? source : null;
    Object.assign(this, { model: info.name, info, grounds: info.grounds, arrangement: arrangementOf(info, []), ...empty });
    this.dispatchEvent(new Event("change"));
    await this.reload();
  }

  /** Ranks the slots for another picture, if they are ranked at all. */
  suit(source) {
    if (!this.suited || source.id === this.suited.id) return;
    this.suited = source;
    if (this.listing) this.filter({ similarTo: null });
  }

  /** Lists the slots again, after the library has changed. */
  async refresh(changes) {
    await this.reload();
    this.filter(changes);
  }

  /** Whether there are so few tiles that more are worth a change of their order under the pointer. */
  get sparse() {
    return Boolean(this.listing) && this.concepts.every(({ size }) => size < SCREENFUL);
  }

  /** Lists the slots again if a download has brought more. */
  async catchUp() {
    const sizes = () => this.concepts.map(({ size }) => size).join();
    const [before, { listing }] = [sizes(), this];
    await this.reload();
    if (sizes() !== before && listing && listing === this.listing) this.filter({});
  }

  /** Reads the concepts again, after the library has changed. */
  async reload() {
    const { info } = this;
    const { concepts, grid, grounds, layouts, notice } = await api.concepts(info.name);
    if (info !== this.info) return;
    const cells = concepts.filter(({ cell }) => cell);
    const all = info.thing && cells.length > 0 ? [merged(info.thing, cells)] : [];
    Object.assign(this, { cells, grid, grounds, notice, arrangement: arrangementOf(info, layouts) });
    this.concepts = [...all, ...concepts.filter(({ cell }) => !cell)];
    this.dispatchEvent(new Event("concepts"));
    const richest = concepts.toSorted((a, b) => b.size - a.size)[0];
    if (!this.#find(this.concept)) this.open((this.#find("hair") ?? this.#find(info.thing) ?? richest).name);
  }

  open(name) {
    const concept = this.tabOf(name);
    if (this.#find(concept)) this.filter({ concept, cell: null, colour: null, similarTo: null });
  }

  toggleCell(name) {
    if (!this.info.thing) return this.open(name);
    const cell = name === this.cell ? null : name;
    const kept = this.#find(cell ?? this.concept).colours.some((colour) => colour.name === this.colour);
    this.filter({ cell, colour: kept ? this.colour : null });
  }

  filter(changes) {
    Object.assign(this, changes);
    const { model, listed, colour, similarTo, suited } = this;
    const page = (offset, limit) => api.slots(model, listed, { offset, limit, ...(colour && { colour }) });
    let ranking = null;
    const ranked = async (offset, limit) => {
      const head = { image: suited.picture, at: suited.at };
      ranking ??= await api.suggest({ model, ...head, concept: listed, k: MOST_RANKED, ...(colour && { colour }) });
      // The user's own come first, or a photograph that has just been added would be lost among hundreds.
      const slots = ranking.slots.toSorted((a, b) => Boolean(b.kept) - Boolean(a.kept));
      return { slots: slots.slice(offset, offset + limit), total: slots.length };
    };
    const belongs = ({ concept }) => concept === listed || this.tabOf(concept) === listed;
    const neighbours = async () => {
      const tiles = await api.similar(model, reference(similarTo), NEIGHBOURS);
      const slots = tiles.filter((tile) => belongs(tile) && (!colour || tile.colour === colour));
      return { slots, total: slots.length };
    };
    this.listing = new Listing(similarTo ? neighbours : suited ? ranked : page);
    this.dispatchEvent(new Event("change"));
  }
}
