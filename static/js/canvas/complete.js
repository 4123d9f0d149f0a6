// Complete: the model imagines the slots that a prompt lacks. Those are marked `imagined`, and the next press
// draws them anew around the same given slots. Changing or locking an imagined slot makes it a given one.

import { api } from "../api/client.js";
import {
  can, changed, defineEdit, drawRequest, hasManyObjects, isImagined, library, lockedSlots, modelOf, newSeed, notify, session,
  withoutOrphans
} from "../state/index.js";
import { button, byId, fill, listItem, onClick, setShown, setText, span } from "../ui/elements.js";
import { anchorMenu } from "../ui/menus.js";
import { regionsOf } from "./regions.js";

// A scene may be whole as it is, and then some seeds add nothing.
const SCENE_TRIES = 3;

const menu = byId("complete-menu");

/** The locked slots, with a `slot` of the prompt or with what an `edit` adds to them. */
async function startingSlots(step, { slot, edit }) {
  const locked = lockedSlots(step);
  let prompt = edit ? (await changed({ ...step, prompt: locked }, edit)).recipe.prompt : locked;
  if (slot) prompt = [{ ...slot, imagined: false }, ...prompt.filter(({ key }) => key !== slot.key)];
  const names = prompt.filter((each) => locked.includes(each)).map((each) => library.nameIn(step.prompt, step.prompt.indexOf(each)));
  if (names.length > 0) notify(`Locked, and so kept as well: ${names.join(", ")}. Unlock a card to have it imagined.`);
  return prompt;
}

const completion = defineEdit("complete", async (step, { start }, signal) => {
  const wanted = start ? await startingSlots(step, start) : step.prompt.filter((slot) => !isImagined(step, slot));
  const given = withoutOrphans({ prompt: wanted }).prompt;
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

/** With a `start` (see `startingSlots`), it starts afresh. */
const complete = (start) => session.edit(completion("Completed", { start }));

export const planComplete = (start) => ({ caption: "Start from this", run: () => complete(start) });

async function listStartingSlots() {
  const { step } = session;
  const regions = await regionsOf(step);
  const items = step.prompt.map((slot, index) => {
    const title = library.nameIn(step.prompt, index);
    const attributes = { title, "aria-label": `Start from ${title}`, onclick: planComplete({ slot }).run };
    return listItem(button(attributes, span("cut-out", regions.cutOut([index]))));
  });
  fill("starting-slots", items);
  if (!byId("nothing-missing").hidden) items[0].firstChild.focus();
}

onClick("complete", () => complete());
onClick("from-nothing", () => complete({}));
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
