// Pure changes to the objects of a recipe (see prompt.js), where they stand apart on a floor.
//
// An object is a prompt slot with a `centre`. Points are [x, y], as fractions of the picture.

import { PromptError, withinLimit, withoutSlot } from "./prompt.js";

const MIDDLE = [0.5, 0.6];
// A move of less than this is only the server's rounding.
const UNMOVED = 0.001;
// Two objects that are nearer than this share of the usual distance stand in one another.
const NEAREST = 0.45;
// The ways in which an object is tried beside a spot that is taken.
const WAYS = Array.from({ length: 12 }, (_, i) => [Math.cos((i * Math.PI) / 6), Math.sin((i * Math.PI) / 6)]);
const MOST_NUDGES = 25;

export const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

export const minBy = (items, score) => items.toSorted((a, b) => score(a) - score(b))[0];

export const objectsOf = ({ prompt }) => prompt.filter((slot) => slot.centre);

export const objectWithKey = (recipe, key) => objectsOf(recipe).find((slot) => slot.key === key);

/** The slot at another point. A slot that was moved no longer counts as imagined. */
export function placed(slot, point) {
  const place = point.map((fraction) => clamp(fraction, 0, 1));
  const stays = slot.centre?.every((fraction, axis) => Math.abs(fraction - place[axis]) < UNMOVED);
  return stays ? slot : { ...slot, centre: place, place, imagined: false };
}

/** Each of `slots` replaces the prompt's slot with the same key, or else is added. */
export function withSlots(recipe, slots) {
  if (slots.every((slot) => recipe.prompt.includes(slot))) return recipe;
  const prompt = recipe.prompt.map((old) => slots.find(({ key }) => key === old.key) ?? old);
  return { ...recipe, prompt: [...prompt, ...slots.filter((slot) => !prompt.includes(slot))] };
}

/** The server's rules are for the square that a model reads. These are for a picture in which that is the `frame`. */
export function placementIn(placement, frame) {
  if (!placement || !frame) return placement;
  const { spots, clearance, depth, levels, sides, overhang, apart } = placement;
  const [left, top, right, bottom] = frame;
  const width = right - left;
  const height = bottom - top;
  return {
    spots: spots.map(([x, y]) => [left + x * width, top + y * height]),
    clearance: clearance * width,
    depth: (depth * width) / height,
    levels: levels.map((y) => top + y * height),
    sides: sides.map((x) => left + x * width),
    overhang: overhang * width,
    apart: apart * width,
  };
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

  #distance([x, y], [u, v]) {
    return Math.hypot(x - u, this.placement.depth * (y - v));
  }

  /** How far a point is from the nearest object other than `slot`. */
  #room(recipe, slot, point) {
    const others = objectsOf(recipe).filter(({ key }) => key !== slot.key);
    return Math.min(...others.map(({ centre }) => this.#distance(point, centre)));
  }

  /** An object of the prompt that is in a tighter spot already may go wherever it has no less room. */
  #fits(recipe, slot, point) {
    const now = objectWithKey(recipe, slot.key) ? this.#room(recipe, slot, slot.centre) : Infinity;
    return this.#room(recipe, slot, point) >= Math.min(now, NEAREST * this.placement.clearance);
  }

  /** The nearest point among those where objects stand. The server would put the object there anyway. */
  #withinReach(recipe, slot, point) {
    const known = [...this.placement.spots, ...(objectWithKey(recipe, slot.key) ? [slot.centre] : [])];
    const along = (axis) => known.map((spot) => spot[axis]);
    return point.map((fraction, axis) => clamp(fraction, Math.min(...along(axis)), Math.max(...along(axis))));
  }

  /** The free spot that is nearest to `home`. If none is free, the one with the most room. */
  #freeSpot(recipe, slot, home = MIDDLE) {
    if (!this.placement?.spots.length) return home;
    const { spots, clearance } = this.placement;
    const free = spots.filter((spot) => this.#room(recipe, slot, spot) >= clearance);
    return minBy(free, (spot) => this.#distance(spot, home)) ?? minBy(spots, (spot) => -this.#room(recipe, slot, spot));
  }

  /** The point itself, or the nearest one beside the object that stands there. */
  #landing(recipe, slot, point) {
    if (!this.placement?.spots.length) return point;
    const { clearance, depth } = this.placement;
    const [x, y] = this.#withinReach(recipe, slot, point);
    for (let away = 0; away < 1; away += Math.max(0.01, clearance / 8)) {
      const around = WAYS.map(([right, down]) => this.#withinReach(recipe, slot, [x + away * right, y + (away * down) / depth]));
      const free = around.find((spot) => this.#fits(recipe, slot, spot));
      if (free) return free;
    }
    throw new PromptError("There is no room for it. Remove an object first.");
  }

  /** Adds an object at exactly that point. */
  put(recipe, slot, point) {
    return withinLimit(withSlots(recipe, [placed(slot, point)]), this.maxSlots);
  }

  /** With no point, the object goes to a free spot near `home`. */
  add(recipe, slot, point, home) {
    withinLimit(withSlots(recipe, [slot]), this.maxSlots);
    return this.put(recipe, slot, this.#landing(recipe, slot, point ?? this.#freeSpot(recipe, slot, home)));
  }

  /** The new object takes the old one's key too, so it stays selected or locked. */
  replace(recipe, old, slot) {
    if (slot.id && slot.id === old.id) return recipe;
    return withSlots(recipe, [placed({ ...slot, key: old.key }, old.centre)]);
  }

  move(recipe, slot, point) {
    return withSlots(recipe, [placed(slot, this.#landing(recipe, slot, point))]);
  }

  /** The point that is some steps from an object, in a direction such as [0, -1] for up. */
  stepped({ centre: [x, y] }, [right, down], steps = 1) {
    return [x + steps * this.nudgeBy * right, y + steps * this.nudgeBy * down];
  }

  /** One step in a direction, or as many as it takes to pass another object. */
  nudge(recipe, slot, direction) {
    if (!this.placement?.spots.length) return this.move(recipe, slot, this.stepped(slot, direction));
    for (let steps = 1; steps <= MOST_NUDGES; steps++) {
      const point = this.#withinReach(recipe, slot, this.stepped(slot, direction, steps));
      if (this.#fits(recipe, slot, point)) return withSlots(recipe, [placed(slot, point)]);
    }
    return recipe;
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
