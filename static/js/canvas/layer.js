// Moves, scales and flips an object in the browser, at the screen's rate, until the server's picture replaces it. It is
// for a model that places pixels. Emits "change" when the object is foreseen elsewhere.

import { pngUrl } from "../api/base64.js";
import { api } from "../api/client.js";
import {
  Emitter, PromptError, applyPlan, boundsOf, can, changeOf, composeRequest, groupOf, indicesOfGroup, objectWithKey, planRemove, session,
  signatureOf, withSlots, workingCopy
} from "../state/index.js";
import { byId, setShown } from "../ui/elements.js";
import { regionsOf } from "./regions.js";
import { pictureDecoded } from "./stage.js";

const PLACING = ["move", "nudge", "resize", "flip"];

export const layer = new Emitter();

/** {picture, key, bounds, flip}: the object that is lifted, as the step had it that it was cut from. */
let lifted = null;
/** The edit that the drag under way would make, if any. */
let dragged = null;
/** {signature, image}: the promise of the last picture that was drawn without an object. */
let plate = {};

/** The object with that key, and the box of all that it carries, as the pending edits and the drag will leave them. */
export function foreseen(key) {
  const { step, picture } = session;
  const slot = step && objectWithKey(step, key);
  if (!slot?.bounds) return undefined;
  let recipe = withSlots(step, [{ ...slot, bounds: boundsOf(groupOf(step, slot)) }]);
  for (const edit of [...picture.edits, dragged].filter((each) => PLACING.includes(each?.kind))) {
    try {
      recipe = changeOf(edit)(recipe);
    } catch (error) {
      if (!(error instanceof PromptError)) throw error;
    }
  }
  return objectWithKey(recipe, key);
}

/** Resolves to the picture without an object. The server keeps that fill for the edit that follows. */
function plateOf(step, slot) {
  const recipe = changeOf(planRemove(slot).edit)(step);
  const signature = JSON.stringify([step.source.id, step.seed, step.brushed, recipe.prompt.map(signatureOf)]);
  if (signature !== plate.signature) plate = { signature, image: api.compose(composeRequest(recipe, workingCopy)).then(({ image }) => image) };
  return plate.image;
}

async function lift(key) {
  const { step, picture } = session;
  const slot = objectWithKey(step, key);
  const mine = { picture, key, bounds: boundsOf(groupOf(step, slot)), flip: slot.flip };
  lifted = mine;
  setShown("lifted", false);
  const regions = await regionsOf(step);
  if (lifted !== mine) return;
  regions.separate(indicesOfGroup(step, slot), byId("lifted-object"), byId("lifted-hole"));
  setShown("lifted-plate", false);
  setShown("lifted", true);
  // A key's edit is drawn as soon as a plate would be. Without one, the blur in the hole stays.
  const image = dragged && step.prompt.length > 1 && (await plateOf(step, slot).catch(() => void (plate = {})));
  if (!image || lifted !== mine) return;
  byId("lifted-plate").src = pngUrl(image);
  setShown("lifted-plate", true);
}

function place({ bounds, flip }) {
  const [left, top, right, bottom] = lifted.bounds;
  const { style } = byId("lifted-object");
  const isMirrored = Boolean(flip) !== Boolean(lifted.flip);
  const scale = (bounds[3] - bounds[1]) / (bottom - top);
  style.transformOrigin = `${50 * (left + right)}% ${50 * (top + bottom)}%`;
  style.translate = `${50 * (bounds[0] + bounds[2] - left - right)}% ${50 * (bounds[1] + bounds[3] - top - bottom)}%`;
  style.scale = `${isMirrored ? -scale : scale} ${scale}`;
}

/** The key of the object that is being placed, by the drag or else by the next pending edit. */
function placedKey() {
  const edit = dragged ?? session.picture?.edits[0];
  return can(session.model, "transform") && PLACING.includes(edit?.kind) && edit.args.slot.key;
}

async function update() {
  const slot = foreseen(placedKey());
  if (slot) {
    if (lifted?.key !== slot.key || lifted.picture !== session.picture) lift(slot.key);
    place(slot);
  }
  layer.emit("change");
  if (slot || !lifted) return;
  lifted = null;
  await pictureDecoded();
  if (!lifted) setShown("lifted", false);
}

function showDragged(edit) {
  dragged = edit;
  update();
}

/** Like `dragHandlers`, for a drag that the layer follows. `shownAt(event)` is the plan that it shows, wherever that is. */
export const layerHandlers = (planAt, shownAt) => ({
  start: () => () => showDragged(null),
  over(zone, event) {
    showDragged(shownAt(event).edit);
    return planAt(zone, event)?.caption;
  },
  drop(zone, event) {
    const plan = planAt(zone, event);
    dragged = null;
    if (plan) applyPlan(plan);
  },
});

session.on("change", update);
