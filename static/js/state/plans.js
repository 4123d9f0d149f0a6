// What each gesture would do, worked out beforehand so that it can be captioned and previewed.
//
// A plan is {label, caption, change, targets}: a name for the history, a caption for the drag, a pure function from
// recipe to recipe, and the indices of the slots that it would replace. A plan that is not a plain edit is
// {caption, run}. One that `mustShow` adds no step unless the picture looks different.

import { mirrored, recoloured, rescaled, shifted, unadjusted } from "./adjustments.js";
import { behind, copied, flipped, inFront, resized } from "./cutouts.js";
import { library } from "./library.js";
import { can, modelOf } from "./models.js";
import { objectWithKey } from "./objects.js";
import { indicesOf, newId, withPart, withoutSlot } from "./prompt.js";
import { selection } from "./selection.js";
import { session } from "./session.js";

const PART_NUDGE = 0.01;

/** The slot that the tools act on: the selected object, or else the part whose concept is open. */
export const currentSlot = () =>
  selection.slot ?? session.step?.prompt.find(({ concept, centre }) => !centre && concept === library.concept);

export const isBackground = ({ concept }) => concept === "background" || library.info.backgrounds.includes(concept);

export function applyPlan({ label, change, run, mustShow }) {
  if (run) return run();
  // The rules for placing objects arrive with the concepts.
  const ready = library.model?.arrangement && !library.info.placement && library.loaded;
  return session.edit(label, change, { ready, mustShow });
}

/** Puts a part into the prompt. `aim` is where in the picture it is held: {point, slot}. A click has none. */
export function planPart(part, aim) {
  const name = library.label(part.concept);
  if (library.isObject(part.concept)) return planObject(part, name, aim);
  const targets = indicesOf(session.step.prompt, part.concept);
  return {
    label: `Changed ${name}`,
    caption: `${targets.length > 0 ? "Replace" : "Add"} ${name}`,
    change: (recipe) => withPart(recipe, part, modelOf(recipe).max_slots),
    targets,
  };
}

function planObject({ concept, slots, replaces }, name, aim) {
  const { step } = session;
  const slot = { ...slots[0], key: newId() };
  const key = aim ? aim.slot?.key : (replaces ?? selection.key);
  const targetIn = (recipe) => objectWithKey(recipe, key) ?? library.arrangementOf(recipe).displaced(recipe);
  const home = slot.centre ?? library.middleOf(concept);
  const change = (recipe) => {
    const old = targetIn(recipe);
    if (old) return library.arrangementOf(recipe).replace(recipe, old, slot);
    return library.arrangementOf(recipe).add(recipe, slot, aim?.point, home);
  };
  const old = targetIn(step);
  if (old) return { label: `Replaced ${name}`, caption: `Replace ${name}`, change, targets: [step.prompt.indexOf(old)] };
  return { label: `Added ${name}`, caption: `Add ${aim?.point ? library.arrangementOf(step).describe(step, aim.point) : name}`, change };
}

/** `change(recipe, slot)` is given the slot as it is by then: an earlier edit may have moved, swapped or removed it. */
function planForSlot({ concept, key, centre }, verb, change, done = `${verb}d`) {
  const name = library.label(concept);
  return {
    label: `${done} ${name}`,
    caption: `${verb} ${name}`,
    change: (recipe) => {
      const isHeir = (each) => !centre && !each.centre && each.concept === concept;
      const slot = recipe.prompt.find((each) => each.key === key) ?? recipe.prompt.find(isHeir);
      return slot ? change(recipe, slot) : recipe;
    },
    targets: [session.step.prompt.findIndex((slot) => slot.key === key)],
  };
}

/** The server may hold an object back at the edge of where it can stand. */
const planForObjectMove = (slot, move) => ({
  ...planForSlot(slot, "Move", (recipe, object) => move(library.arrangementOf(recipe), recipe, object)),
  mustShow: true,
});

export const planMove = (slot, point) => planForObjectMove(slot, (rules, recipe, object) => rules.move(recipe, object, point));

/** Moves a part that is no object, by fractions of the picture. */
export const planShift = (slot, way) => planForSlot(slot, "Move", (recipe, part) => shifted(recipe, part, way));

export function planNudge(slot, direction) {
  if (!slot.centre) return planShift(slot, direction.map((sign) => sign * PART_NUDGE));
  return planForObjectMove(slot, (rules, recipe, object) => rules.nudge(recipe, object, direction));
}

const cutsOut = (recipe) => can(modelOf(recipe), "transform");

export const planResize = (slot, factor) =>
  planForSlot(slot, "Resize", (recipe, each) => (cutsOut(recipe) ? resized : rescaled)(recipe, each, factor));

export const planFlip = (slot) =>
  planForSlot(slot, "Flip", (recipe, each) => (cutsOut(recipe) ? flipped : mirrored)(recipe, each), "Flipped");

export const planRecolour = (slot, colour) =>
  planForSlot(slot, "Recolour", (recipe, each) => recoloured(recipe, each, colour), "Recoloured");

export const planReset = (slot) => planForSlot(slot, "Reset", unadjusted, "Reset");

export const planInFront = (slot) => planForSlot(slot, "Bring forward", inFront, "Brought forward");

export const planBehind = (slot) => planForSlot(slot, "Send back", behind, "Sent back");

/** `key` is the copy's. */
export const planCopy = (slot, key) =>
  planForSlot(slot, "Copy", (recipe, object) => copied(recipe, object, key, modelOf(recipe).max_slots), "Copied");

export function planRemove(slot) {
  const plan = planForSlot(slot, "Remove", (recipe, object) => library.arrangementOf(recipe).remove(recipe, object));
  return slot.centre ? plan : { ...plan, change: (recipe) => withoutSlot(recipe, slot.key) };
}
