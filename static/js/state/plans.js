// What each gesture would do, worked out beforehand so that it can be captioned and previewed.
//
// A plan is {edit, change, caption, targets}: one of the edits of changes.js, the same as a function from recipe to
// recipe, a caption for the drag, and the indices of the slots that it would replace. A plan that is not such an edit is
// {caption, run}. Where the server has to outline something first, `change` does nothing, so there is no preview.

import { changeOf, changes, isPure, replacedIn } from "./changes.js";
import { library } from "./library.js";
import { indicesOfGroup } from "./outlines.js";
import { personMeant } from "./people.js";
import { indicesOf, newId } from "./prompt.js";
import { selection } from "./selection.js";
import { session } from "./session.js";

const PART_NUDGE = 0.01;

/** The slot that the tools act on: the selected object, or else the part whose concept is open. */
export const currentSlot = () =>
  selection.slot ?? session.step?.prompt.find(({ concept, centre }) => !centre && concept === library.concept);

export const isBackground = ({ concept }) => concept === "background" || library.info.backgrounds.includes(concept);

export const applyPlan = ({ edit, run }) => (run ? run() : session.edit(edit));

function planOf(edit, caption, targets) {
  const change = isPure(session.step, edit) ? changeOf(edit) : (recipe) => recipe;
  return { edit, change, caption, targets };
}

/** Puts a part into the prompt. `aim` is where in the picture it is held: {point, slot}. A click has none. */
export function planPart(part, aim) {
  const name = library.nameOf(part.slots[0]);
  if (library.isObject(part.concept)) return planObject(part, name, aim);
  if (library.isOfPerson(part.concept)) return planWear(part, name, aim);
  const targets = indicesOf(session.step.prompt, part.concept);
  const edit = changes.part(`Changed ${name}`, { part, selected: selection.key, revision: session.model.revision });
  return planOf(edit, `${targets.length > 0 ? "Replace" : "Add"} ${name}`, targets);
}

function planWear({ slots: [slot] }, name, aim) {
  const { step, model } = session;
  const person = personMeant(step, aim?.slot?.centre || aim?.slot?.person ? aim.slot.key : selection.key);
  const edit = changes.wear(`Changed ${name}`, { slot, on: person?.key, revision: model.revision });
  if (!person) return planOf(edit);
  const index = step.prompt.indexOf(person);
  return planOf(edit, `${name} for ${library.nameIn(step.prompt, index)}`, [index]);
}

/** Takes a step's `alternative`. */
export function planAlternative({ person, ...slot }) {
  const part = { concept: slot.concept, slots: [{ ...slot, key: slot.id }] };
  return planPart(part, person && { slot: session.step.prompt.find(({ key }) => key === person) });
}

function planObject({ concept, slots: [slot], replaces }, name, aim) {
  const { step, model } = session;
  const args = {
    slot: { ...slot, key: newId() },
    replaces: aim ? aim.slot?.key : (replaces ?? selection.key),
    point: aim?.point,
    home: slot.centre ?? library.middleOf(concept),
    revision: model.revision,
  };
  const old = replacedIn(step, args.replaces);
  if (old) return planOf(changes.object(`Replaced ${name}`, args), `Replace ${name}`, indicesOfGroup(step, old));
  return planOf(changes.object(`Added ${name}`, args), `Add ${aim?.point ? library.arrangementOf(step).describe(step, aim.point) : name}`);
}

/** Gives the function that plans a kind of change to a slot. `argsOf` is given whatever follows the slot. */
const planner = (kind, verb, done, argsOf) => (slot, ...more) => {
  const { key, concept, centre } = slot;
  const name = library.nameOf(slot);
  const edit = changes[kind](`${done} ${name}`, { slot: { key, concept, centre }, ...argsOf?.(...more) });
  return planOf(edit, `${verb} ${name}`, [session.step.prompt.findIndex((slot) => slot.key === key)]);
};

export const planMove = planner("move", "Move", "Moved", (point) => ({ point }));

/** Moves a part that is no object, by fractions of the picture. */
export const planShift = planner("shift", "Move", "Moved", (way) => ({ way }));

const planStep = planner("nudge", "Move", "Moved", (direction) => ({ direction }));

export const planNudge = (slot, direction) =>
  slot.centre ? planStep(slot, direction) : planShift(slot, direction.map((sign) => sign * PART_NUDGE));

export const planResize = planner("resize", "Resize", "Resized", (factor) => ({ factor }));

export const planFlip = planner("flip", "Flip", "Flipped");

export const planRecolour = planner("recolour", "Recolour", "Recoloured", (colour) => ({ colour }));

export const planReset = planner("reset", "Reset", "Reset");

export const planInFront = planner("front", "Bring forward", "Brought forward");

export const planBehind = planner("behind", "Send back", "Sent back");

/** `key` is the copy's. */
export const planCopy = planner("copy", "Copy", "Copied", (key) => ({ key }));

export const planRemove = planner("remove", "Remove", "Removed", () => ({ selected: selection.key }));

export const planShadow = planner("shadow", "Switch the shadow of", "Switched the shadow of", (shadow) => ({ shadow }));
