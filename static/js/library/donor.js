// A second picture, whose parts can be dragged across.

import { pngUrl, toBase64 } from "../api/base64.js";
import { regionsOf } from "../canvas/regions.js";
import {
  applyPlan, can, hasPixelSlots, indicesOf, isStale, keepTrying, library, loadDonor, modelOf, notify, pictures, planPart,
  readFile, saveDonor, session, strokesOf
} from "../state/index.js";
import { donorPictures } from "../ui/comparison.js";
import { draggable, isDragging } from "../ui/drag.js";
import { button, byId, fill, listItem, listen, onClick, setShown, setText, span } from "../ui/elements.js";
import { clearError } from "../ui/notices.js";
import { panel } from "../ui/panel.js";
import { showPeople } from "../ui/people.js";
import { showReading } from "../ui/reading.js";
import { dragItemOf, withPartActions } from "./parts.js";

const picture = byId("donor-picture");
/** Of the read that is under way, if any. */
let controller = null;
/** {name, image, at?}: all that is needed to read the donor again with another model. */
let file = null;
/** {step, regions, parts}, as the current model reads the file. */
let donor = null;
let highlighted = null;

/** Each object is a part, as are the other slots of each concept together. */
function partsOf(step) {
  const { source } = step;
  const prompt = step.prompt.map((slot) => ({ ...slot, strokes: strokesOf(step, slot), ...(hasPixelSlots(source) && { donor: source }) }));
  return prompt.flatMap(({ concept, centre }, index) => {
    const indices = centre ? [index] : indicesOf(prompt, concept);
    return indices[0] === index ? [{ concept, indices, slots: indices.map((each) => prompt[each]) }] : [];
  });
}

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
      set(newFile, { step, regions, parts: partsOf(step) });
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
  if (!file || !model || (donor && modelOf(donor.step).id === model.id && !isStale(donor.step))) return;
  donor = null;
  render();
  const { name, image, at } = file;
  if (panel.view === "donor" && !controller) load(name, () => image, at);
}

function set(newFile, newDonor) {
  file = newFile;
  donor = newDonor;
  saveDonor(file).catch(() => pictures.problem || notify("The donor could not be stored, so a reload will put it away."));
  render();
}

function highlight(part) {
  if (part === highlighted) return;
  highlighted = part;
  setShown("donor-highlight", part);
  if (part) donor.regions.highlight(part.indices, byId("donor-highlight"));
}

function render() {
  highlight(null);
  setShown("donor", donor);
  setShown("donor-help", !donor);
  if (!donor) return;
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
    return listItem(withPartActions(control, part));
  });
  fill("donor-parts", items);
}

function partUnder(event) {
  const index = donor.regions.under(event, picture);
  return donor.parts.find(({ indices }) => indices.includes(index));
}

listen(picture, {
  pointermove: (event) => isDragging() || highlight(partUnder(event)),
  pointerleave: () => highlight(null),
  click: (event) => applyPlan(planPart(partUnder(event))),
});
draggable(picture, (event) => {
  const part = partUnder(event);
  return dragItemOf(part, donor.regions.cutOut(part.indices));
});
onClick("remove-donor", () => {
  controller?.abort();
  set(null, null);
  byId("open-donor").focus();
});

loadDonor().then((saved) => {
  file ??= saved;
  rereadIfStale();
});
panel.on("change", rereadIfStale);
session.on("step", rereadIfStale);
library.on("concepts", render);
