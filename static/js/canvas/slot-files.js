// Takes one slot out of the picture: into the library, or into a transparent PNG.

import { toBlob } from "../api/base64.js";
import { api } from "../api/client.js";
import {
  attempt, currentSlot, gathered, indicesOf, isGathered, isMoved, isStale, isUntouched, library, modelOf, notify, ownerOf,
  partsOfPerson, refreshModels, session, stemOf, strokesOf
} from "../state/index.js";
import { byId, onClick, setShown, setText } from "../ui/elements.js";
import { download, exported } from "../ui/export.js";
import { panel } from "../ui/panel.js";
import { agreesToShare, libraryName } from "../ui/sharing.js";
import { regionsOf } from "./regions.js";
import { maskIdOf, masksOf, sheetOf } from "./sheets.js";

/** The selector that picks a slot in the step's own picture. */
async function selectorIn(step, index) {
  const { concept, centre } = step.prompt[index];
  const alone = concept && !centre && indicesOf(step.prompt, concept).length === 1;
  // Of several people, a concept would pick the largest.
  return alone && !(step.source.people?.length > 1) ? { concept } : { at: (await regionsOf(step)).inside(index) };
}

/** Resolves to [step, slot], in which the slot with that key has all that it carries. */
async function asWhole(step, key) {
  const whole = await gathered(step, key);
  return [whole, whole.prompt.find((slot) => slot.key === key)];
}

/** A selector that picks no more than the slot shows. */
const exactly = (slot) => ({ ...slot.selector, alone: (slot.centre && !isGathered(slot)) || undefined });

/** The request that keeps a slot: a picture that shows it, the selector that picks it there, and which person has it. */
async function keepRequest(step, slot) {
  const index = step.prompt.indexOf(slot);
  const { concept, donor, selector } = slot;
  const strokes = strokesOf(step, slot);
  const { ids, original, at, frame } = donor ?? step.source;
  // A slot that keeps its pixels is best taken from its own file, where nothing covers it.
  if (selector) return { image: original, selector: { ...exactly(slot), strokes } };
  if (ids) return { image: original, selector: { concept, strokes }, at };
  if (!strokes && !isMoved(slot) && !slot.colour) return { image: step.picture, frame, selector: await selectorIn(step, index) };
  // The model would misread a part that has been moved, trimmed or recoloured.
  const sheet = await sheetOf(step, masksOf(step).find(({ id }) => id === maskIdOf(step, slot)));
  return { image: sheet.picture, frame, selector: { ...(await selectorIn({ ...step, ...sheet }, sheet.indices[0])), strokes } };
}

/** What is the library's is in the library already. */
export const isKeepable = ({ id, person, selector }) => !id && !(person && !selector);

export async function keepSlot(step, index) {
  if (!(await agreesToShare("Keep this slot for everyone?", "see it", "Keep"))) return;
  attempt("Could not keep the slot", async () => {
    const { key, colour } = step.prompt[index];
    await refreshModels();
    if (isStale(step)) throw new Error("The model has changed. Choose the slot again.");
    const { concept } = await api.keep(modelOf(step).name, { ...(await keepRequest(...(await asWhole(step, key)))), colour });
    await library.reload();
    panel.browsedKey = null;
    library.open(concept);
    panel.show("library");
    notify(`Kept in ${libraryName()}, under ${library.label(concept)}.`);
  });
}

async function slotPng(step, slot) {
  const { original, outlines, frame } = step.source;
  const cutOut = async (image, target) => (await api.cutout({ model: modelOf(step).name, image, frame, target })).image;
  // Strokes fit the result only where the slot is still in its own picture's place.
  const strokes = ownerOf(step, slot) !== undefined && !isMoved(slot) ? strokesOf(step, slot) : undefined;
  if (slot.person) {
    const at = (await regionsOf(step)).inside(step.prompt.indexOf(slot));
    return cutOut(await exported(step, { recipe: false }), { concept: slot.concept, at });
  }
  if (!outlines) {
    return cutOut(await exported(step, { recipe: false }), { ...(await selectorIn(step, step.prompt.indexOf(slot))), strokes });
  }
  const parts = partsOfPerson(step, slot);
  if (isUntouched(step, slot) && !slot.colour && parts.length === 0) return cutOut(original, { ...exactly(slot), strokes });
  // With no background, the picture is transparent.
  return exported({ ...step, prompt: [slot, ...parts] }, { recipe: false });
}

/** `control` is the button that asked for it. */
export const exportSlot = (key, control) =>
  download(control, async (step) => {
    const slot = step.prompt.find((each) => each.key === key);
    if (!slot) throw new Error("That part is no longer in the picture.");
    const part = library.nameIn(step.prompt, step.prompt.indexOf(slot)).toLowerCase().replaceAll(" ", "-");
    return { name: `${stemOf(step)}-${part}.png`, file: toBlob(await slotPng(...(await asWhole(step, key)))) };
  });

byId("more").addEventListener("beforetoggle", () => {
  const slot = currentSlot();
  setShown("export-part", slot);
  if (slot) setText("export-part-name", library.nameIn(session.step.prompt, session.step.prompt.indexOf(slot)));
});
onClick("export-part", ({ currentTarget }) => {
  exportSlot(currentSlot()?.key, currentTarget);
  byId("more").hidePopover();
});
