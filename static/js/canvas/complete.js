// Complete: the model imagines the slots that a prompt lacks. Those are marked `imagined`, and the next press
// draws them anew around the same given slots. Changing or locking an imagined slot makes it a given one.

import { api } from "../api/client.js";
import {
  can, drawRequest, hasManyObjects, isImagined, library, lockedSlots, modelOf, newSeed, notify, session
} from "../state/index.js";
import { button, byId, fill, listItem, onClick, setShown, setText, span } from "../ui/elements.js";
import { anchorMenu } from "../ui/menus.js";
import { regionsOf } from "./regions.js";

// A scene may be whole as it is, and then some seeds add nothing.
const SCENE_TRIES = 3;

const menu = byId("complete-menu");

/** `givenOf(step)` gives the slots to keep. */
const complete = (givenOf) =>
  session.generate("Completed", async (step, signal) => {
    const given = givenOf(step);
    const unchanged = given.length === step.prompt.length && given.every((slot) => step.prompt.includes(slot));
    for (let tries = hasManyObjects(modelOf(step)) ? SCENE_TRIES : 1; tries > 0; tries--) {
      const recipe = { ...step, prompt: given, seed: newSeed() };
      const reply = await api.complete(drawRequest(recipe), signal);
      const added = reply.slots.slice(given.length);
      if (added.length === 0 && (unchanged || tries > 1)) continue;
      const imagined = added.map(({ concept }, index) => ({ key: `${recipe.seed}/${index}`, concept, imagined: true }));
      return { recipe: { ...recipe, prompt: [...given, ...imagined] }, reply };
    }
    if (step.id !== session.step.id) return null;
    setShown("nothing-missing", true);
    menu.togglePopover(true);
    return null;
  });

/** Starts afresh from the locked slots. `withGiven(recipe)` adds the slots to start from to a recipe of those alone. */
const startFrom = (withGiven) =>
  complete((step) => {
    const locked = lockedSlots(step);
    const { prompt } = withGiven({ ...step, prompt: locked });
    const names = prompt.filter((slot) => locked.includes(slot)).map((slot) => library.nameIn(step.prompt, step.prompt.indexOf(slot)));
    if (names.length > 0) notify(`Locked, and so kept as well: ${names.join(", ")}. Unlock a card to have it imagined.`);
    return prompt;
  });

export const planComplete = (withGiven) => ({ caption: "Start from this", run: () => startFrom(withGiven) });

export const planCompleteFromSlot = (slot) =>
  planComplete((recipe) => ({ ...recipe, prompt: [{ ...slot, imagined: false }, ...recipe.prompt.filter(({ key }) => key !== slot.key)] }));

async function listStartingSlots() {
  const { step } = session;
  const regions = await regionsOf(step);
  const items = step.prompt.map((slot, index) => {
    const title = library.nameIn(step.prompt, index);
    const attributes = { title, "aria-label": `Start from ${title}`, onclick: planCompleteFromSlot(slot).run };
    return listItem(button(attributes, span("cut-out", regions.cutOut([index]))));
  });
  fill("starting-slots", items);
  if (!byId("nothing-missing").hidden) items[0].firstChild.focus();
}

onClick("complete", () => complete((step) => step.prompt.filter((slot) => !isImagined(step, slot))));
onClick("from-nothing", () => startFrom((recipe) => recipe));
anchorMenu(menu, byId("complete-more"));
menu.addEventListener("beforetoggle", ({ newState }) => {
  if (newState === "open") listStartingSlots();
  else setShown("nothing-missing", false);
});

session.on("change", () => {
  const { step, model } = session;
  setShown("complete-buttons", can(model, "complete"));
  setText("complete-label", step?.prompt.some((slot) => isImagined(step, slot)) ? "Complete again" : "Complete");
});
