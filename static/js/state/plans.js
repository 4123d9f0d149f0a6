// What each gesture would do, worked out before it is done so that it can be captioned and previewed.
//
// A plan is {label, caption, change, lit}: a name for the history, words for the thing being dragged, a pure
// function from recipe to recipe, and the indices of the slots that it would replace.

import { objectNamed } from "./objects.js";
import { indicesOf, withPart, withoutSlot } from "./prompt.js";
import { newId } from "./reading.js";

export class Plans {
  #session;
  #shelf;
  #selection;

  constructor(session, shelf, selection) {
    this.#session = session;
    this.#shelf = shelf;
    this.#selection = selection;
  }

  /** `aim` is where in the picture the part is held: {point, slot}. A click has none. */
  wear(part, aim) {
    if (this.#shelf.isObject(part.concept)) return this.#put(part, aim);
    const [name, lit] = [this.#shelf.label(part.concept), indicesOf(this.#session.step.prompt, part.concept)];
    return {
      label: `Changed ${name}`,
      caption: `${lit.length > 0 ? "Replace" : "Add"} ${name}`,
      change: (recipe) => withPart(recipe, part, this.#session.model.max_slots),
      lit,
    };
  }

  #put({ concept, slots: [given], replaces }, aim) {
    const { step } = this.#session;
    const { arrangement } = this.#shelf;
    const [name, slot] = [this.#shelf.label(concept), { ...given, key: newId() }];
    const key = aim ? aim.slot?.key : (replaces ?? this.#selection.key);
    const targetIn = (recipe) => objectNamed(recipe, key) ?? arrangement.displaced(recipe);
    const change = (recipe) => {
      const old = targetIn(recipe);
      if (old) return arrangement.replace(recipe, old, slot);
      return arrangement.add(recipe, slot, aim?.point, slot.centre ?? this.#shelf.middleOf(concept));
    };
    const old = targetIn(step);
    if (old) return { label: `Replaced ${name}`, caption: `Replace ${name}`, change, lit: [step.prompt.indexOf(old)] };
    return { label: `Added ${name}`, caption: `Add ${aim?.point ? arrangement.describe(step, aim.point) : name}`, change, lit: [] };
  }

  /** By the time that a change is made, an earlier one may have moved or removed its object. */
  #ofObject(slot, [verb, past], change) {
    const name = this.#shelf.label(slot.concept);
    return {
      label: `${past} ${name}`,
      caption: `${verb} ${name}`,
      change: (recipe) => (objectNamed(recipe, slot.key) ? change(recipe, objectNamed(recipe, slot.key)) : recipe),
      lit: [this.#session.step.prompt.findIndex(({ key }) => key === slot.key)],
    };
  }

  move(slot, point) {
    return this.#ofObject(slot, ["Move", "Moved"], (recipe, now) => this.#shelf.arrangement.move(recipe, now, point));
  }

  nudge(slot, direction) {
    return this.#ofObject(slot, ["Move", "Moved"], (recipe, now) => this.#shelf.arrangement.nudge(recipe, now, direction));
  }

  remove(slot) {
    const plan = this.#ofObject(slot, ["Remove", "Removed"], (recipe, now) => this.#shelf.arrangement.remove(recipe, now));
    return slot.centre ? plan : { ...plan, change: (recipe) => withoutSlot(recipe, slot.key) };
  }
}
