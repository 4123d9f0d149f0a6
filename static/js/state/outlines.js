// Pure changes to which objects are cut out of a recipe's source, for a model that outlines whatever is pointed at.
//
// A recipe's `lifted` lists them as {cut, mask}, with the mask as it lies in the source. One that the prompt lacks is
// removed from the picture. An object's `selector` picks it in its own picture, and it `carries` the cuts of those that
// it wears, holds or stands on. They stay slots of their own until it is placed: see outlining.js.

import { objectsOf } from "./objects.js";
import { partsOfPerson } from "./people.js";
import { PromptError, withinLimit } from "./prompt.js";

const MOST_CLICKS = 10;

const isOwn = ({ source }, slot) => slot.origin === source.id;

/** Whether an object is one of the source's, just as it was there. Only such a one can be outlined anew. */
export function isUntouched(recipe, slot) {
  const isLifted = recipe.lifted.some(({ cut }) => cut === slot.cut);
  return isOwn(recipe, slot) && isLifted && !(slot.place || slot.scale || slot.flip || slot.fit);
}

export const isGround = ({ centre, person }) => !centre && !person;

export const showsOwnBackground = (recipe) => recipe.prompt.some((slot) => isGround(slot) && isOwn(recipe, slot));

/** Whether a lifted object has been moved, changed or removed. */
export const hasLeft = (recipe, { cut }) => !objectsOf(recipe).some((slot) => slot.cut === cut && isUntouched(recipe, slot));

/** The objects that go along with one. Whatever has been changed or locked by itself no longer does. */
export function carriedBy(recipe, slot) {
  if (!slot.carries?.length || !isUntouched(recipe, slot)) return [];
  const isFree = (other) => isUntouched(recipe, other) && !recipe.locks.includes(other.key);
  return objectsOf(recipe).filter((other) => slot.carries.includes(other.cut) && isFree(other));
}

/** A slot, and the objects that go along with it. */
export const groupOf = (recipe, slot) => [slot, ...carriedBy(recipe, slot)];

export const indicesOfGroup = (recipe, slot) => groupOf(recipe, slot).map((each) => recipe.prompt.indexOf(each));

/** The box around those objects. */
export const boundsOf = (slots) => [0, 1, 2, 3].map((side) => (side < 2 ? Math.min : Math.max)(...slots.map(({ bounds }) => bounds[side])));

/** Whether an object's outline has whatever it carries, which its id says. */
export const isGathered = ({ cut }) => Boolean(cut?.endsWith("with"));

/** Whether anything goes along with an object, as slots of their own or within its outline. Only a named thing carries others. */
export const hasCompany = (recipe, slot) => carriedBy(recipe, slot).length > 0 || Boolean(slot.category && isGathered(slot));

export function withoutCarried(recipe, slot) {
  const carried = carriedBy(recipe, slot);
  return carried.length > 0 ? { ...recipe, prompt: recipe.prompt.filter((other) => !carried.includes(other)) } : recipe;
}

/** Whether an object is drawn where it was not, or on another background. */
export const isPlaced = (recipe, slot) => !isUntouched(recipe, slot) || !showsOwnBackground(recipe);

/** Unless it says otherwise, a placed object casts a shadow on a picture, and none on a colour or on nothing. */
export const castsShadow = ({ prompt }, slot) => slot.shadow ?? prompt.some((each) => isGround(each) && !each.fill);

/** Whether the background shows anything that was made up, where an object stood. */
export function hasHoles(recipe) {
  if (showsOwnBackground(recipe)) return recipe.lifted.some((each) => hasLeft(recipe, each));
  return recipe.prompt.some((slot) => isGround(slot) && !slot.fill && slot.selector?.concept !== "picture");
}

const holds = ([left, top, right, bottom], [x, y]) => x >= left && x <= right && y >= top && y <= bottom;

/** A selector with one more click, of the `kind` "include" or "exclude". `anchor` is a point well inside the object. */
export function withClick({ at, box, piece, alone, include = [], exclude = [] }, kind, point, anchor) {
  if (include.length + exclude.length >= MOST_CLICKS) {
    throw new PromptError(`An outline takes up to ${MOST_CLICKS} corrections. Draw a box around the object to start again.`);
  }
  // A box would keep out what is being added beyond it.
  const keepsBox = box && (kind === "exclude" || holds(box, point));
  const selector = keepsBox ? { at, box, include, exclude } : { at: at ?? anchor, include, exclude };
  return { ...selector, piece, alone, [kind]: [...selector[kind], point] };
}

/**
 * Cuts out one more object, which takes the place of the lifted ones that are `replaced`. It goes behind what has been
 * moved or added, so the picture looks the same.
 */
export function withOutlined(recipe, slot, mask, replaced, maxSlots) {
  const cuts = [slot.cut, ...replaced.map(({ cut }) => cut)];
  const gives = (other) => other.centre && cuts.includes(other.cut) && isUntouched(recipe, other);
  // A person who is outlined anew keeps the parts that they were given.
  const heir = recipe.prompt.find((other) => gives(other) && partsOfPerson(recipe, other).length > 0);
  const inherited = (other) => (heir && other.person === heir.key ? { ...other, person: slot.key } : other);
  const prompt = recipe.prompt.filter((other) => other.key === slot.key || !gives(other)).map(inherited);
  const own = prompt.findIndex(({ key }) => key === slot.key);
  const changed = prompt.findIndex((other) => other.centre && !isUntouched(recipe, other));
  const outlined = { ...slot, isOpen: heir?.isOpen };
  if (own >= 0) prompt[own] = outlined;
  else prompt.splice(changed < 0 ? prompt.length : changed, 0, outlined);
  const lifted = [...recipe.lifted.filter(({ cut }) => !cuts.includes(cut)), { cut: slot.cut, mask }];
  return withinLimit({ ...recipe, prompt, lifted }, maxSlots);
}
