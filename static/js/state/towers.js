// Pure changes to objects that stand on one another. Nothing is left floating: a block lands on the tower
// below it or on the floor, and the blocks above a gap come down.

import { Scattered, least, median, objectsOf, placed, withSlots } from "./objects.js";
import { PromptError } from "./prompt.js";

// Across the picture: how far a block may overhang the one below, and how near a new tower may stand.
const OVERHANG = 0.12;
const APART = 0.22;

const xOf = (slot) => slot.centre[0];
const yOf = (slot) => slot.centre[1];

/** Each is a list of blocks, from the bottom up. */
function towersOf(recipe) {
  const towers = [];
  for (const block of objectsOf(recipe).toSorted((a, b) => yOf(b) - yOf(a))) {
    const below = towerNear(towers, xOf(block), OVERHANG);
    if (below) below.push(block);
    else towers.push([block]);
  }
  return towers;
}

function towerNear(towers, x, reach) {
  const gap = (tower) => Math.abs(xOf(tower.at(-1)) - x);
  return least(towers.filter((tower) => gap(tower) < reach), gap);
}

const towerWith = (towers, { key }) => towers.find((tower) => tower.some((block) => block.key === key));

/** The blocks in that order at those heights. */
const restacked = (recipe, blocks, heights) =>
  withSlots(recipe, blocks.map((block, level) => placed(block, [xOf(block), heights[level]])));

export class Towers extends Scattered {
  /** The usual y of a tower's first block, its second, and so on. */
  #levels;
  #sides;

  constructor(layouts, maxSlots) {
    super(layouts, maxSlots);
    const tallest = Math.max(0, ...layouts.map((layout) => layout.length));
    const heights = (level) => layouts.filter((layout) => level in layout).map((layout) => layout[level][1]);
    // One misread picture must not add a level.
    const levels = Array.from({ length: tallest }, (_, level) => heights(level));
    this.#levels = levels.filter((some) => some.length >= layouts.length / 20).map(median);
    const xs = layouts.flatMap((layout) => layout.map(([x]) => x));
    this.#sides = xs.length > 0 ? [Math.min(...xs), Math.max(...xs)] : [0, 1];
  }

  #onFloor(x) {
    return Math.min(this.#sides[1], Math.max(this.#sides[0], x));
  }

  #towerUnder(towers, x) {
    return towerNear(towers, this.#onFloor(x), APART);
  }

  /** The y of each of a tower's blocks, and of one more. */
  #heights(tower) {
    const [levels, heights] = [this.#levels, tower.map(yOf)];
    const top = heights.length - 1;
    if (!(top + 1 in levels)) throw new PromptError("This tower is as tall as any that the model knows.");
    // A picture that is not square has fractions of its own.
    const scale = top > 0 ? (heights[top] - heights[0]) / (levels[top] - levels[0]) : 1;
    return [...heights, heights[top] + scale * (levels[top + 1] - levels[top])];
  }

  describe(recipe, [x]) {
    return this.#towerUnder(towersOf(recipe), x) ? "on top" : "on the floor";
  }

  add(recipe, slot, point, home) {
    const towers = towersOf(recipe);
    const low = towers.find((tower) => tower.length < this.#levels.length);
    const roomiest = () => least(this.#sides, (side) => -Math.min(...towers.map(([base]) => Math.abs(xOf(base) - side))));
    const x = point?.[0] ?? (low ? xOf(low.at(-1)) : towers.length > 0 ? roomiest() : (home?.[0] ?? 0.5));
    const tower = this.#towerUnder(towers, x);
    if (tower) return super.add(recipe, slot, [xOf(tower.at(-1)), this.#heights(tower).at(-1)]);
    const floor = towers.length > 0 ? Math.max(...towers.map(([base]) => yOf(base))) : (this.#levels[0] ?? 1);
    return super.add(recipe, slot, [this.#onFloor(x), floor]);
  }

  #reordered(recipe, tower, slot, level) {
    const others = tower.filter((block) => block.key !== slot.key);
    return restacked(recipe, others.toSpliced(Math.max(0, level), 0, slot), tower.map(yOf));
  }

  move(recipe, slot, [x, y]) {
    const towers = towersOf(recipe);
    const [from, to] = [towerWith(towers, slot), this.#towerUnder(towers, x)];
    if (from === to && from.length > 1) {
      return this.#reordered(recipe, from, slot, from.indexOf(least(from, (block) => Math.abs(yOf(block) - y))));
    }
    const rest = { ...recipe, prompt: recipe.prompt.filter(({ key }) => key !== slot.key) };
    return withSlots(recipe, objectsOf(this.add(this.#closedUp(rest, from, slot), slot, [x, y])));
  }

  nudge(recipe, slot, [right, down]) {
    const tower = towerWith(towersOf(recipe), slot);
    if (down) return this.#reordered(recipe, tower, slot, tower.indexOf(slot) - down);
    return this.move(recipe, slot, [xOf(tower.at(-1)) + 1.2 * APART * right, yOf(slot)]);
  }

  #closedUp(recipe, tower, gone) {
    return restacked(recipe, tower.filter(({ key }) => key !== gone.key), tower.map(yOf));
  }

  remove(recipe, slot) {
    return this.#closedUp(super.remove(recipe, slot), towerWith(towersOf(recipe), slot), slot);
  }
}
