// Has a model read a file, which gives the first step of editing it.

import { api } from "../api/client.js";
import { idsOf, openedStep, withPixels } from "./steps.js";

// A photograph is worked on at a size that is sharp on the stage.
const SHARP = 1024;

// `crypto.randomUUID` is missing from pages that are served to another machine over plain HTTP.
export const newId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

/**
 * `file` is {name, original, at?}, where `at` is a point on the person to read. A file that carries a recipe is
 * read by the recipe's model, which is among `models`.
 */
export async function readFile(models, model, file, signal) {
  const keepsPixels = (name) => models.some((known) => known.name === name && known.keeps_pixels);
  const open = (name, image, at) => api.open(name, image, signal, keepsPixels(name) && { max_size: SHARP, at });
  let reply = await open(model, file.original, file.at);
  if (keepsPixels(reply.model) !== keepsPixels(model)) reply = await open(reply.model, file.original);
  if (!keepsPixels(reply.model)) return openedStep(newId(), file, reply);
  // A photograph's recipe only names the model and the person: its parts are read afresh.
  const step = openedStep(newId(), file, { ...reply, restored: false });
  // A slot's id holds for the very pixels that it was read from, so a reduced copy is read too.
  const at = reply.people.find(({ chosen }) => chosen)?.centre;
  const working = Math.max(reply.width, reply.height) > SHARP ? await open(reply.model, reply.picture, at) : reply;
  const ids = { original: idsOf(reply), picture: idsOf(working, idsOf(reply)) };
  return withPixels(step, { at, people: reply.people, ids });
}
