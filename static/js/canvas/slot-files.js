// Takes one slot out of the picture: into the library, or into a transparent PNG.

import { toBlob } from "../api/base64.js";
import { api } from "../api/client.js";
import { attempt, indicesOf, isUntouched, library, notify, selection, session, stemOf } from "../state/index.js";
import { byId, onClick, setShown, setText } from "../ui/elements.js";
import { download, exported } from "../ui/export.js";
import { panel } from "../ui/panel.js";
import { regionsOf } from "./regions.js";

/** The selector that picks a slot in the step's own picture. */
async function selectorIn(step, index) {
  const { concept, centre } = step.prompt[index];
  const alone = concept && !centre && indicesOf(step.prompt, concept).length === 1;
  // Of several people, a concept would pick the largest.
  return alone && !(step.source.people?.length > 1) ? { concept } : { at: (await regionsOf(step)).inside(index) };
}

/** The request that keeps a slot: a picture that shows it, the selector that picks it there, and which person has it. */
async function keepRequest(step, index) {
  const { concept, donor, selector } = step.prompt[index];
  const { ids, original, at } = donor ?? step.source;
  // A slot that keeps its pixels is best taken from its own file, where nothing covers it.
  if (selector) return { image: original, selector };
  if (ids) return { image: original, selector: { concept }, at };
  return { image: step.picture, selector: await selectorIn(step, index) };
}

export const keepSlot = (step, index) =>
  attempt("Could not keep the slot", async () => {
    const { concept } = await api.keep(step.source.model, await keepRequest(step, index));
    await library.reload();
    panel.browsedKey = null;
    library.open(concept);
    panel.show("library");
    notify(`Kept in your library, under ${library.label(concept)}.`);
  });

async function slotPng(step, slot) {
  const { model, original, outlines } = step.source;
  const cutOut = async (image, target) => (await api.cutout({ model, image, target })).image;
  if (!outlines) return cutOut(await exported(step, { recipe: false }), await selectorIn(step, step.prompt.indexOf(slot)));
  if (isUntouched(step, slot)) return cutOut(original, slot.selector);
  // With no background, the picture is transparent.
  return exported({ ...step, prompt: [slot] }, { recipe: false });
}

/** `control` is the button that asked for it. */
export const exportSlot = (key, control) =>
  download(control, async (step) => {
    const slot = step.prompt.find((each) => each.key === key);
    if (!slot) throw new Error("That part is no longer in the picture.");
    const part = library.nameIn(step.prompt, step.prompt.indexOf(slot)).toLowerCase().replaceAll(" ", "-");
    return { name: `${stemOf(step)}-${part}.png`, file: toBlob(await slotPng(step, slot)) };
  });

/** The slot that the menu offers: the selected object, or else the open concept's part. */
const offered = () => selection.slot ?? session.step.prompt.find(({ concept, centre }) => !centre && concept === library.concept);

byId("more").addEventListener("beforetoggle", () => {
  const slot = session.step && offered();
  setShown("export-part", slot);
  if (slot) setText("export-part-name", library.nameIn(session.step.prompt, session.step.prompt.indexOf(slot)));
});
onClick("export-part", ({ currentTarget }) => {
  exportSlot(offered()?.key, currentTarget);
  byId("more").hidePopover();
});
