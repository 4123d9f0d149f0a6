// Pure changes to how a slot is adjusted, in any model.
//
// A slot's look is its `shift`, `scale`, `flip` and `colour`. A stroke of the brush is {points, radius, erase}.
// Strokes on the source picture outlast the slot that they correct, as they say what an edit takes away. So they are
// the recipe's `brushed`, in their order, each with the `owner` whose mask it corrects. Any other slot has its own
// `strokes`, in the picture that it came from.

import { clamp, withSlots } from "./objects.js";
import { PromptError } from "./prompt.js";

const LEAST_SCALE = 0.02;
const MOST_SCALE = 20;
const MOST_STROKES = 200;
const MOST_POINTS = 5000;
const MOST_RADIUS = 0.25;

export const rounded = (number) => Number(number.toFixed(4));

/** What is not set is left out of a request. */
export const lookOf = ({ shift, scale, flip, colour }) => ({
  shift: shift ?? undefined,
  scale: scale ?? undefined,
  flip: flip || undefined,
  colour: colour ?? undefined,
});

export const isMoved = ({ shift, scale, flip }) => Boolean(shift || scale || flip);

/** The slots that are adjusted together with this one: an object or a person's part alone, or else all of its concept. */
export const partWith = ({ prompt }, { key, concept, centre, person }) =>
  prompt.filter((slot) => (centre || person ? slot.key === key : !slot.centre && slot.concept === concept));

/** `change(slot)` gives the fields to set on each slot of a part. */
function withFields(recipe, slot, change) {
  const changed = partWith(recipe, slot).map((old) => {
    const fields = change(old);
    const isSame = Object.keys(fields).every((name) => JSON.stringify(fields[name]) === JSON.stringify(old[name]));
    return isSame ? old : { ...old, ...fields, imagined: false };
  });
  return withSlots(recipe, changed);
}

export const shifted = (recipe, slot, way) =>
  withFields(recipe, slot, ({ shift = [0, 0] }) => {
    const next = shift.map((fraction, axis) => rounded(clamp(fraction + way[axis], -1, 1)));
    return { shift: next.some(Boolean) ? next : undefined };
  });

export const rescaled = (recipe, slot, factor) =>
  withFields(recipe, slot, ({ scale = 1 }) => {
    const next = rounded(clamp(scale * factor, LEAST_SCALE, MOST_SCALE));
    if (next === scale && factor !== 1) throw new PromptError(`It cannot be any ${factor > 1 ? "larger" : "smaller"}.`);
    return { scale: Math.abs(next - 1) < 0.001 ? undefined : next };
  });

export const mirrored = (recipe, slot) => withFields(recipe, slot, ({ flip }) => ({ flip: !flip || undefined }));

/** With no colour, the part gets its own back. */
export const recoloured = (recipe, slot, colour) => withFields(recipe, slot, () => ({ colour }));

/** An object that was cut out of the source also goes back to its place. */
export const unadjusted = (recipe, slot) =>
  withFields(recipe, slot, (old) => ({ ...lookOf({}), ...(old.bounds && old.origin === recipe.source.id && { place: undefined }) }));

/** The name under which `brushed` files the strokes of one of a source's slots. */
export const ownerName = ({ cut, centre, key, concept }) => cut ?? (centre ? key : concept);

/** That name, if the slot is the source's own. An object that a model has drawn elsewhere no longer is. */
export function ownerOf({ source }, slot) {
  if (slot.origin !== source.id) return undefined;
  if (source.ids || source.outlines) return ownerName(slot);
  const own = source.slots.find(({ vector }) => vector.every((number, i) => number === slot.vector?.[i]));
  return own && ownerName(own);
}

/** The strokes on one of the source's masks. What is added to another mask is erased from this one. */
export function strokesOn({ source, brushed = [] }, name) {
  // Objects may overlap, and most lie far from the stroke.
  if (source.outlines && !brushed.some(({ owner }) => owner === name)) return [];
  return brushed.flatMap(({ owner, restored, points, radius, erase }) => {
    if (owner === name) return [{ points, radius, erase }];
    return erase || restored ? [] : [{ points, radius, erase: true }];
  });
}

/** A slot's strokes, or nothing if it has none. */
export function strokesOf(recipe, slot) {
  const owner = ownerOf(recipe, slot);
  const strokes = owner === undefined ? slot.strokes : strokesOn(recipe, owner);
  return strokes?.length > 0 ? strokes : undefined;
}

/** The `brushed` of a picture whose recipe had corrections. `slots` are the source's, and `replies` the server's. */
export function restoredStrokes(slots, replies) {
  const strokes = new Map(slots.map((slot, index) => [ownerName(slot), replies[index].strokes ?? []]));
  return [...strokes].flatMap(([owner, own]) => own.map((stroke) => ({ ...stroke, owner, restored: true })));
}

function appended(strokes, stroke) {
  const all = [...(strokes ?? []), stroke];
  if (all.length > MOST_STROKES || all.reduce((sum, { points }) => sum + points.length, 0) > MOST_POINTS) {
    throw new PromptError(`A picture takes up to ${MOST_STROKES} strokes, and fewer long ones. Undo some, or clear this mask’s.`);
  }
  return all;
}

/** `mask` is {owner} for one of the source's, or else {slot}. */
export function withStroke(recipe, { owner, slot }, stroke) {
  if (slot) return withFields(recipe, slot, ({ strokes }) => ({ strokes: appended(strokes, stroke) }));
  return { ...recipe, brushed: appended(recipe.brushed, { ...stroke, owner }) };
}

export function withoutStrokes(recipe, { owner, slot }) {
  if (slot) return withFields(recipe, slot, () => ({ strokes: undefined }));
  const brushed = recipe.brushed?.filter((stroke) => stroke.owner !== owner);
  return brushed?.length === recipe.brushed?.length ? recipe : { ...recipe, brushed };
}

/** The recipe for a crop of its source. `toCrop(point)` converts fractions, and `thickening` the brush's radius. */
export function inCrop(recipe, toCrop, thickening) {
  const brushed = recipe.brushed?.map((stroke) => ({
    ...stroke,
    points: stroke.points.map((point) => toCrop(point).map((fraction) => clamp(fraction, -1, 2))),
    radius: Math.min(stroke.radius * thickening, MOST_RADIUS),
  }));
  const zoomed = (shift) => toCrop(shift).map((fraction, axis) => clamp(fraction - toCrop([0, 0])[axis], -1, 1));
  return { ...recipe, brushed, prompt: recipe.prompt.map((slot) => ({ ...slot, shift: slot.shift && zoomed(slot.shift) })) };
}
