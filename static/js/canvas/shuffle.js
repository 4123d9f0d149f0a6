// Shuffle, and its menu of prompts that no training picture has.

import { api } from "../api/client.js";
import { PromptError, can, defineEdit, footingOf, lockedSlots, modelOf, newSeed, promptSlot, session, shuffled } from "../state/index.js";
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

const shuffling = defineEdit("shuffle", async (step, { seed, options }, signal) => {
  const { name, object_concept } = modelOf(step);
  const locked = lockedSlots(step);
  const hasLockedObject = locked.some(({ centre }) => centre);
  if (hasLockedObject && options) throw new PromptError("Unlock the objects first: this draws new ones in new places.");
  // The places of a library picture would make no sense on the background of any other.
  const keepsPlaces = hasLockedObject || !object_concept || (step.source.outlines && locked.length > 0);
  if (keepsPlaces) return { recipe: shuffled(step, seed, object_concept, footingOf) };
  const { slots } = await api.shuffle({ model: name, seed, ...options?.[seed % options.length] }, signal);
  const fresh = (slot, index) => ({ ...promptSlot(slot, `${seed}/${index}`), fit: footingOf(slot) ?? undefined });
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
