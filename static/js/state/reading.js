// Has a model read a file, which gives the first step of editing it.

import { api } from "../api/client.js";
import { can, isStale, modelNamed, modelOf, refreshModels } from "./models.js";
import { minBy, objectsOf } from "./objects.js";
import { carriedLocks, lockedSlots, newId } from "./prompt.js";
import { setup } from "./setup.js";
import { idsOf, openedStep, withOutlines, withPixels } from "./steps.js";

// A photograph is worked on at a size that is sharp on the stage.
export const PHOTO_SIDE = 1024;
const POLL_MS = 250;

const keepsPixels = (name) => can(modelNamed(name), "keep_pixels");

const outlines = (name) => can(modelNamed(name), "outline");

/** Opens a picture, and tells `onProgress` of each {stage, share} meanwhile. */
async function openWithProgress(body, signal, onProgress) {
  const ticket = newId();
  let reading = true;
  const poll = async () => {
    // The request itself reports a failure.
    const progress = await api.progress(ticket).catch(() => null);
    if (!reading) return;
    if (progress?.stage) onProgress?.(progress);
    setTimeout(poll, POLL_MS);
  };
  setTimeout(poll, POLL_MS);
  try {
    return await api.open({ ...body, ticket }, signal);
  } finally {
    reading = false;
  }
}

/**
 * `file` is {name, original, at?, frame?}, where `at` is a point on the person to read, and `frame` the square that a
 * drawn model reads. A file that carries a recipe is read by the recipe's model. It waits for the model's downloads.
 */
export async function readFile(wanted, file, signal, onProgress) {
  if (can(modelNamed(wanted), "download")) await setup.ready(wanted);
  const open = (model, image, at) => {
    const body = { model, image, ...(keepsPixels(model) ? { max_size: PHOTO_SIDE, at } : { frame: file.frame }) };
    return outlines(model) ? openWithProgress(body, signal, onProgress) : api.open(body, signal);
  };
  let reply = await open(wanted, file.original, file.at);
  const { model } = reply;
  // The model may be newer than this page's list, or have changed since.
  if (modelNamed(model)?.id !== reply.model_id || modelNamed(model).revision !== reply.revision) await refreshModels();
  if (keepsPixels(model) !== keepsPixels(wanted)) reply = await open(model, file.original);
  if (!keepsPixels(model)) return openedStep(newId(), file, reply);
  // A photograph's recipe only names the model and the person: its parts are read afresh.
  const step = openedStep(newId(), file, { ...reply, restored: false });
  // A slot's id is valid only for the pixels that it was read from, so a reduced copy is read too.
  const { people, width, height, picture } = reply;
  const isReduced = Math.max(width, height) > PHOTO_SIDE;
  if (outlines(model)) {
    // The server does that while the user looks at the picture. If it fails, the first edit asks again.
    if (isReduced) api.open({ model, image: picture, max_size: PHOTO_SIDE }).catch(() => {});
    return withOutlines(step, reply);
  }
  const at = people.find(({ chosen }) => chosen)?.centre;
  const working = isReduced ? await open(model, picture, at) : reply;
  const ids = { original: idsOf(reply), picture: idsOf(working, idsOf(reply)) };
  return withPixels(step, { at, people, ids }, modelNamed(model).featured_concept);
}

/** A step whose model has changed, with its slots read from what it shows. It keeps its label and locks. */
export async function readAgain(step, signal) {
  const { source, picture, label, seed, temperature } = step;
  const { name, at, frame } = source;
  const original = picture === source.picture ? source.original : picture;
  const fresh = await readFile(modelOf(step).name, { name, original, at, frame }, signal);
  if (isStale(fresh)) throw new Error("It keeps changing. Come back to this step in a while.");
  const nearest = ([x, y]) => minBy(objectsOf(fresh), ({ centre: [u, v] }) => Math.hypot(x - u, y - v))?.key ?? [];
  const objects = lockedSlots(step).flatMap(({ centre }) => (centre ? nearest(centre) : []));
  return { ...fresh, label, seed, temperature, locks: [...new Set([...carriedLocks(step, fresh.prompt), ...objects])] };
}
