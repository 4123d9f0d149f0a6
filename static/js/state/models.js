// The server's models, as GET /models lists them. `modelList` emits "change" when they are others, and
// "damage" with the damaged things that the server is not using.

import { api } from "../api/client.js";
import { Emitter } from "./emitter.js";

/** A model's entry stays the same object for as long as nothing about it changes. */
export const models = [];
export const modelList = new Emitter();

/** By name, the last entry of every model since the page was loaded. */
const seen = new Map();

export async function refreshModels() {
  const isSame = (model) => JSON.stringify(seen.get(model.name)) === JSON.stringify(model);
  const listed = await api.models();
  modelList.emit("damage", listed.set_aside ?? []);
  const now = listed.models.map((model) => (isSame(model) ? seen.get(model.name) : model));
  if (now.length === models.length && now.every((model, index) => model === models[index])) return;
  for (const model of now) seen.set(model.name, model);
  models.splice(0, Infinity, ...now);
  modelList.emit("change");
}

/** Lets the steps of a renamed model find it before the server's list has arrived. */
export function expectRenamed(name, newName) {
  if (seen.has(name)) seen.set(newName, { ...seen.get(name), name: newName });
}

export const modelNamed = (name) => models.find((model) => model.name === name);

/** The model of a step or a recipe, even if the server has lost it since. */
export const modelOf = ({ source }) => seen.get(source.model);

/** Whether a step's slots were read by other weights than its model has now, with which they would draw nonsense. */
export function isStale({ source }) {
  const model = modelNamed(source.model);
  return Boolean(model) && model.fingerprint !== source.fingerprint;
}

/** Whether a model has one of the abilities that docs/api.md lists. */
export const can = (model, ability) => Boolean(model?.abilities.includes(ability));

/** Whether a model edits the parts of a subject, such as a head, with one slot for each concept. */
export const editsParts = (model) => can(model, "keep_pixels") && !can(model, "outline");

/** A model that welcomes any picture, if the server has one. */
export const modelForAnyPicture = () => models.find((model) => can(model, "outline"));
