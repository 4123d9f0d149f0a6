// A second picture, whose parts can be dragged across.

import { pngUrl, toBase64 } from "../api/base64.js";
import { regionsOf } from "../canvas/regions.js";
import {
  Emitter, boundsOf, can, groupOf, hasPixelSlots, indicesOf, indicesOfGroup, isStale, keepTrying, library, loadDonor, modelOf, notify,
  ownPartId, pictures, readFile, saveDonor, session, strokesOf
} from "../state/index.js";
import { donorPictures } from "../ui/comparison.js";
import { button, byId, fill, listItem, onClick, setShown, setText, span } from "../ui/elements.js";
import { clearError } from "../ui/notices.js";
import { panel } from "../ui/panel.js";
import { showPeople } from "../ui/people.js";
import { showReading } from "../ui/reading.js";
import { withPartActions } from "./parts.js";

const picture = byId("donor-picture");
/** Of the read that is under way, if any. */
let controller = null;
/** {name, image, at?}: all that is needed to read the donor again with another model. */
let file = null;

/** An outlined object as it is taken. The server outlines it anew if anything goes along with it. */
function taken(step, slot) {
  const group = groupOf(step, slot);
  const whole = group.length > 1 && { cut: undefined, selector: { box: slot.bounds }, bounds: boundsOf(group) };
  return { takenAs: slot.key, carries: undefined, wider: undefined, isOpen: undefined, ...whole };
}

/** Each object is a part, as are the other slots of each concept together. The first of a part's `indices` is its own. */
function partsOf(step) {
  const { source } = step;
  const prompt = step.prompt.map((slot) => ({
    ...slot,
    strokes: strokesOf(step, slot),
    ...(hasPixelSlots(source) && { donor: source }),
    ...(source.outlines && slot.centre && taken(step, slot)),
  }));
  return prompt.flatMap((slot, index) => {
    const { concept, centre } = slot;
    if (slot.person) return [{ concept, indices: [index], slots: [{ ...slot, own: false, cut: ownPartId(step, slot), origin: source.id }] }];
    if (centre) return [{ concept, indices: indicesOfGroup(step, step.prompt[index]), slots: [slot] }];
    const indices = indicesOf(prompt, concept);
    return indices[0] === index ? [{ concept, indices, slots: indices.map((each) => prompt[each]) }] : [];
  });
}

/** The file as the current model reads it. Emits "change" when it has another step, and "choice" when another object is chosen. */
class Donor extends Emitter {
  step = null;
  regions = null;
  parts = [];
  /** The key of the object that was last taken or outlined, which the donor's tools correct. */
  chosenKey = null;

  get chosenPart() {
    return this.parts.find(({ slots: [{ key, centre }] }) => centre && key === this.chosenKey);
  }

  show(step = null, regions = null, chosenKey = null) {
    Object.assign(this, { step, regions, chosenKey, parts: step ? partsOf(step) : [] });
    this.emit("change");
  }

  choose(key) {
    this.chosenKey = key;
    this.emit("choice");
  }
}

export const donor = new Donor();

/** `read` gives the file as a Blob. */
export function openDonor(name, read) {
  load(name, async () => toBase64(await read()));
  panel.show("donor");
}

/** `getImage` gives the file as base64, and `at` is a point on the person to borrow from. */
const load = (name, getImage, at) =>
  keepTrying(`Could not open “${name}” as the donor`, async () => {
    controller?.abort();
    controller = new AbortController();
    const { signal } = controller;
    const onProgress = (progress) => signal.aborted || showReading("donor-status", { name, progress });
    onProgress();
    try {
      const { model } = session;
      const read = (original) => readFile(model.name, { name, original, at }, signal, onProgress);
      let step = await read(await getImage());
      // A recipe brings its own model, whose slots are of no use here. The working copy has no recipe.
      if (step.source.modelId !== model.id) step = await read(step.picture);
      const regions = await regionsOf(step);
      if (signal.aborted) return;
      clearError();
      donorPictures.set(step.source.id, { picture: step.picture, frame: step.source.frame });
      const newFile = can(model, "keep_pixels") ? { name, image: step.source.original, at } : { name, image: step.picture };
      set(newFile, step, regions);
    } finally {
      if (controller?.signal === signal) {
        controller = null;
        showReading("donor-status", null);
      }
    }
    rereadIfStale();
  });

/** Reads the file again, once it is in view, after a reload or a change of model or of its weights. */
function rereadIfStale() {
  const { model } = session;
  if (!file || !model || (donor.step && modelOf(donor.step).id === model.id && !isStale(donor.step))) return;
  donor.show();
  const { name, image, at } = file;
  if (panel.view === "donor" && !controller) load(name, () => image, at);
}

function set(newFile, step, regions) {
  file = newFile;
  saveDonor(file).catch(() => pictures.problem || notify("The donor could not be stored, so a reload will put it away."));
  donor.show(step, regions);
}

function outlineChosen() {
  const part = donor.step?.source.outlines && donor.chosenPart;
  setShown("donor-outline", part);
  if (part) donor.regions.highlight(part.indices, byId("donor-outline"), 0);
}

function render() {
  setShown("donor", donor.step);
  setShown("donor-help", !donor.step);
  if (!donor.step) return;
  const { step, regions, parts } = donor;
  const { source } = step;
  picture.src = pngUrl(step.picture);
  picture.alt = `The donor: ${source.name}`;
  setText("donor-warnings", source.warnings.join(" ").replaceAll("`", ""));
  showPeople("donor-people", source, "Borrow from", (at) => load(source.name, () => source.original, at));
  const items = parts.map((part) => {
    const label = library.nameIn(step.prompt, part.indices[0]);
    const attributes = { "data-part": part.concept, "aria-label": `Take ${label} from the donor` };
    const control = button(attributes, span("cut-out", regions.cutOut(part.indices)), span("card-name", label));
    control.addEventListener("pointerdown", () => donor.choose(part.slots[0].key));
    return listItem(withPartActions(control, part));
  });
  fill("donor-parts", items);
}

onClick("remove-donor", () => {
  controller?.abort();
  set(null);
  byId("open-donor").focus();
});

loadDonor().then((saved) => {
  file ??= saved;
  rereadIfStale();
});
panel.on("change", rereadIfStale);
session.on("step", rereadIfStale);
library.on("concepts", render);
donor.on("change", render);
donor.on("change choice", outlineChosen);
