// The picture itself: showing it, and finding, highlighting and picking its slots.

import { pngUrl } from "../api/base64.js";
import { can, indicesOfGroup, isGround, library, selection, session } from "../state/index.js";
import { drags, isDragging } from "../ui/drag.js";
import { byId, listen, pointIn, setShown, setText, setWarnings } from "../ui/elements.js";
import { panel } from "../ui/panel.js";
import { showReading } from "../ui/reading.js";
import { regionsOf } from "./regions.js";

// Points are rounded to this many places across, so that a trembling hand does not ask for one drawing after another.
const PLACES = 100;

export const picture = byId("picture");
/** The current step's, once they are decoded. */
let regions = null;
/** The id of the step that they are of. The selection hears of a new step first. */
let regionsId = null;
/** The last event of a mouse that is over the picture. */
let pointer = null;
let highlighted = "";

/** Resolves once the current picture can be painted. Slower work waits for this. */
export const pictureDecoded = () => picture.decode().catch(() => {});

export const isMovable = (slot) => Boolean(slot?.centre) && can(session.model, "move");

/** Where a pointer event is: {point, slot}. Beside the picture there is no slot. */
export function aim(event) {
  const point = pointIn(picture, event);
  const inside = point.every((fraction) => fraction >= 0 && fraction <= 1);
  const slot = inside ? session.step?.prompt[regions?.under(event, picture)] : undefined;
  return { point: point.map((fraction) => Math.round(fraction * PLACES) / PLACES), slot };
}

/** The tool that a pointer event asks for: by its Shift or Alt key, or else the one that is pressed. */
export const toolOf = ({ shiftKey, altKey }, pressed) => (altKey ? "exclude" : shiftKey ? "include" : pressed);

export const hoveredSlot = () => pointer && aim(pointer).slot;

/** An object that `aim` found, cut out where it stands: the `image` and `box` of a dragged item (see ui/drag.js). */
export function cutOutInPlace(slot) {
  const indices = indicesOfGroup(session.step, slot);
  return { image: regions.cutOut(indices), box: regions.boxOf(indices, picture) };
}

/** Highlights those slots of the prompt, and no others. */
export async function highlight(indices = []) {
  const { step } = session;
  const wanted = indices.join();
  if (wanted === highlighted) return;
  highlighted = wanted;
  if (wanted) {
    const found = await regionsOf(step);
    if (highlighted !== wanted || session.step.id !== step.id) return;
    found.highlight(indices, byId("highlight"));
    setText("part-name", library.nameIn(step.prompt, indices[0]));
  }
  setShown("highlight", wanted);
  setShown("part-name", wanted);
}

export const clearHighlight = () => highlight();

function outlineSelection() {
  const slot = regions && regionsId === session.step.id && selection.slot;
  setShown("outline", slot);
  if (slot) regions.highlight(indicesOfGroup(session.step, slot), byId("outline"), 0);
}

/** Waits for a step's regions. Resolves to false if another step is shown by then. */
async function loadRegions(step) {
  const found = await regionsOf(step);
  if (session.step.id !== step.id) return false;
  regions = found;
  regionsId = step.id;
  return true;
}

export async function slotUnder(event) {
  const ready = session.step && !isDragging() && (await loadRegions(session.step));
  return ready && session.step.prompt[regions.under(event, picture)];
}

listen(picture, {
  load: () => byId("frame").style.setProperty("--ratio", picture.naturalWidth / picture.naturalHeight),
  pointermove: async (event) => {
    pointer = event.pointerType === "touch" ? null : event;
    const slot = await slotUnder(event);
    if (!slot || !pointer) return;
    picture.classList.toggle("movable", isMovable(slot));
    // A scene's background is nearly all of it, and would be highlighted nearly all the time.
    highlight(!isGround(slot) || !session.model.object_concept ? indicesOfGroup(session.step, slot) : []);
  },
  pointerleave: () => {
    pointer = null;
    if (!isDragging()) clearHighlight();
  },
  click: async (event) => {
    // See pointing.js.
    if (can(session.model, "outline")) return;
    const slot = await slotUnder(event);
    if (!slot) return;
    // A click on the background first clears the selection.
    if (selection.key && !slot.centre) selection.set(null);
    else panel.browse(slot);
  },
});

session.on("step", async (step) => {
  const { source } = step;
  clearHighlight();
  picture.src = pngUrl(step.picture);
  picture.alt = `The picture being edited: ${source.name}`;
  const original = pngUrl(source.picture);
  if (byId("original").src !== original) byId("original").src = original;
  setText("file-name", source.name);
  setText("file-size", `${source.width} × ${source.height}`);
  setWarnings("warnings", [...new Set([...source.warnings, ...step.warnings])]);
  regions = null;
  outlineSelection();
  await pictureDecoded();
  if (await loadRegions(step)) outlineSelection();
});

session.on("change", () => {
  const { busy, opening } = session;
  byId("frame").ariaBusy = busy;
  setShown("opening", opening);
});
session.on("change progress", () => showReading("opening", session.opening));

selection.on("change", outlineSelection);
drags.on("start end", clearHighlight);
