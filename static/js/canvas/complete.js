// Complete: the model imagines the slots that a prompt lacks. Those are marked `imagined`, and the next press
// draws them anew around the same given slots. Changing or locking an imagined slot makes it a given one.

import { api } from "../api/client.js";
import { can, drawRequest, hasManyObjects, isImagined, library, newSeed, session } from "../state/index.js";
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
    for (let tries = hasManyObjects(session.model) ? SCENE_TRIES : 1; tries > 0; tries--) {
      const recipe = { ...step, prompt: given, seed: newSeed() };
      const reply = await api.complete(drawRequest(recipe), signal);
      const added = reply.slots.slice(given.length);
      if (added.length === 0 && (unchanged || tries > 1)) continue;
      const imagined = added.map(({ concept }, index) => ({ key: `${recipe.seed}/${index}`, concept, imagined: true }));
      return { recipe: { ...recipe, prompt: [...given, ...imagined] }, reply };
    }
    setShown("nothing-missing", true);
    menu.togglePopover(true);
    return null;
  });

/** The plan that starts afresh from the slots of `givenOf(step)`. */
export const planComplete = (givenOf) => ({ caption: "Start from this", run: () => complete(givenOf) });

export const planCompleteFromSlot = (slot) => planComplete(() => [{ ...slot, imagined: false }]);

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
onClick("from-nothing", () => complete(() => []));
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
