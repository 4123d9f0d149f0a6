// Has the server outline what was pointed at, in the source picture, which makes it an object of the prompt.

import { api } from "../api/client.js";
import {
  PromptError, cutSlot, defineEdit, hasLeft, isUntouched, modelOf, newId, objectWithKey, selection, session, withClick, withOutlined
} from "../state/index.js";
import { anchorIn, shapeOf, shareWithin, smallMask } from "./masks.js";

// An object that lies this much within another is a part of it, or the same.
const SWALLOWED = 0.6;
const CHANGED = "Only an object that is still as the picture had it can be outlined anew. Undo its changes first.";
const GONE = "That takes in an object that has been moved, changed or removed. Undo that first.";

/** Resolves to {recipe}, or else to {problem} for the user. `old` is the object that is being corrected, if any. */
async function outline(step, { selector, key, old }, signal) {
  const { source, lifted } = step;
  const reply = await api.select({ model: modelOf(step).name, image: source.picture, target: selector }, signal);
  if (!reply.slots[0].centre) return { problem: old ? "That would leave nothing of the object." : "No object was found there." };
  const mask = await smallMask(reply.slots[0].mask);
  const [shape, ...shapes] = await Promise.all([mask, ...lifted.map((each) => each.mask)].map(shapeOf));
  const replaced = lifted.filter(({ cut }, i) => cut === old?.cut || shareWithin(shapes[i], shape) >= SWALLOWED);
  const holding = lifted.filter((_, i) => shareWithin(shape, shapes[i]) >= SWALLOWED);
  if ([...replaced, ...holding].some((each) => hasLeft(step, each))) return { problem: GONE };
  const slot = { ...cutSlot(reply.slots[0], key, selector), origin: source.id, colour: old?.colour };
  const brushed = step.brushed?.map((stroke) => (stroke.owner === old?.cut ? { ...stroke, owner: slot.cut } : stroke));
  const recipe = withOutlined({ ...step, brushed }, slot, mask, replaced, modelOf(step).max_slots);
  return { recipe };
}

function orRefuse({ recipe, problem }) {
  if (problem) throw new PromptError(problem);
  return { recipe };
}

/** A click on the background is no mistake. */
const selecting = defineEdit("select", async (step, { selector, key }, signal) => {
  const outlined = await outline(step, { selector, key }, signal);
  return selector.at && !outlined.recipe ? null : orRefuse(outlined);
});

/** The edit that outlines what a selector picks. */
export const outlining = (selector) => selecting("Selected an object", { selector, key: newId() });

/** Selects that. Resolves to whether it is only the background. */
export function select(selector) {
  const edit = outlining(selector);
  selection.setOnArrival(edit.args.key);
  return session.edit(edit);
}

const correcting = defineEdit("correct", async (step, { key, kind, point }, signal) => {
  const old = objectWithKey(step, key);
  if (!old) throw new PromptError("Select an object first.");
  if (!isUntouched(step, old)) throw new PromptError(CHANGED);
  const { mask } = step.lifted.find(({ cut }) => cut === old.cut);
  const anchor = anchorIn(await shapeOf(mask), kind === "exclude" && point) ?? old.centre;
  return orRefuse(await outline(step, { selector: withClick(old.selector, kind, point, anchor), key, old }, signal));
});

/** The edit that corrects an object by a click of the `kind` "include" or "exclude". */
export const correction = (key, kind, point) =>
  correcting(kind === "include" ? "Added to the selection" : "Took away from the selection", { key, kind, point });

/** Corrects the selected object. The click before this one may have yet to select it. */
export function correct(kind, point) {
  const key = session.picture.edits.findLast((edit) => edit.kind === "select")?.args.key ?? selection.key;
  session.edit(correction(key, kind, point));
}
