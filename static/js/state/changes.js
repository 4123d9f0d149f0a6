// The edits that are pure changes to a recipe, which can therefore be previewed too.

import { mirrored, recoloured, shifted, unadjusted, withStroke, withoutStrokes } from "./adjustments.js";
import { withoutBystanders } from "./backgrounds.js";
import { behind, copied, inFront, recut, resized, withShadow } from "./cutouts.js";
import { defineEdit } from "./edits.js";
import { library } from "./library.js";
import { modelOf } from "./models.js";
import { objectWithKey } from "./objects.js";
import { carriedBy, showsOwnBackground } from "./outlines.js";
import { gathered } from "./outlining.js";
import { opened, wearing, withoutOrphans } from "./people.js";
import { PromptError, withPart, withSetting, withoutSlot } from "./prompt.js";

// The server may hold an object back at the edge of where it can stand.
const MUST_SHOW = ["move", "nudge"];
// These act on an object and what it carries as one slot.
const GATHERING = ["move", "nudge", "resize", "flip", "copy", "front", "behind"];

const rulesOf = (recipe) => library.arrangementOf(recipe);

/** `change` is given the slot as it is by then: an earlier edit may have moved, swapped or removed it. */
const ofSlot = (change) => (recipe, args) => {
  const { key, concept, centre } = args.slot;
  const isHeir = (each) => !centre && !each.centre && each.concept === concept;
  const slot = recipe.prompt.find((each) => each.key === key) ?? recipe.prompt.find(isHeir);
  return slot ? change(recipe, slot, args) : recipe;
};

/** A donor's slots, and a concept that is gone, mean nothing to another `revision` of the model than they were picked in. */
function checkPicked(recipe, { concept, origin }, revision) {
  const { source } = recipe;
  const isGone = source.ids && !(concept in source.ids.original);
  if (revision !== modelOf(recipe).revision && (origin || isGone)) {
    throw new PromptError("The model has changed since you picked that part. Pick it again.");
  }
}

/** The object that a new one replaces, if any. */
export const replacedIn = (recipe, key) => objectWithKey(recipe, key) ?? rulesOf(recipe).displaced(recipe);

/** By kind, a function from a recipe and the edit's `args` to a recipe. */
const CHANGES = {
  part(recipe, { part, revision }) {
    checkPicked(recipe, part.slots[0], revision);
    return withPart(recipe, part, modelOf(recipe).max_slots);
  },
  object(recipe, { slot, replaces, point, home, revision }) {
    checkPicked(recipe, slot, revision);
    const old = replacedIn(recipe, replaces);
    return old ? rulesOf(recipe).replace(recipe, old, slot) : rulesOf(recipe).add(recipe, slot, point, home);
  },
  wear(recipe, { slot, on, revision }) {
    checkPicked(recipe, slot, revision);
    return wearing(recipe, on, slot, modelOf(recipe).max_slots);
  },
  open: (recipe, { on }) => opened(recipe, on, modelOf(recipe).max_slots),
  move: ofSlot((recipe, slot, { point }) => rulesOf(recipe).move(recipe, slot, point)),
  nudge: ofSlot((recipe, slot, { direction }) => rulesOf(recipe).nudge(recipe, slot, direction)),
  shift: ofSlot((recipe, slot, { way }) => shifted(recipe, slot, way)),
  resize: ofSlot((recipe, slot, { factor }) => resized(recipe, slot, factor)),
  flip: ofSlot(mirrored),
  recolour: ofSlot((recipe, slot, { colour }) => recoloured(recipe, slot, colour)),
  reset: ofSlot(unadjusted),
  front: ofSlot(inFront),
  behind: ofSlot(behind),
  copy: ofSlot((recipe, slot, { key }) => copied(recipe, slot, key, modelOf(recipe).max_slots)),
  remove: ofSlot((recipe, slot) => (slot.centre ? rulesOf(recipe).remove(recipe, slot) : withoutSlot(recipe, slot.key))),
  shadow: ofSlot((recipe, slot, { shadow }) => withShadow(recipe, slot, shadow)),
  recut: (recipe, { old, slot }) => recut(recipe, old, slot),
  stroke: (recipe, { mask, stroke }) => withStroke(recipe, mask, stroke),
  unbrush: (recipe, { mask }) => withoutStrokes(recipe, mask),
  setting: (recipe, { name, value }) => withSetting(recipe, name, value),
};

function endsBackground(recipe, { kind, args }) {
  const isOfBackground = kind === "part" || (kind === "remove" && modelOf(recipe).backgrounds.includes(args.slot.concept));
  return isOfBackground && recipe.source.outlines && showsOwnBackground(recipe);
}

function mustGather(recipe, { kind, args }) {
  const slot = GATHERING.includes(kind) && objectWithKey(recipe, args.slot.key);
  return slot && carriedBy(recipe, slot).length > 0;
}

/** Whether `changeOf` is all that an edit does to a recipe. Otherwise the server has to outline something first. */
export const isPure = (recipe, edit) => !endsBackground(recipe, edit) && !mustGather(recipe, edit);

/** Resolves to {recipe, news}: what one of these edits makes of a step, and anything to say of it. */
export async function changed(step, edit, signal) {
  const { kind, args } = edit;
  await library.loadRules(modelOf(step));
  if (endsBackground(step, edit)) {
    const { recipe, news } = await withoutBystanders(step, args.selected, signal);
    return { recipe: CHANGES[kind](recipe, args), news };
  }
  if (!mustGather(step, edit)) return { recipe: CHANGES[kind](step, args) };
  const recipe = await gathered(step, args.slot.key, signal);
  // The point is for the middle of the object alone.
  const [own, whole] = [step, recipe].map((each) => objectWithKey(each, args.slot.key).centre);
  return { recipe: CHANGES[kind](recipe, { ...args, point: args.point?.map((at, axis) => at + whole[axis] - own[axis]) }) };
}

const proposerOf = (kind) => async (step, args, signal) => {
  const proposal = await changed(step, { kind, args }, signal);
  return proposal.recipe === step ? null : { ...proposal, mustShow: MUST_SHOW.includes(kind) };
};

/** By kind, the function that makes such an edit: see edits.js. */
export const changes = Object.fromEntries(Object.keys(CHANGES).map((kind) => [kind, defineEdit(kind, proposerOf(kind))]));

/** One of these edits, as a function from recipe to recipe. */
export const changeOf = ({ kind, args }) => (recipe) => withoutOrphans(CHANGES[kind](recipe, args));
