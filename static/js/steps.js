// Pure translation between the server's replies, the steps of a history, and /compose requests.
//
// A source is a picture as it was opened, and never changes:
//   {id, name, model, fingerprint, original, picture, width, height, slots, warnings}
// where `original` is the file's own bytes and `picture` an upright working copy.
// A step is a recipe (see prompt.js) and what it drew: {id, label, source, picture, masks, warnings}.
// Every step is drawn from its source, never from the step before, so edits do not wear a picture down.

import { reference } from "./prompt.js";

const promptSlot = ({ vector, concept, id }, key) => ({ key, vector, concept, id });

/** The step that an /open reply begins. */
export function openedStep(id, { name, original }, reply) {
  const { model, fingerprint, picture, width, height, seed, temperature, warnings } = reply;
  const slots = reply.slots.map((slot, index) => promptSlot(slot, `${id}/${index}`));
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
  // A slot stays under the concept that it was taken from, even if its vector lies nearer to another.
  const prompt = recipe.prompt.map(({ key, concept }, index) => promptSlot({ ...reply.slots[index], concept }, key));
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

export const exportRequest = (step, image = step.source.original) => ({ recipe: true, ...composeRequest(step, image) });

export const warningsOf = (step) => [...new Set([...step.source.warnings, ...step.warnings])];

export const stemOf = (step) => step.source.name.replace(/\.\w{1,5}$/, "").replace(/-slotpaint$/, "");
