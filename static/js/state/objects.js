// Pure changes to the objects of a recipe (see prompt.js), where they stand apart on a floor.
//
// An object is a prompt slot with a `centre`. Points are [x, y], as fractions of the picture. A layout is the
// points of one library picture's objects: layouts tell where the floor is and how close objects stand.

import { withinLimit, withoutSlot } from "./prompt.js";

// The floor is foreshortened, so a step down the picture goes further than a step across it.
const DEPTH = 1.5;
const NUDGE = 0.04;
const MIDDLE = [0.5, 0.6];

export const objectsOf = ({ prompt }) => prompt.filter((slot) => slot.centre);

export const objectNamed = (recipe, key) => objectsOf(recipe).find((slot) => slot.key === key);

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

/** The item with the lowest score. */
export const least = (items, score) => items.toSorted((a, b) => score(a) - score(b))[0];

/** The slot at another point. Having been put there, it is no longer the completer's guess. */
export function placed(slot, point) {
  const place = point.map((fraction) => Math.min(1, Math.max(0, fraction)));
  const stays = slot.centre?.every((fraction, axis) => fraction === place[axis]);
  return stays ? slot : { ...slot, centre: place, place, imagined: false };
}

/** Each of `slots` takes the place of the prompt's slot with its key, or else joins the prompt. */
export function withSlots(recipe, slots) {
  if (slots.every((slot) => recipe.prompt.includes(slot))) return recipe;
  const prompt = recipe.prompt.map((old) => slots.find(({ key }) => key === old.key) ?? old);
  return { ...recipe, prompt: [...prompt, ...slots.filter((slot) => !prompt.includes(slot))] };
}

const distance = ([x, y], [u, v]) => Math.hypot(x - u, DEPTH * (y - v));

const room = (point, others) => Math.min(...others.filter((other) => other !== point).map((other) => distance(point, other)));

export class Scattered {
  #maxSlots;
  #spots;
  #clearance;

  constructor(layouts, maxSlots) {
    this.#maxSlots = maxSlots;
    this.#spots = layouts.flat();
    this.#clearance = median(layouts.flatMap((layout) => layout.map((point) => room(point, layout)))) ?? 0;
  }

  /** The object that a new one must replace, wherever it is dropped. */
  displaced() {
    return undefined;
  }

  /** What a drop at that point would do, in words. */
  describe() {
    return "here";
  }

  /** The free spot that is nearest to `home`, or in a crowd the roomiest. */
  #freeSpot(recipe, home = MIDDLE) {
    const taken = objectsOf(recipe).map((slot) => slot.centre);
    const free = this.#spots.filter((spot) => room(spot, taken) >= this.#clearance);
    return least(free, (spot) => distance(spot, home)) ?? least(this.#spots, (spot) => -room(spot, taken)) ?? home;
  }

  /** With no point, the object finds room for itself near its `home`. */
  add(recipe, slot, point, home) {
    return withinLimit(withSlots(recipe, [placed(slot, point ?? this.#freeSpot(recipe, home))]), this.#maxSlots);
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
    return this.move(recipe, slot, [x + NUDGE * right, y + NUDGE * down]);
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
