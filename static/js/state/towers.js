// Pure changes to objects that stand on one another. Nothing is left floating: a block lands on the tower
// below it or on the floor, and the blocks above a gap come down. A tower is a list of blocks, from the bottom up.

import { Scattered, clamp, minBy, objectsOf, placed, withSlots } from "./objects.js";
import { PromptError } from "./prompt.js";

const xOf = (slot) => slot.centre[0];
const yOf = (slot) => slot.centre[1];

function towerNear(towers, x, reach) {
  const gap = (tower) => Math.abs(xOf(tower.at(-1)) - x);
  return minBy(towers.filter((tower) => gap(tower) < reach), gap);
}

const without = (blocks, { key }) => blocks.filter((block) => block.key !== key);

/** Puts the blocks, in their order, at the heights of a tower's blocks. */
const restacked = (recipe, blocks, tower) =>
  withSlots(recipe, blocks.map((block, level) => placed(block, [xOf(block), yOf(tower[level])])));

const reordered = (recipe, tower, slot, level) =>
  restacked(recipe, without(tower, slot).toSpliced(Math.max(0, level), 0, slot), tower);

export class Towers extends Scattered {
  #towers(recipe) {
    if (!this.placement) throw new PromptError("Blocks cannot be placed until the library has loaded.");
    const towers = [];
    for (const block of objectsOf(recipe).toSorted((a, b) => yOf(b) - yOf(a))) {
      const below = towerNear(towers, xOf(block), this.placement.overhang);
      if (below) below.push(block);
      else towers.push([block]);
    }
    return towers;
  }

  #towerWith(recipe, slot) {
    return this.#towers(recipe).find((tower) => tower.includes(slot));
  }

  #towerUnder(recipe, x) {
    return towerNear(this.#towers(recipe), clamp(x, ...this.placement.sides), this.placement.apart);
  }

  /** The point where one more block would stand on a tower. */
  #above(tower) {
    const { levels } = this.placement;
    const top = tower.length - 1;
    if (tower.length >= levels.length) throw new PromptError("This tower is as tall as any that the model knows.");
    const [x, y] = tower[top].centre;
    // In a picture that is not square, the levels are nearer together or further apart.
    const scale = top > 0 ? (y - yOf(tower[0])) / (levels[top] - levels[0]) : 1;
    return [x, y + scale * (levels[top + 1] - levels[top])];
  }

  describe(recipe, [x]) {
    if (!this.placement) return super.describe();
    return this.#towerUnder(recipe, x) ? "on top" : "on the floor";
  }

  /** With no point, the block goes on a tower that has room, or else starts one as far from the others as it can. */
  add(recipe, slot, point, home) {
    const towers = this.#towers(recipe);
    const { levels, sides } = this.placement;
    const bases = towers.map(([base]) => base);
    const low = towers.find((tower) => tower.length < levels.length);
    const roomiest = minBy(sides, (side) => -Math.min(...bases.map((base) => Math.abs(xOf(base) - side))));
    const x = point?.[0] ?? (low ? xOf(low.at(-1)) : towers.length > 0 ? roomiest : (home?.[0] ?? 0.5));
    const tower = this.#towerUnder(recipe, x);
    const floor = towers.length > 0 ? Math.max(...bases.map(yOf)) : (levels[0] ?? 1);
    return this.put(recipe, slot, tower ? this.#above(tower) : [clamp(x, ...sides), floor]);
  }

  move(recipe, slot, [x, y]) {
    const tower = this.#towerWith(recipe, slot);
    if (tower.length > 1 && this.#towerUnder(recipe, x)?.includes(slot)) {
      return reordered(recipe, tower, slot, tower.indexOf(minBy(tower, (block) => Math.abs(yOf(block) - y))));
    }
    const rest = restacked({ ...recipe, prompt: without(recipe.prompt, slot) }, without(tower, slot), tower);
    return withSlots(recipe, objectsOf(this.add(rest, slot, [x, y])));
  }

  nudge(recipe, slot, [right, down]) {
    const tower = this.#towerWith(recipe, slot);
    if (down) return reordered(recipe, tower, slot, tower.indexOf(slot) - down);
    // Far enough to leave the tower.
    return this.move(recipe, slot, [xOf(tower.at(-1)) + 1.2 * this.placement.apart * right, yOf(slot)]);
  }

  remove(recipe, slot) {
    const tower = this.#towerWith(recipe, slot);
    return restacked(super.remove(recipe, slot), without(tower, slot), tower);
  }
}
