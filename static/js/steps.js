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
  const prompt = reply.slots.map((slot, index) => promptSlot(slot, recipe.prompt[index].key));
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
  const base = preserve ? { base: { slots: source.slots.map(reference), image } } : {};
  return { model: source.model, seed, temperature, slots: prompt.map(reference), ...base };
}

export const exportRequest = (step, image = step.source.original) => ({ recipe: true, ...composeRequest(step, image) });

export const warningsOf = (step) => [...new Set([...step.source.warnings, ...step.warnings])];

export const stemOf = (step) => step.source.name.replace(/\.\w{1,5}$/, "").replace(/-slotpaint$/, "");
