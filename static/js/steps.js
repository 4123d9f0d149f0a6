// Pure translation between the server's replies, the steps of a history, and /compose requests.
//
// A source is a picture as it was opened, and never changes:
//   {id, name, model, fingerprint, original, picture, width, height, slots, warnings}
// where `original` is the file's own bytes and `picture` an upright working copy.
// A step is a recipe (see prompt.js) and what it drew: {id, label, source, picture, masks, warnings}.
// Every step is drawn from its source, never from the step before, so edits do not wear a picture down.

import { reference } from "./prompt.js";

export const promptSlot = ({ vector, concept, id, centre }, key) => ({ key, vector, concept, id, centre });

/** The step that an /open reply begins. */
export function openedStep(id, { name, original }, reply) {
  const { model, fingerprint, picture, width, height, seed, temperature, warnings } = reply;
  const slots = reply.slots.map((slot, index) => ({ ...promptSlot(slot, `${id}/${index}`), origin: id }));
  return {
    id,
    label: reply.restored ? `Restored the prompt of “${name}”` : `Opened “${name}”`,
    source: { id, name, model, fingerprint, original, picture, width, height, slots, warnings },
    prompt: slots,
    locks: [],
    seed,
    temperature,
    preserve: true,
    picture,
    masks: reply.slots.map((slot) => slot.mask),
    warnings: [],
  };
}

/** The step that a /compose reply makes of the recipe that was sent. */
export function composedStep(id, label, recipe, reply) {
  const prompt = recipe.prompt.map(({ key, concept, origin, imagined }, index) => {
    const slot = promptSlot(reply.slots[index], key);
    // A part stays under the concept that it was taken from, even if its vector lies nearer to another.
    return { ...slot, concept: slot.centre ? slot.concept : concept, origin, imagined };
  });
  return {
    ...recipe,
    id,
    label,
    prompt,
    locks: recipe.locks.filter((key) => prompt.some((slot) => slot.key === key)),
    picture: reply.image,
    masks: reply.slots.map((slot) => slot.mask),
    warnings: reply.warnings ?? [],
  };
}

/** The request that draws a recipe on `image`: its source's picture at any size. */
export function composeRequest({ source, prompt, seed, temperature, preserve }, image) {
  // With the fingerprint, a server that has other weights by now refuses the vectors rather than draw nonsense.
  const signed = (slot) => ({ ...(slot.vector && { fingerprint: source.fingerprint }), ...reference(slot) });
  const base = preserve ? { base: { slots: source.slots.map(signed), image } } : {};
  return { model: source.model, seed, temperature, slots: prompt.map(signed), ...base };
}

export const drawRequest = (recipe) => ({ ...composeRequest(recipe, recipe.source.picture), masks: true });

/** Each slot goes with the picture that it came from. Where that is no longer known, the step's own shows it too. */
export function compareRequest({ source, prompt, picture, seed, temperature }, against, donorPicture) {
  const shownIn = ({ origin }) => (origin === source.id ? source.picture : (donorPicture(origin) ?? picture));
  const pictures = [...new Set(prompt.map(shownIn))];
  const slots = prompt.map((slot) => ({
    vector: slot.vector,
    fingerprint: source.fingerprint,
    id: slot.id,
    picture: pictures.indexOf(shownIn(slot)),
  }));
  return { model: source.model, against, slots, pictures, seed, temperature };
}

export const exportRequest = (step, image = step.source.original) => ({ recipe: true, ...composeRequest(step, image) });

export const warningsOf = (step) => [...new Set([...step.source.warnings, ...step.warnings])];

export const stemOf = (step) => step.source.name.replace(/\.\w{1,5}$/, "").replace(/-slotpaint$/, "");
