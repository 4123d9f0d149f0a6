// Shuffle, and its menu of prompts that no training picture has.

import { api } from "../api/client.js";
import { byId, element } from "../ui/elements.js";
import { anchorMenu } from "../ui/menus.js";
import { objectsOf } from "../state/objects.js";
import { PromptError, newSeed, shuffled } from "../state/prompt.js";
import { promptSlot } from "../state/steps.js";

const EMPTY = ["Empty scene", () => ({ objects: 0 })];
const CASES = {
  scattered: [
    EMPTY,
    ["1 or 2 objects", (seed) => ({ objects: 1 + (seed % 2) })],
    ["7 or 8 objects", (seed) => ({ objects: 7 + (seed % 2) })],
  ],
  tower: [EMPTY, ["One block", () => ({ objects: 1 })], ["Two towers", () => ({ towers: 2 })]],
};

export function mountShuffling(session) {
  function shuffle(label, optionsOf) {
    const seed = newSeed();
    return session.invent(label, async (step, signal) => {
      const locked = step.prompt.filter(({ key }) => step.locks.includes(key));
      const pinned = objectsOf({ prompt: locked }).length > 0;
      if (pinned && optionsOf) throw new PromptError("Unlock the objects first: this draws new ones in new places.");
      if (pinned || !session.model.thing) return { recipe: shuffled(step, seed, session.model.thing) };
      const drawn = await api.shuffle({ model: step.source.model, seed, ...optionsOf?.(seed) }, signal);
      const prompt = drawn.slots.map(
        (slot, index) => locked.find(({ concept }) => concept === slot.concept) ?? promptSlot(slot, `${seed}/${index}`),
      );
      return { recipe: { ...step, prompt, seed } };
    });
  }

  const itemOf = ([label, optionsOf]) =>
    element("button", { type: "button", class: "menu-item", onclick: () => shuffle(label, optionsOf) }, label);

  let shown = null;
  session.addEventListener("step", () => {
    if (session.model === shown) return;
    shown = session.model;
    const cases = CASES[shown.arrangement] ?? [];
    byId("shuffle-more").hidden = cases.length === 0;
    byId("shuffle-cases").replaceChildren(...cases.map(itemOf));
  });
  byId("shuffle").addEventListener("click", () => shuffle("Shuffled"));
  anchorMenu(byId("shuffle-menu"), byId("shuffle-more"));
}
