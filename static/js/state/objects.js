// Pure changes to the objects of a recipe (see prompt.js), where they stand apart on a floor.
//
// An object is a prompt slot with a `centre`. Points are [x, y], as fractions of the picture.

import { withinLimit, withoutSlot } from "./prompt.js";

const MIDDLE = [0.5, 0.6];

export const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

export const minBy = (items, score) => items.toSorted((a, b) => score(a) - score(b))[0];

export const objectsOf = ({ prompt }) => prompt.filter((slot) => slot.centre);

export const objectWithKey = (recipe, key) => objectsOf(recipe).find((slot) => slot.key === key);

/** The slot at another point. A slot that was moved no longer counts as imagined. */
export function placed(slot, point) {
  const place = point.map((fraction) => clamp(fraction, 0, 1));
  const stays = slot.centre?.every((fraction, axis) => fraction === place[axis]);
  return stays ? slot : { ...slot, centre: place, place, imagined: false };
}

/** Each of `slots` replaces the prompt's slot with the same key, or else is added. */
export function withSlots(recipe, slots) {
  if (slots.every((slot) => recipe.prompt.includes(slot))) return recipe;
  const prompt = recipe.prompt.map((old) => slots.find(({ key }) => key === old.key) ?? old);
  return { ...recipe, prompt: [...prompt, ...slots.filter((slot) => !prompt.includes(slot))] };
}

export class Scattered {
  nudgeBy = 0.04;

  /** `placement` is the server's rules, from GET /models/{model}/concepts, or null until they have arrived. */
  constructor(placement, maxSlots) {
    this.placement = placement;
    this.maxSlots = maxSlots;
  }

  /** The object that a new one must replace, wherever it is dropped. Here there is none. */
  displaced() {}

  /** Where a drop at a point would land, in words. */
  describe() {
    return "here";
  }

  /** The free spot that is nearest to `home`. If none is free, the one with the most room. */
  #freeSpot(recipe, home = MIDDLE) {
    if (!this.placement) return home;
    const { spots, clearance, depth } = this.placement;
    const distance = ([x, y], [u, v]) => Math.hypot(x - u, depth * (y - v));
    const room = (spot) => Math.min(...objectsOf(recipe).map(({ centre }) => distance(spot, centre)));
    const free = spots.filter((spot) => room(spot) >= clearance);
    return minBy(free, (spot) => distance(spot, home)) ?? minBy(spots, (spot) => -room(spot)) ?? home;
  }

  /** With no point, the object goes to a free spot near `home`. */
  add(recipe, slot, point, home) {
    return withinLimit(withSlots(recipe, [placed(slot, point ?? this.#freeSpot(recipe, home))]), this.maxSlots);
  }

  /** The new object takes the old one's key too, so it stays selected or locked. */
  replace(recipe, old, slot) {
    if (slot.id && slot.id === old.id) return recipe;
    return withSlots(recipe, [placed({ ...slot, key: old.key }, old.centre)]);
  }

  move(recipe, slot, point) {
    return withSlots(recipe, [placed(slot, point)]);
  }

  /** One step in a direction, such as [0, -1] for up. */
  nudge(recipe, slot, [right, down]) {
    const [x, y] = slot.centre;
    return this.move(recipe, slot, [x + this.nudgeBy * right, y + this.nudgeBy * down]);
  }

  remove(recipe, slot) {
    return withoutSlot(recipe, slot.key);
  }
}

/** A picture of one object. */
export class Single extends Scattered {
  displaced(recipe) {
    return objectsOf(recipe)[0];
  }
}

/** Whether a model's pictures have a varying number of objects. */
export const hasManyObjects = ({ arrangement }) => ["scattered", "tower"].includes(arrangement);
