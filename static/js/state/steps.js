// Translation between the server's replies, the steps of a history, and /compose requests.
//
// A source is a picture as it was opened, and never changes:
//   {id, name, model, modelId, fingerprint, revision, original, picture, width, height, slots, warnings, restored}
// where `original` is the file's own bytes and `picture` an upright working copy. `model` is what the model was called
// then, so a request takes its name from `modelOf`. The source of a kept slot (see kept.js) is only {id, picture}.
// For a drawn model it has the `frame` that was read, as [left, top, right, bottom], and whether that is `unfamiliar`.
// Where slots keep their pixels, it also has its `people`, the point `at` which one was chosen, and `ids`: what the
// server calls each concept's slot in the `original` and in the `picture`.
// Where the model outlines objects, it has `outlines` instead, and an id holds for every copy of the picture.
// A step is a recipe (see prompt.js) and what it drew: {id, label, source, picture, masks, warnings, alternative?}. The last is the
// library's slot that the server offers for a swap that cannot be good, with the key of the `person` that it is for.
// Every step is drawn from its source, never from the step before, so edits do not wear a picture down.

import { lookOf, ownerOf, restoredStrokes, strokesOf } from "./adjustments.js";
import { modelOf } from "./models.js";
import { idOf, ownPartId, wearerOf } from "./people.js";
import { carriedLocks, reference } from "./prompt.js";

/** The id of a slot that was read from an uploaded photograph is not a library's, and is left out. */
export function promptSlot(slot, key) {
  const { vector, concept, id, centre } = slot;
  return { key, vector, concept, id: id?.startsWith("photo-") ? null : id, centre, ...lookOf(slot) };
}

/** A slot of a model that outlines objects, with how it is placed. */
function placedSlot(slot, key) {
  const { bounds, place, scale, flip, category, shadow } = slot;
  const placement = { place: place ?? undefined, scale: scale ?? undefined, flip, shadow: shadow ?? undefined };
  return { ...promptSlot(slot, key), bounds, category, ...placement };
}

/** Such a slot, as `selector` picked it in an uploaded picture. */
export const cutSlot = (slot, key, selector) => ({ ...placedSlot(slot, key), cut: slot.id, selector, carries: slot.carries });

/** Whether a source's slots keep their pixels. Each copy of such a picture is slow to read. */
export const hasPixelSlots = ({ ids, outlines }) => Boolean(ids || outlines);

/** Slot ids by concept. A reduced copy may lack a part that is barely visible, whose id is then taken from `otherwise`. */
export const idsOf = ({ slots }, otherwise) => ({
  ...otherwise,
  ...Object.fromEntries(slots.map(({ concept, id }) => [concept, id])),
});

/** The step that an /open reply begins. */
export function openedStep(id, { name, original }, reply) {
  const { model, model_id: modelId, fingerprint, revision, picture, width, height, seed, temperature, warnings, restored } = reply;
  const fit = { frame: reply.frame ?? undefined, unfamiliar: reply.unfamiliar };
  const slots = reply.slots.map((slot, index) => ({ ...promptSlot(slot, `${id}/${index}`), origin: id }));
  return {
    id,
    label: restored ? `Restored the prompt of “${name}”` : `Opened “${name}”`,
    source: { id, name, model, modelId, fingerprint, revision, original, picture, width, height, slots, warnings, restored, ...fit },
    prompt: slots,
    brushed: restoredStrokes(slots, reply.slots),
    locks: [],
    seed,
    temperature,
    preserve: true,
    picture,
    masks: reply.slots.map((slot) => slot.mask),
    warnings: [],
  };
}

/**
 * The opened step of a model whose slots keep their pixels, with {at, people, ids} added to its source.
 * Other concepts start locked, so that Shuffle first changes only the featured one.
 */
export function withPixels(step, fields, featuredConcept) {
  const others = step.prompt.filter(({ concept }) => concept !== featuredConcept);
  const locks = others.length < step.prompt.length ? others.map(({ key }) => key) : [];
  return { ...step, source: { ...step.source, ...fields }, locks };
}

/** The opened step of a model that outlines objects. Its background starts locked, so that Shuffle changes the objects. */
export function withOutlines(step, reply) {
  const slots = step.prompt.map(({ key, origin }, index) => ({ ...cutSlot(reply.slots[index], key, { index }), origin }));
  const lifted = reply.slots.filter(({ centre }) => centre).map(({ id, mask }) => ({ cut: id, mask }));
  const brushed = restoredStrokes(slots, reply.slots);
  return { ...step, source: { ...step.source, slots, outlines: true }, prompt: slots, lifted, brushed, locks: [slots[0].key] };
}

/** The server drew other slots than it was asked for, as it does if some of them have become one. */
class OtherSlots extends Error {}

/** Whether the failure of a request shows that the server no longer has a step's slots. */
export const isOutdatedBy = ({ prompt }, error) =>
  error instanceof OtherSlots || prompt.some(({ id }) => id && error.message.includes(`has no slot '${id}'`));

const offeredSlot = ({ id, colour, parent }, prompt) =>
  ({ id, concept: "hair", colour, person: parent && prompt.find((slot) => idOf(slot) === parent)?.key });

/** The step that a /compose reply makes of the recipe that was sent. It has the locks of the step `before` it. */
export function composedStep(id, label, recipe, reply, before) {
  if (reply.slots.length < recipe.prompt.length) throw new OtherSlots("The model’s parts have changed.");
  const prompt = recipe.prompt.map((sent, index) => {
    const { key, concept, origin, donor, imagined, selector, fit, fill, strokes } = sent;
    const replied = reply.slots[index];
    if (recipe.source.outlines) {
      // An object that was asked for by a selector must be the same one in every copy of its picture.
      const cut = sent.cut ?? (selector && replied.centre ? replied.id : undefined);
      const { carries, wider, takenAs, person, own, isOpen } = sent;
      const relations = { carries, wider, takenAs, person, own, isOpen, ...(own && { id: null }) };
      return { ...placedSlot(replied, key), origin, donor, imagined, cut, selector, fit, fill, strokes, ...relations };
    }
    const slot = { ...promptSlot(replied, key), origin, strokes };
    // A drawn slot's strokes come with it from the library, and move when it does.
    if (!recipe.source.ids && ownerOf(recipe, slot) === undefined && replied.strokes?.length > 0) slot.strokes = replied.strokes;
    // A part stays under the concept that it was taken from, even if its vector lies nearer to another.
    return { ...slot, concept: slot.centre ? slot.concept : concept, donor, imagined };
  });
  return {
    ...recipe,
    id,
    label,
    prompt,
    locks: carriedLocks(before, prompt),
    picture: reply.image,
    masks: reply.slots.map((slot) => slot.mask),
    warnings: reply.warnings ?? [],
    alternative: reply.alternative ? offeredSlot(reply.alternative, prompt) : undefined,
  };
}

export const workingCopy = ({ picture, ids }) => ({ image: picture, ids: ids?.picture });

export const fullSize = ({ original, picture, ids }) => ({ image: original ?? picture, ids: ids?.original });

/** How a cut-out is placed. One that has yet to be fitted has only its box. */
const placementOf = ({ fit, place, scale, flip, shadow }) =>
  ({ ...(fit && !scale ? { fit } : { place, scale }), flip: flip || undefined, shadow });

/** All that decides how a slot is drawn. */
export const signatureOf = (slot) =>
  [reference(slot), placementOf(slot), lookOf(slot), slot.strokes, slot.cut ?? slot.selector, slot.fill, slot.donor?.id, slot.person];

/** How a request names a slot that keeps its pixels. One of the source's own comes without its picture. */
export function pixelReference(recipe, slot, copyOf) {
  const { source } = recipe;
  const { id, cut, concept, selector, origin, donor } = slot;
  const image = donor && copyOf(donor).image;
  if (source.outlines) {
    if (slot.own) return { id: ownPartId(recipe, slot), image };
    if (cut || id) return { id: cut ?? id, image };
    return donor ? { ...selector, image } : { concept };
  }
  if (id || !origin) return { ...reference({ id, concept }), image };
  return { id: copyOf(donor ?? source).ids[concept], image };
}

function cutoutRequest(recipe, copyOf) {
  const { source, prompt, lifted, seed } = recipe;
  const slots = prompt.map((slot) => {
    if (slot.fill) return { fill: slot.fill };
    const how = slot.person ? { ...lookOf(slot), parent: idOf(wearerOf(recipe, slot)) } : { ...placementOf(slot), parts: slot.isOpen };
    return { ...pixelReference(recipe, slot, copyOf), ...how, colour: slot.colour, strokes: strokesOf(recipe, slot) };
  });
  const shown = [source.slots[0], ...lifted].map(({ cut }) => ({ id: cut, strokes: strokesOf(recipe, { cut, origin: source.id }) }));
  return { model: modelOf(recipe).name, seed, slots, base: { slots: shown, image: copyOf(source).image }, echo_images: false };
}

/** The request that draws a recipe. `copyOf(source)` gives each of its pictures at the size that is wanted. */
export function composeRequest(recipe, copyOf) {
  const { source, prompt, seed, temperature, preserve } = recipe;
  if (source.outlines) return cutoutRequest(recipe, copyOf);
  const { image, ids } = copyOf(source);
  // With the fingerprint, a server that has other weights by now refuses the vectors rather than draw nonsense.
  const byVector = (slot) => ({ ...(slot.vector && { fingerprint: source.fingerprint }), ...reference(slot) });
  const named = (slot) => ({
    ...(ids ? pixelReference(recipe, slot, copyOf) : byVector(slot)),
    ...lookOf(slot),
    strokes: strokesOf(recipe, slot),
  });
  const base = { slots: source.slots.map(named), image, frame: source.frame };
  const options = { ...(!preserve && { preserve }), ...(ids && { echo_images: false }) };
  return { model: modelOf(recipe).name, seed, temperature, slots: prompt.map(named), base, ...options };
}

export const drawRequest = (recipe) => ({ ...composeRequest(recipe, workingCopy), masks: true });

/** Each slot goes with the picture that it came from. Where that is no longer known, the step's own shows it too. */
export function compareRequest({ source, prompt, picture, seed, temperature }, against, donors) {
  const own = { picture, frame: source.frame };
  const shownIn = ({ origin }) => (origin === source.id ? source : (donors.get(origin) ?? own));
  const shown = [...new Set(prompt.map(shownIn))];
  const slots = prompt.map((slot) => ({
    vector: slot.vector,
    fingerprint: source.fingerprint,
    id: slot.id,
    ...lookOf(slot),
    picture: shown.indexOf(shownIn(slot)),
  }));
  const pictures = shown.map((each) => each.picture);
  const frames = shown.map(({ frame }) => frame ?? null);
  return { model: modelOf({ source }).name, against, slots, pictures, frames, seed, temperature };
}

export const exportRequest = (step, copyOf = fullSize) => ({ recipe: true, ...composeRequest(step, copyOf) });

export const donorsOf = ({ prompt }) => prompt.flatMap(({ donor }) => donor ?? []);

export const sourcesOf = (step) => [step.source, ...donorsOf(step)];

/** The step with `change` made to its source and to its slots' donors. */
export function withSources(step, change) {
  const prompt = step.prompt.map((slot) => (slot.donor ? { ...slot, donor: change(slot.donor) } : slot));
  return { ...step, source: change(step.source), prompt };
}

export const stemOf = (step) => step.source.name.replace(/\.\w{1,5}$/, "").replace(/-slotpaint$/, "");
