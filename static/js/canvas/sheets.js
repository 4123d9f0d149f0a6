// The masks that the brush can correct, and the pictures that they lie in.
//
// A mask is {id, label} with the `owner` of one of the source's, or else a placed `slot` (see state/adjustments.js).

import { api } from "../api/client.js";
import {
  drawRequest, hasPixelSlots, isGround, library, modelOf, ownerName, ownerOf, partWith, pixelReference, strokesOn,
  wearerOf, withSlots, workingCopy
} from "../state/index.js";

const ownId = (owner) => `own/${owner}`;

const placedId = (step, slot) => `placed/${partWith(step, slot)[0].key}/${slot.id ?? slot.origin}`;

/** The id of the mask that a slot of the prompt has. */
export function maskIdOf(step, slot) {
  const owner = ownerOf(step, slot);
  return owner === undefined ? placedId(step, slot) : ownId(owner);
}

/** The source's slots. Where a model outlines objects, those are all that have been lifted, and no background. */
function ownSlots({ source, lifted, prompt }) {
  if (!source.outlines) return source.slots;
  const known = [...prompt, ...source.slots];
  return lifted.map(({ cut }) => known.find((slot) => slot.cut === cut) ?? { cut, concept: library.model.object_concept });
}

export function masksOf(step) {
  const { source, prompt } = step;
  const masks = new Map();
  const add = (mask) => masks.has(mask.id) || masks.set(mask.id, mask);
  prompt.forEach((slot, index) => {
    if (source.outlines && isGround(slot)) return;
    const owner = ownerOf(step, slot);
    const name = library.nameIn(prompt, index);
    add(owner === undefined ? { id: placedId(step, slot), label: `${name}, as placed`, slot } : { id: ownId(owner), label: name, owner });
  });
  for (const slot of ownSlots(step)) {
    const owner = ownerName(slot);
    add({ id: ownId(owner), label: `${library.nameOf(slot)}, as your picture had it`, owner });
  }
  return [...masks.values()];
}

export const strokesOfMask = (step, { owner, slot }) => (slot ? (slot.strokes ?? []) : strokesOn(step, owner));

/** Resolves to {picture, masks, indices, prompt}: a picture with the mask's slots unmoved, and their masks uncorrected. */
export async function sheetOf(step, { owner, slot }, signal) {
  const { source } = step;
  if (hasPixelSlots(source)) {
    const named = slot ?? ownSlots(step).find((own) => ownerName(own) === owner);
    const reference = pixelReference(step, named, workingCopy);
    const isInSource = !slot || (slot.own && wearerOf(step, slot).origin === source.id);
    const image = isInSource ? source.picture : reference.image;
    const reply = await api.locate({ model: modelOf(step).name, slot: { ...reference, image } }, signal);
    return { picture: reply.image, masks: [reply.slot.mask], indices: [0], prompt: [named] };
  }
  const plain = slot && partWith(step, slot).map(({ shift, scale, flip, colour, strokes, ...rest }) => rest);
  const recipe = slot ? withSlots(step, plain) : { ...step, prompt: source.slots, brushed: [], preserve: true };
  const { prompt } = recipe;
  const reply = await api.compose(drawRequest(recipe), signal);
  const indices = prompt.flatMap((each, index) => ((slot ? plain.includes(each) : ownerName(each) === owner) ? [index] : []));
  return { picture: reply.image, masks: reply.slots.map(({ mask }) => mask), indices, prompt };
}
