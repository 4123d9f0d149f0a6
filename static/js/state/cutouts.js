// Pure changes to objects that were cut out of pictures. They are drawn in the prompt's order, from back to front.
//
// Besides a prompt slot's fields (see prompt.js), such an object has `bounds`, [left, top, right, bottom] as fractions,
// and keeps its `place`, `scale` and `flip` from step to step. A replacement has the box that it stands in as `fit`,
// and no `scale` until the server has fitted it. One from a donor was `takenAs` the key that it has there.

import { rescaled } from "./adjustments.js";
import { Scattered, clamp, objectWithKey, objectsOf, placed, withSlots } from "./objects.js";
import { boundsOf, groupOf, withoutCarried } from "./outlines.js";
import { withinLimit } from "./prompt.js";

const COPY_SHIFT = 0.06;
const MIDDLE = [0.5, 0.5];
const SLIVER = 0.001;

/** The part of a box that is in the picture. It is never empty. */
export function inPicture([left, top, right, bottom]) {
  const x = clamp(left, 0, 1 - SLIVER);
  const y = clamp(top, 0, 1 - SLIVER);
  return [x, y, clamp(right, x + SLIVER, 1), clamp(bottom, y + SLIVER, 1)];
}

/** The box that a replacement stands in. It is handed on, or each replacement could be smaller than the last. */
export const footingOf = ({ fit, bounds }) => fit ?? (bounds && inPicture(bounds));

/** A box that is `factor` times as large, on the same foot. */
function grown([left, top, right, bottom], factor) {
  const middle = (left + right) / 2;
  const half = (factor * (right - left)) / 2;
  return [middle - half, bottom - factor * (bottom - top), middle + half, bottom];
}

const isUnfitted = ({ fit, scale }) => Boolean(fit) && !scale;

const withBounds = (slot, bounds) => ({ ...slot, bounds, fit: isUnfitted(slot) ? inPicture(bounds) : undefined });

function moved(slot, point) {
  const next = placed(slot, point);
  if (next === slot || !slot.bounds) return next;
  return withBounds(next, slot.bounds.map((edge, side) => edge + next.centre[side % 2] - slot.centre[side % 2]));
}

/** A point a little aside, towards the middle of the picture. */
const beside = ([x, y]) => [x + (x < 0.5 ? COPY_SHIFT : -COPY_SHIFT), y + COPY_SHIFT / 2];

const without = ({ prompt }, { key }) => prompt.filter((slot) => slot.key !== key);

export function inFront(recipe, slot) {
  return objectsOf(recipe).at(-1) === slot ? recipe : { ...recipe, prompt: [...without(recipe, slot), slot] };
}

export function behind(recipe, slot) {
  const first = recipe.prompt.findIndex(({ centre }) => centre);
  return recipe.prompt[first] === slot ? recipe : { ...recipe, prompt: without(recipe, slot).toSpliced(first, 0, slot) };
}

export const withShadow = (recipe, slot, shadow) => withSlots(recipe, [{ ...slot, shadow }]);

/** Rescales any slot. One with `bounds` keeps its foot where it is. */
export function resized(recipe, slot, factor) {
  const next = rescaled(recipe, slot, factor);
  if (!slot.bounds || next === recipe) return next;
  const { scale } = objectWithKey(next, slot.key);
  const bounds = grown(slot.bounds, (scale ?? 1) / (slot.scale ?? 1));
  const centre = [slot.centre[0], clamp((bounds[1] + bounds[3]) / 2, 0, 1)];
  const size = { scale: isUnfitted(slot) ? undefined : scale, centre, place: slot.place && centre };
  return withSlots(next, [{ ...withBounds(slot, bounds), ...size, imagined: false }]);
}

export function copied(recipe, slot, key, maxSlots) {
  return withinLimit(inFront(recipe, moved({ ...slot, key }, beside(slot.centre))), maxSlots);
}

/**
 * Gives every object that was taken from a donor as `slot` was that slot's outline. `old` is the box of the last one.
 * What the two outlines share stays where it is.
 */
export function recut(recipe, old, { cut, selector, bounds, takenAs }) {
  const middle = (box, axis) => (box[axis] + box[axis + 2]) / 2;
  const length = (box, axis) => box[axis + 2] - box[axis];
  const again = (slot) => {
    const way = (axis) => ((middle(bounds, axis) - middle(old, axis)) * length(slot.bounds, axis)) / length(old, axis);
    const place = [0, 1].map((axis) => clamp(middle(slot.bounds, axis) + way(axis) * (slot.flip && axis === 0 ? -1 : 1), 0, 1));
    return { ...slot, cut, selector, place: (slot.place || slot.fit || slot.flip || slot.scale) && place, fit: undefined };
  };
  return withSlots(recipe, objectsOf(recipe).filter((slot) => slot.takenAs === takenAs).map(again));
}

const isSame = (a, b) => (a.id ? a.id === b.id : b.cut ? a.cut === b.cut : Boolean(b.takenAs) && a.takenAs === b.takenAs);

export class Layered extends Scattered {
  nudgeBy = 0.02;

  /** With no point, the object stands where it did in its own picture, or else beside the last one like it. */
  add(recipe, slot, point) {
    const twin = objectsOf(recipe).findLast((other) => isSame(other, slot));
    const to = point ?? (twin && beside(twin.centre));
    return withinLimit(inFront(recipe, to ? moved(slot, to) : { centre: MIDDLE, ...slot }), this.maxSlots);
  }

  replace(recipe, old, slot) {
    if (isSame(old, slot)) return recipe;
    const fit = footingOf(old.bounds ? { ...old, bounds: boundsOf(groupOf(recipe, old)) } : old);
    const place = fit ? undefined : old.place;
    const bare = { ...recipe, prompt: recipe.prompt.filter(({ person }) => person !== old.key) };
    return withSlots(withoutCarried(bare, old), [{ ...slot, key: old.key, centre: old.centre, bounds: fit, fit, place }]);
  }

  remove(recipe, slot) {
    return super.remove(withoutCarried(recipe, slot), slot);
  }

  move(recipe, slot, point) {
    const next = moved(slot, point);
    return next === slot ? recipe : inFront(recipe, next);
  }

  /** It stays behind whatever it was behind. */
  nudge(recipe, slot, direction) {
    return withSlots(recipe, [moved(slot, this.stepped(slot, direction))]);
  }
}
