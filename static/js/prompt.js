// Pure changes to a recipe: {prompt, locks, seed, temperature, preserve}.
//
// A prompt slot is {key, concept, id?, vector?}. Its key names it from one step to the next, and `locks` is
// a list of keys. A part is what a user drags: {concept, slots}. A change with no effect returns its input.

/** A change that no prompt allows. The message is for the user. */
export class PromptError extends Error {}

/** What the server needs to know of a slot. A bare concept asks it to draw one from the library. */
export function reference({ vector, concept, id }) {
  if (vector) return { concept, id, vector };
  return id ? { id } : { concept };
}

export const partOfTile = ({ id, concept }) => ({ concept, slots: [{ key: id, concept, id }] });

export function indicesOf(prompt, concept) {
  return prompt.flatMap((slot, index) => (slot.concept === concept ? [index] : []));
}

export function wears({ prompt }, part) {
  const worn = prompt.filter((slot) => slot.concept === part.concept);
  const same = (a, b) => a.key === b.key || (Boolean(a.id) && a.id === b.id);
  return worn.length === part.slots.length && worn.every((slot, i) => same(slot, part.slots[i]));
}

/** The part takes the place of its concept's slots, or joins the prompt if there are none. */
export function withPart(recipe, part, maxSlots) {
  if (wears(recipe, part)) return recipe;
  const prompt = recipe.prompt.filter((slot) => slot.concept !== part.concept);
  prompt.splice(indicesOf(recipe.prompt, part.concept)[0] ?? prompt.length, 0, ...part.slots);
  if (prompt.length > maxSlots) throw new PromptError(`A prompt holds up to ${maxSlots} slots. Remove one first.`);
  return { ...recipe, prompt };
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

/** Unlocked slots are drawn anew by the seed, one for each concept: two heads of hair would fight. */
export function shuffled(recipe, seed) {
  const free = recipe.prompt.filter((slot) => slot.concept && !recipe.locks.includes(slot.key));
  if (free.length === 0) throw new PromptError("Every slot is locked. Unlock one to shuffle it.");
  const prompt = recipe.prompt.flatMap((slot) => {
    if (!free.includes(slot)) return [slot];
    const first = free.find((other) => other.concept === slot.concept) === slot;
    return first ? [{ key: `${seed}/${slot.concept}`, concept: slot.concept }] : [];
  });
  return { ...recipe, prompt, seed };
}

export function withSettings(recipe, settings) {
  const same = Object.entries(settings).every(([name, value]) => recipe[name] === value);
  return same ? recipe : { ...recipe, ...settings };
}
