// The library's state: the current model's concepts, the open one, its filters, and the tiles that they list.
// Emits "concepts" when the concepts' labels or sizes change, and "change" when there is a new listing.
//
// Concepts that are cells of a grid are kept apart, for the map. A model's `object_concept` stands for them all, and
// for the categories of a model that outlines objects.

import { api } from "../api/client.js";
import { Layered } from "./cutouts.js";
import { elsewhere } from "./elsewhere.js";
import { Emitter } from "./emitter.js";
import { headIn } from "./heads.js";
import { NEIGHBOURS, listingOf } from "./listing.js";
import { can, modelOf, modelOfPortraits } from "./models.js";
import { keepTrying } from "./notices.js";
import { Scattered, Single, minBy, placementIn } from "./objects.js";
import { PERSON_PARTS } from "./people.js";
import { session } from "./session.js";
import { setup } from "./setup.js";
import { Towers } from "./towers.js";

const SCREENFUL = 24;
/** Hair has only one of these tags. */
const LENGTHS = ["short", "medium", "long"];
const ARRANGEMENTS = { scattered: Scattered, single: Single, tower: Towers };
const LOAD_FAILED = "Could not load the library";

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function merged(name, concepts) {
  const colours = new Map();
  for (const colour of concepts.flatMap((concept) => concept.colours)) {
    colours.set(colour.name, { ...colour, size: colour.size + (colours.get(colour.name)?.size ?? 0) });
  }
  return { name, label: name, isMerged: true, size: concepts.reduce((sum, { size }) => sum + size, 0), colours: [...colours.values()] };
}

class Library extends Emitter {
  /** The model's entry in /models. */
  model = null;
  /** The last reply of /concepts: {grid, backgrounds, placement, notice}. Until it arrives, only `backgrounds`. */
  info = {};
  concepts = [];
  cells = [];
  /** The open concept. */
  concept = null;
  /** The cell that narrows the `object_concept`. */
  cell = null;
  colour = null;
  /** The tags that a listed slot has all of. */
  tagged = [];
  /** The slot whose neighbours are listed. */
  similarTo = null;
  /** The head (see heads.js) that the slots are ranked for, if the model can suggest. */
  head = null;
  listing = null;
  /** By a model's id, as an edit may still be under way in another than the current one. */
  #placements = new Map();
  /** The last reply of /concepts, as text. */
  #reply = null;
  #sourceId = null;
  #selected = null;

  #find(name) {
    return [...this.concepts, ...this.cells].find((concept) => concept.name === name);
  }

  /** How a recipe's objects are added, moved and removed: see objects.js. */
  arrangementOf(recipe) {
    const model = modelOf(recipe);
    const Arrangement = can(model, "transform") ? Layered : ARRANGEMENTS[model.arrangement];
    return new Arrangement(placementIn(this.#placements.get(model.id), recipe.source.frame), model.max_slots);
  }

  /** Resolves once `arrangementOf` knows a model's rules for placing objects, which come with its concepts. */
  async loadRules(model) {
    if (model.arrangement && !this.#placements.has(model.id)) await this.reload(model);
  }

  /** Whether a concept is a part that goes on a person, among a picture's objects. */
  isOfPerson(concept) {
    return can(this.model, "parts") && PERSON_PARTS.includes(concept);
  }

  /** The model whose downloads the open concept waits for. */
  get provider() {
    return (this.isOfPerson(this.concept) && modelOfPortraits()) || this.model;
  }

  isObject(concept) {
    return Boolean(this.model.object_concept) && !this.info.backgrounds.includes(concept) && !this.isOfPerson(concept);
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

  /** Whether the open concept lists slots like this one. */
  lists({ concept }) {
    return this.tabOf(concept) === this.concept || (this.isAllObjects && this.isObject(concept));
  }

  /** Whether the open concept stands for several, and so has no label of its own. */
  get isAllObjects() {
    return Boolean(this.#find(this.concept)?.isMerged);
  }

  /** What a slot is called. An outlined object goes by its category, unless the user has named its concept. */
  nameOf({ concept, category, centre, selector }) {
    const { name, label } = this.#find(concept) ?? {};
    if (selector?.piece) return "Piece";
    const isPlain = centre && can(this.model, "outline") && label === name;
    return isPlain ? capitalised(category ?? this.model.object_concept) : this.label(concept);
  }

  /** That name, with a number where the prompt has several objects that share it. */
  nameIn(prompt, index) {
    const name = this.nameOf(prompt[index]);
    const alike = prompt.filter((slot) => (slot.centre || slot.person) && this.nameOf(slot) === name);
    return alike.length > 1 ? `${name} ${alike.indexOf(prompt[index]) + 1}` : name;
  }

  /** The names of some slots, as in "Person (2), Dog". */
  listOf(slots) {
    const names = slots.map((slot) => this.nameOf(slot));
    const counted = (name, { length }) => (length > 1 ? `${name} (${length})` : name);
    return [...new Set(names)].map((name) => counted(name, names.filter((other) => other === name))).join(", ");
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

  get tags() {
    return this.#find(this.listed)?.tags ?? [];
  }

  /** Whether the open concept has the parts of photographs, which are ranked for a head and can be starred. */
  get hasStyles() {
    return can(this.model, "parts") ? this.isOfPerson(this.concept) : can(this.model, "suggest");
  }

  get #headMeant() {
    return this.hasStyles ? headIn(session.step, this.#selected) : null;
  }

  /** Follows the selection's key to another person's head. */
  choose(key) {
    this.#selected = key;
    if (this.listing && this.#headMeant?.id !== this.head?.id) this.filter({});
  }

  /** Changes to the model of the session's step, or lists the slots again if their order depends on the step. */
  follow(step) {
    const { model } = session;
    const { source } = step;
    const isAnother = source.id !== this.#sourceId;
    this.#sourceId = source.id;
    if (model !== this.model) {
      this.#reset(model);
      keepTrying(LOAD_FAILED, () => this.reload(model));
      return;
    }
    const similarTo = this.similarTo && this.#similarIn(step, isAnother);
    if (this.listing && (similarTo !== this.similarTo || this.#headMeant?.id !== this.head?.id)) this.filter({ similarTo });
  }

  /** The slot to list the neighbours of in a new step. Trying one of the list's own does not move the list under the pointer. */
  #similarIn({ prompt }, isAnotherPicture) {
    const old = this.similarTo;
    const slots = prompt.filter((slot) => this.lists(slot));
    const slot = slots.find(({ key }) => key === old.key) ?? slots[0];
    if (!slot || isAnotherPicture) return slot ?? null;
    const isSame = slot.key === old.key && slot.id === old.id && slot.cut === old.cut;
    return isSame || this.listing.known(0, NEIGHBOURS).some(({ id }) => id === slot.id) ? old : slot;
  }

  #reset(model) {
    this.model = model;
    this.info = { backgrounds: model.backgrounds };
    this.head = null;
    this.concepts = [];
    this.cells = [];
    this.concept = null;
    this.cell = null;
    this.similarTo = null;
    this.listing = null;
    this.#reply = null;
    this.emit("change");
  }

  /** Lists the slots again if some have come or gone, by a download or elsewhere. */
  async catchUp() {
    const sizes = () => JSON.stringify([...this.concepts, ...this.cells].map(({ name, size, colours }) => [name, size, colours]));
    const before = sizes();
    const { listing } = this;
    await this.reload();
    if (sizes() !== before && listing && listing === this.listing) this.relist();
  }

  /** Lists the slots again, without a colour or a tag that none of them has any more. */
  relist() {
    const among = (options) => (chosen) => options.some(({ name }) => name === chosen);
    const colour = among(this.colours)(this.colour) ? this.colour : null;
    this.filter({ colour, tagged: this.tagged.filter(among(this.tags)) }, { isRefresh: true });
  }

  /** Reads the concepts again, after the library has changed. */
  async reload(model = this.model) {
    const reply = await api.concepts(model.name);
    const { concepts, ...info } = reply;
    this.#placements.set(model.id, info.placement);
    if (model !== this.model || JSON.stringify(reply) === this.#reply) return;
    this.#reply = JSON.stringify(reply);
    this.info = info;
    this.cells = concepts.filter(({ cell }) => cell);
    this.concepts = concepts.filter(({ cell }) => !cell);
    const kinds = can(model, "outline") ? concepts.filter(({ name }) => this.isObject(name)) : this.cells;
    const isMerged = model.object_concept && (this.cells.length > 0 || kinds.length > 1);
    const others = this.concepts.filter(({ name }) => name !== model.object_concept);
    if (isMerged) this.concepts = [merged(model.object_concept, kinds), ...others];
    const parts = PERSON_PARTS.filter((name) => this.isOfPerson(name) && !this.#find(name));
    this.concepts.splice(1, 0, ...parts.map((name) => ({ name, label: name, size: 0, colours: [] })));
    this.emit("concepts");
    const first = this.#find(model.featured_concept) ?? (isMerged ? this.concepts[0] : minBy(concepts, ({ size }) => -size));
    if (!this.#find(this.concept)) this.open(first.name);
    else if (this.provider !== model) await this.#borrowFilters();
  }

  /** The colours and tags of a person's parts are those of the library that lends them. */
  async #borrowFilters() {
    const { concepts } = await api.concepts(this.provider.name);
    const before = JSON.stringify(this.concepts);
    for (const { name, colours, tags } of concepts) if (this.isOfPerson(name)) Object.assign(this.#find(name) ?? {}, { colours, tags });
    if (JSON.stringify(this.concepts) !== before) this.emit("concepts");
  }

  open(name) {
    const concept = this.tabOf(name);
    if (this.#find(concept)) this.filter({ concept, cell: null, colour: null, tagged: [], similarTo: null });
  }

  toggleTag(name) {
    const others = this.tagged.filter((tag) => tag !== name && !(LENGTHS.includes(tag) && LENGTHS.includes(name)));
    this.filter({ tagged: this.tagged.includes(name) ? others : [...others, name] });
  }

  toggleCell(name) {
    if (!this.model.object_concept) return this.open(name);
    const cell = name === this.cell ? null : name;
    const hasColour = this.#find(cell ?? this.concept).colours.some((colour) => colour.name === this.colour);
    this.filter({ cell, colour: hasColour ? this.colour : null });
  }

  /** Lists the slots again, with any of {concept, cell, colour, tagged, similarTo} changed. A refresh is nobody's request. */
  filter(filters, { isRefresh = false } = {}) {
    Object.assign(this, filters);
    this.head = this.#headMeant;
    if (this.provider !== this.model) {
      if (!setup.isFinished(this.provider.name)) setup.watch(this.provider.name);
      keepTrying(LOAD_FAILED, () => this.#borrowFilters());
    }
    this.listing = Object.assign(listingOf(this), { isRefresh });
    this.emit("change");
  }
}

export const library = new Library();

function catchUp(name) {
  if (name === library.model?.name) keepTrying(LOAD_FAILED, () => library.catchUp());
  else if (library.model && name === library.provider.name) library.relist();
}

session.on("step", (step) => library.follow(step));
// Whatever fails to arrive now is asked for at the next such event.
elsewhere.on("server", () => library.model && library.catchUp().catch(() => {}));
setup.on("finished", catchUp);
// New tiles change the order under the pointer, which is worth it only while there are few.
setup.on("pictures", (name) => library.listing?.total < SCREENFUL && catchUp(name));
