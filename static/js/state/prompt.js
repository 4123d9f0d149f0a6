// Pure changes to a recipe: {prompt, locks, seed, temperature, preserve}.
//
// A prompt slot is {key, concept, id?, vector?, centre?, place?, origin?, donor?, imagined?}. Its key names it
// from one step to the next, and `locks` is a list of keys. An object has a `centre`, and a `place` until the server
// has moved it there. `id` is a library's. `origin` is the id of the picture that the slot was read from, and a slot
// that keeps the pixels of another picture has that source (see steps.js) as its `donor`. Where a model outlines objects,
// `cut` is the id of a slot in an uploaded picture (see cutouts.js and outlines.js), and a plain background has a `fill`.
// A slot may also be adjusted, and a recipe `brushed`: see adjustments.js.
// A part is what a user drags: {concept, slots}. A change with no effect returns its input.

const SEEDS = 1_000_000;

export const newSeed = () => Math.floor(Math.random() * SEEDS);

// `crypto.randomUUID` is missing from pages that are served to another machine over plain HTTP.
export const newId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

/** A change that no prompt allows. The message is for the user. */
export class PromptError extends Error {}

/** What the server needs to know of a slot that is not a cut-out. A bare concept asks it to draw one from the library. */
export function reference({ vector, concept, id, place }) {
  if (vector) return { concept, id, vector, place };
  return id ? { id, place } : { concept, place };
}

export const isImagined = ({ locks }, slot) => Boolean(slot.imagined) && !locks.includes(slot.key);

export function withinLimit(recipe, maxSlots) {
  if (recipe.prompt.length > maxSlots) throw new PromptError(`A prompt holds up to ${maxSlots} slots. Remove one first.`);
  return recipe;
}

export const partOfTile = ({ id, concept }) => ({ concept, slots: [{ key: id, concept, id }] });

export function indicesOf(prompt, concept) {
  return prompt.flatMap((slot, index) => (slot.concept === concept ? [index] : []));
}

function hasPart({ prompt }, part) {
  const own = prompt.filter((slot) => slot.concept === part.concept);
  const same = (a, b) => a.key === b.key || (Boolean(a.id) && a.id === b.id);
  return own.length === part.slots.length && own.every((slot, i) => same(slot, part.slots[i]));
}

/** The part takes the place of its concept's slots, or joins the prompt if there are none. */
export function withPart(recipe, part, maxSlots) {
  if (hasPart(recipe, part)) return recipe;
  const prompt = recipe.prompt.filter((slot) => slot.concept !== part.concept);
  prompt.splice(indicesOf(recipe.prompt, part.concept)[0] ?? prompt.length, 0, ...part.slots);
  return withinLimit({ ...recipe, prompt }, maxSlots);
}

export function withoutSlot(recipe, key) {
  const prompt = recipe.prompt.filter((slot) => slot.key !== key);
  if (prompt.length === 0) throw new PromptError("A prompt needs at least one slot.");
  return prompt.length === recipe.prompt.length ? recipe : { ...recipe, prompt };
}

export function withLockToggled(recipe, key) {
  const { locks } = recipe;
  return { ...recipe, locks: locks.includes(key) ? locks.filter((other) => other !== key) : [...locks, key] };
}

export const lockedSlots = ({ prompt, locks }) => prompt.filter(({ key }) => locks.includes(key));

/** The locks of a prompt that follows the step `before`. A part that takes the place of a locked one is locked too. */
export function carriedLocks(before, prompt) {
  const replaced = lockedSlots(before).filter(({ key, centre }) => !centre && !prompt.some((slot) => slot.key === key));
  const isNew = ({ key }) => !before.prompt.some((slot) => slot.key === key);
  const isHeir = (slot) => !slot.centre && isNew(slot) && replaced.some(({ concept }) => concept === slot.concept);
  return prompt.filter((slot) => before.locks.includes(slot.key) || isHeir(slot)).map(({ key }) => key);
}

/**
 * Unlocked slots are drawn anew by the seed, one for each concept, as two would overlap. An object, or a person's part, is replaced by
 * `another(slot)`, a list of slots.
 */
export function shuffled(recipe, seed, another) {
  const free = recipe.prompt.filter((slot) => slot.concept && !recipe.locks.includes(slot.key));
  if (free.length === 0) throw new PromptError("Every slot is locked. Unlock one to shuffle it.");
  const prompt = recipe.prompt.flatMap((slot) => {
    if (!free.includes(slot)) return [slot];
    if (slot.centre || slot.person) return another(slot);
    const first = free.find((other) => other.concept === slot.concept) === slot;
    return first ? [{ key: `${seed}/${slot.concept}`, concept: slot.concept }] : [];
  });
  return { ...recipe, prompt, seed };
}

export const withSetting = (recipe, name, value) => (recipe[name] === value ? recipe : { ...recipe, [name]: value });
