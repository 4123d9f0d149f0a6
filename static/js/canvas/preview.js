// Shows, over the picture, what a change would look like. A preview is drawn on a small copy after a short
// rest, one at a time and never during an edit, so it cannot queue up ahead of one. A photograph's is the edit
// itself, on the working copy that the server has read already. A change is a pure function from recipe to recipe.

import { pngUrl } from "../api/base64.js";
import { api } from "../api/client.js";
import { Emitter, composeRequest, drawPreview, hasPixelSlots, session } from "../state/index.js";
import { drags, isDragging } from "../ui/drag.js";
import { byId } from "../ui/elements.js";
import { smallCopy } from "../ui/images.js";
import { pictureDecoded } from "./stage.js";

const REST_MS = 110;
// Long enough to cross the gap between two tiles without a flash of the unchanged picture.
const LINGER_MS = 90;
const CACHED_SMALL = 100;
const CACHED_FULL = 24;

const layer = byId("preview");
/** The current step's previews, by `session.outcome`. One that failed is null. */
const cache = new Map();
let wanted = null;
let applied = null;
let timer;
let wasBusy = false;
let small;

/** Emits "change" when the server `isDrawing` a preview, and when it no longer is. */
export const previews = Object.assign(new Emitter(), { isDrawing: false });

function setDrawing(isDrawing) {
  previews.isDrawing = isDrawing;
  previews.emit("change");
}

export function show(change) {
  if (change === wanted || change === applied || isDragging()) return;
  wanted = change;
  schedule();
}

export function hide(change) {
  if (change === applied) applied = null;
  else if (change !== wanted) return;
  if (wanted && change !== wanted) return;
  wanted = null;
  cancelTimer();
  timer = setTimeout(() => session.busy || isDragging() || clear(), LINGER_MS);
}

/** The change has been made, and is not shown again until it has been hidden. */
export function markApplied(change) {
  applied = change;
  wanted = null;
}

export const cancelTimer = () => clearTimeout(timer);

export function showPicture(picture) {
  layer.src = pngUrl(picture);
  layer.hidden = false;
}

export function clear() {
  cancelTimer();
  wanted = null;
  layer.hidden = true;
}

function schedule() {
  cancelTimer();
  timer = setTimeout(update, cache.has(session.outcome(wanted)) ? 0 : REST_MS);
}

async function update() {
  const { step, busy } = session;
  if (!wanted || busy) return;
  const outcome = session.outcome(wanted);
  const cached = cache.get(outcome);
  if (!outcome || cached === null) {
    layer.hidden = true;
  } else if (cached) {
    showPicture(cached);
  } else if (!previews.isDrawing) {
    setDrawing(true);
    // A preview that fails is not worth a message: the edit itself will say what is wrong.
    const picture = await draw(wanted(step)).catch(() => null);
    setDrawing(false);
    if (cache.size >= (hasPixelSlots(step.source) ? CACHED_FULL : CACHED_SMALL)) cache.clear();
    if (session.step.id === step.id) cache.set(outcome, picture);
    if (wanted) schedule();
  }
}

async function draw(recipe) {
  const { source } = recipe;
  if (hasPixelSlots(source)) return drawPreview(recipe);
  if (small?.source !== source) small = { source, image: await smallCopy(source.picture) };
  return (await api.compose(composeRequest(recipe, () => small))).image;
}

drags.on("start", clear);
session.on("step", () => cache.clear());
session.on("change", async () => {
  const finished = wasBusy;
  wasBusy = session.busy;
  if (session.busy) return;
  // A clicked preview stays until the real picture can take its place.
  if (finished) await pictureDecoded();
  layer.hidden = true;
  if (wanted) schedule();
});
