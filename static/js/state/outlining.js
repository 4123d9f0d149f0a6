// Has the server outline what was pointed at in a recipe's source, which makes it an object of the prompt.
//
// An object that was stepped down to has the one above it as `wider`: {slot, mask}.

import { api } from "../api/client.js";
import { defineEdit } from "./edits.js";
import { anchorIn, shapeOf, shareWithin } from "./masks.js";
import { modelOf } from "./models.js";
import { objectWithKey, objectsOf } from "./objects.js";
import { carriedBy, hasCompany, hasLeft, isGathered, isUntouched, withClick, withOutlined } from "./outlines.js";
import { partsOfPerson } from "./people.js";
import { PromptError, newId } from "./prompt.js";
import { cutSlot } from "./steps.js";

// An object that lies this much within another is a part of it, or the same.
const SWALLOWED = 0.6;
const REFUSED = 422;
const CHANGED = "Only an object that is still as the picture had it can be outlined anew. Undo its changes first.";
const GONE = "That takes in an object that has been moved, changed or removed. Undo that first.";

const maskOf = ({ lifted }, { cut }) => lifted.find((each) => each.cut === cut).mask;

/** A point well inside an object, and far from the point `avoided` if that is given. */
const anchorOf = async (step, slot, avoided) => anchorIn(await shapeOf(maskOf(step, slot)), avoided) ?? slot.centre;

/** Resolves to the {slot, mask} that a selector picks, or to null for the background. */
async function ask(step, selector, key, signal) {
  const { source } = step;
  const [found] = (await api.select({ model: modelOf(step).name, image: source.picture, target: selector }, signal)).slots;
  // It has what it carries already, or else was meant to be without.
  return found.centre && { slot: { ...cutSlot(found, key, selector), origin: source.id, carries: undefined }, mask: found.mask };
}

/**
 * Resolves to {within, recipe}: the lifted objects that lie within a mask, and the recipe that has the slot in their
 * place and in that of `old`. There is no recipe if that would bring back an object that has left.
 */
async function lift(step, { slot, mask }, old) {
  const { lifted } = step;
  const [shape, ...shapes] = await Promise.all([mask, ...lifted.map((each) => each.mask)].map(shapeOf));
  const within = lifted.filter(({ cut }, i) => cut === old?.cut || shareWithin(shapes[i], shape) >= SWALLOWED);
  const holding = lifted.filter((_, i) => shareWithin(shape, shapes[i]) >= SWALLOWED);
  if ([...within, ...holding].some((each) => hasLeft(step, each))) return { within };
  const brushed = step.brushed?.map((stroke) => (stroke.owner === old?.cut ? { ...stroke, owner: slot.cut } : stroke));
  const styled = { ...slot, colour: old?.colour, shadow: old?.shadow };
  return { within, recipe: withOutlined({ ...step, brushed }, styled, mask, within, modelOf(step).max_slots) };
}

async function liftOrRefuse(step, found, old) {
  if (!found) throw new PromptError("That would leave nothing of the object.");
  const { recipe } = await lift(step, found, old);
  if (!recipe) throw new PromptError(GONE);
  return { recipe };
}

function untouched(step, key) {
  const slot = objectWithKey(step, key);
  if (!slot) throw new PromptError("Select an object first.");
  if (!isUntouched(step, slot)) throw new PromptError(CHANGED);
  return slot;
}

/** The selector of an object with what it still carries. */
async function selectorOfWhole(step, slot) {
  const carried = carriedBy(step, slot).map(({ cut }) => cut);
  if (carried.length === 0) return isGathered(slot) ? slot.selector : { ...slot.selector, alone: true };
  const others = step.lifted.filter(({ cut }) => slot.carries.includes(cut) && !carried.includes(cut));
  return { box: slot.bounds, exclude: await Promise.all(others.map((other) => anchorOf(step, other))) };
}

/** Resolves to the recipe in which the object with that key is one slot with all that it carries. */
export async function gathered(step, key, signal) {
  const slot = objectWithKey(step, key);
  if (!slot || carriedBy(step, slot).length === 0) return step;
  const found = await ask(step, await selectorOfWhole(step, slot), key, signal);
  return (found && (await lift(step, found, slot)).recipe) || step;
}

/** Resolves to {recipe, keys}: the recipe with the picture's subject outlined, and the objects that are that subject. */
export async function withSubject(step, signal) {
  const key = newId();
  const found = await ask(step, { concept: "subject" }, key, signal).catch((error) => {
    if (error.status !== REFUSED) throw error;
  });
  const { within = [], recipe } = found ? await lift(step, found) : {};
  const members = objectsOf(step).filter((slot) => within.some(({ cut }) => cut === slot.cut));
  const carried = members.flatMap((slot) => carriedBy(step, slot));
  const keys = members.filter((slot) => !carried.includes(slot)).map((slot) => slot.key);
  // Several people stay a card each.
  return recipe && keys.length <= 1 ? { recipe, keys: [key] } : { recipe: step, keys };
}

const selecting = defineEdit("select", async (step, { selector, key }, signal) => {
  const found = await ask(step, selector, key, signal);
  // A click on the background is no mistake.
  if (!found && selector.at) return null;
  if (!found) throw new PromptError("No object was found there.");
  const { recipe } = await lift(step, found);
  // What has left may be only something that it carried.
  return recipe ? { recipe } : liftOrRefuse(step, await ask(step, { ...selector, alone: true }, key, signal));
});

/** The edit that outlines what a selector picks. */
export const outlining = (selector) => selecting("Selected an object", { selector, key: newId() });

const correcting = defineEdit("correct", async (step, { key, kind, point }, signal) => {
  const old = untouched(step, key);
  const selector = withClick(await selectorOfWhole(step, old), kind, point, await anchorOf(step, old, kind === "exclude" && point));
  return liftOrRefuse(step, await ask(step, selector, key, signal), old);
});

/** The edit that corrects an object by a click of the `kind` "include" or "exclude". */
export const correction = (key, kind, point) =>
  correcting(kind === "include" ? "Added to the selection" : "Took away from the selection", { key, kind, point });

async function narrower(step, old, point, signal) {
  const alone = { ...old.selector, alone: true };
  if (carriedBy(step, old).length > 0) return { slot: { ...old, selector: alone, carries: undefined }, mask: maskOf(step, old) };
  if (hasCompany(step, old) && !old.selector.concept) return ask(step, alone, old.key, signal);
  if (partsOfPerson(step, old).length > 0) throw new PromptError("This person is open. Click one of their parts, or its card.");
  const { at, piece = 0 } = old.selector;
  const selector = { at: point ?? at ?? (await anchorOf(step, old)), piece: hasCompany(step, old) ? 0 : piece + 1, alone: true };
  const found = await ask(step, selector, old.key, signal);
  const isPiece = found && found.slot.cut !== old.cut && (selector.piece === 0 || /p\d$/.test(found.slot.cut));
  if (!isPiece) throw new PromptError("There is no smaller piece there. Take away or the brush can trim it.");
  return found;
}

const steppingDown = defineEdit("down", async (step, { key, point }, signal) => {
  const old = untouched(step, key);
  const found = await narrower(step, old, point, signal);
  const wider = { slot: old, mask: maskOf(step, old) };
  return liftOrRefuse(step, found && { ...found, slot: { ...found.slot, wider } }, old);
});

/** The edit that leaves behind what an object carries, or else takes its next smaller piece, at a point if one is given. */
export const stepDown = (key, point) => steppingDown("Selected less", { key, point });

const steppingUp = defineEdit("up", async (step, { key }) => {
  const old = untouched(step, key);
  return old.wider ? liftOrRefuse(step, old.wider, old) : null;
});

/** The edit that takes back one `stepDown`. */
export const stepUp = (key) => steppingUp("Selected more", { key });
