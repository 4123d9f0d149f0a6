// Shuffle, and its menu of prompts that no training picture has.

import { api } from "../api/client.js";
import {
  PromptError, boundsOf, can, carriedBy, defineEdit, footingOf, groupOf, lockedSlots, modelOf, newSeed, objectsOf, partsOfPerson,
  promptSlot, session, shuffled
} from "../state/index.js";
import { button, byId, fill, onClick, setShown } from "../ui/elements.js";
import { anchorMenu } from "../ui/menus.js";

/** By arrangement and then by label: the options of /shuffle, of which the seed picks one. */
const MENUS = {
  scattered: {
    "Empty scene": [{ objects: 0 }],
    "1 or 2 objects": [{ objects: 1 }, { objects: 2 }],
    "7 or 8 objects": [{ objects: 7 }, { objects: 8 }],
  },
  tower: { "Empty scene": [{ objects: 0 }], "One block": [{ objects: 1 }], "Two towers": [{ towers: 2 }] },
};

const NO_LIKES = "Nothing can be shuffled: the library has no object of the same kind as these. Unlock the background to shuffle that.";
const UNNAMED = /^(kind|row)-\d/;

/** Resolves to a function from an outlined object to the concept that can replace it, if the library has its like. */
async function likesIn(step) {
  const { name, backgrounds, object_concept } = modelOf(step);
  const { concepts } = await api.concepts(name);
  // A library that knows no names was learned from things like those that have none.
  const isNameless = concepts.every((concept) => backgrounds.includes(concept.name) || UNNAMED.test(concept.name));
  const categories = [...new Set(objectsOf(step).flatMap(({ category }) => category ?? []))];
  const listings = await Promise.all(categories.map((category) => api.slots(name, category, { limit: 1 })));
  return ({ category }) => (category ? listings[categories.indexOf(category)].total > 0 && category : isNameless && object_concept);
}

/** Each object is replaced by one of its own category, and what it carries goes with it. A person with parts gets other hair. */
async function shuffledByCategory(step, seed) {
  const likeOf = await likesIn(step);
  const objects = objectsOf(step);
  const carrierOf = (slot) => objects.find((other) => carriedBy(step, other).includes(slot));
  const isReplaced = (slot) => likeOf(slot) && !step.locks.includes(slot.key) && partsOfPerson(step, slot).length === 0;
  const recipe = shuffled(step, seed, (slot) => {
    if (slot.person) return [slot.concept === "hair" ? { key: slot.key, concept: slot.concept, person: slot.person } : slot];
    if (carrierOf(slot)) return isReplaced(carrierOf(slot)) ? [] : [slot];
    const fit = footingOf({ ...slot, bounds: boundsOf(groupOf(step, slot)) });
    return [isReplaced(slot) ? { key: slot.key, concept: likeOf(slot), place: slot.centre, fit } : slot];
  });
  if (recipe.prompt.some((slot) => !step.prompt.includes(slot))) return recipe;
  throw new PromptError(NO_LIKES);
}

const shuffling = defineEdit("shuffle", async (step, { seed, options }, signal) => {
  if (step.source.outlines) return { recipe: await shuffledByCategory(step, seed) };
  const { name, object_concept } = modelOf(step);
  const locked = lockedSlots(step);
  const hasLockedObject = locked.some(({ centre }) => centre);
  if (hasLockedObject && options) throw new PromptError("Unlock the objects first: this draws new ones in new places.");
  const another = ({ key, centre }) => [{ key, concept: object_concept, place: centre }];
  if (hasLockedObject || !object_concept) return { recipe: shuffled(step, seed, another) };
  const { slots } = await api.shuffle({ model: name, seed, ...options?.[seed % options.length] }, signal);
  const fresh = (slot, index) => promptSlot(slot, `${seed}/${index}`);
  const isFree = (slot) => !locked.some(({ concept }) => concept === slot.concept);
  const prompt = [...locked, ...slots.map(fresh).filter(isFree)];
  return { recipe: { ...step, prompt, seed } };
});

const shuffle = (label, options) => session.edit(shuffling(label, { seed: newSeed(), options }));

const menuItem = ([label, options]) => button({ class: "menu-item", onclick: () => shuffle(label, options) }, label);

session.on("model", (model) => {
  // A model that takes any picture has no training pictures to be unlike.
  const menu = can(model, "outline") ? null : MENUS[model.arrangement];
  setShown("shuffle-more", menu);
  fill("shuffle-cases", Object.entries(menu ?? {}).map(menuItem));
});
onClick("shuffle", () => shuffle("Shuffled"));
anchorMenu(byId("shuffle-menu"), byId("shuffle-more"));
