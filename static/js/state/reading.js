// Has a model read a file, which gives the first step of editing it.

import { api } from "../api/client.js";
import { can, modelNamed } from "./models.js";
import { newId } from "./prompt.js";
import { idsOf, openedStep, withPixels } from "./steps.js";

// A photograph is worked on at a size that is sharp on the stage.
const PHOTO_SIDE = 1024;

const keepsPixels = (name) => can(modelNamed(name), "keep_pixels");

/**
 * `file` is {name, original, at?}, where `at` is a point on the person to read. A file that carries a recipe is
 * read by the recipe's model.
 */
export async function readFile(wanted, file, signal) {
  const open = (model, image, at) => api.open({ model, image, ...(keepsPixels(model) && { max_size: PHOTO_SIDE, at }) }, signal);
  let reply = await open(wanted, file.original, file.at);
  const { model } = reply;
  if (keepsPixels(model) !== keepsPixels(wanted)) reply = await open(model, file.original);
  if (!keepsPixels(model)) return openedStep(newId(), file, reply);
  // A photograph's recipe only names the model and the person: its parts are read afresh.
  const step = openedStep(newId(), file, { ...reply, restored: false });
  // A slot's id is valid only for the pixels that it was read from, so a reduced copy is read too.
  const { people, width, height, picture } = reply;
  const at = people.find(({ chosen }) => chosen)?.centre;
  const working = Math.max(width, height) > PHOTO_SIDE ? await open(model, picture, at) : reply;
  const ids = { original: idsOf(reply), picture: idsOf(working, idsOf(reply)) };
  return withPixels(step, { at, people, ids }, modelNamed(model).featured_concept);
}
