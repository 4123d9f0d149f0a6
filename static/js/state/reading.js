// Has a model read a file, which gives the first step of editing it.

import { api } from "../api/client.js";
import { can, modelNamed } from "./models.js";
import { newId } from "./prompt.js";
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
 * `file` is {name, original, at?}, where `at` is a point on the person to read. A file that carries a recipe is
 * read by the recipe's model.
 */
export async function readFile(wanted, file, signal, onProgress) {
  const open = (model, image, at) => {
    const body = { model, image, ...(keepsPixels(model) && { max_size: PHOTO_SIDE, at }) };
    return outlines(model) ? openWithProgress(body, signal, onProgress) : api.open(body, signal);
  };
  let reply = await open(wanted, file.original, file.at);
  const { model } = reply;
  if (keepsPixels(model) !== keepsPixels(wanted)) reply = await open(model, file.original);
  if (!keepsPixels(model)) return openedStep(newId(), file, reply);
  // A photograph's recipe only names the model and the person: its parts are read afresh.
  const step = openedStep(newId(), file, { ...reply, restored: false });
  if (outlines(model)) return withOutlines(step, reply);
  // A slot's id is valid only for the pixels that it was read from, so a reduced copy is read too.
  const { people, width, height, picture } = reply;
  const at = people.find(({ chosen }) => chosen)?.centre;
  const working = Math.max(width, height) > PHOTO_SIDE ? await open(model, picture, at) : reply;
  const ids = { original: idsOf(reply), picture: idsOf(working, idsOf(reply)) };
  return withPixels(step, { at, people, ids }, modelNamed(model).featured_concept);
}
