// The server's models, as GET /models lists them. `modelList` emits "change" when they are others, and
// "damage" with the damaged things that the server is not using.

import { api } from "../api/client.js";
import { Emitter } from "./emitter.js";

/** A model's entry stays the same object for as long as nothing about it changes. */
export const models = [];
export const modelList = new Emitter();

/** By its text, every entry since the page was loaded. */
const seen = new Map();
/** Whether other people can reach the server, and so see what is kept and saved on it. */
export let isShared = false;
/** How many lists have been asked for, and which of them is in use. A slow one must not replace a later one. */
let asked = 0;
let taken = 0;

function remembered(model) {
  const text = JSON.stringify(model);
  if (!seen.has(text)) seen.set(text, model);
  return seen.get(text);
}

export async function refreshModels() {
  const turn = ++asked;
  const listed = await api.models();
  if (turn < taken) return;
  taken = turn;
  isShared = Boolean(listed.shared);
  modelList.emit("damage", listed.set_aside ?? []);
  const now = listed.models.map(remembered);
  if (now.length === models.length && now.every((model, index) => model === models[index])) return;
  models.splice(0, Infinity, ...now);
  modelList.emit("change");
}

export const isShipped = ({ id }) => id.startsWith("shipped-");

export const modelNamed = (name) => models.find((model) => model.name === name);

/** A model whose id is gone may be back under its name with its weights. With no id, either will do. */
function findAmong(some, { modelId, model: name, fingerprint }) {
  const alike = some.filter((model) => model.fingerprint === fingerprint);
  const named = (model) => model.name === name;
  const found = some.find(({ id }) => id === modelId) ?? alike.find(named);
  return found ?? (modelId ? undefined : (alike[0] ?? some.find(named)));
}

/** The server's model of a source or of a picture's entry, whatever it is called by now. */
export const listedModel = (source) => findAmong(models, source);

/** The model of a step or a recipe, even if the server has lost it since. */
export const modelOf = ({ source }) => listedModel(source) ?? findAmong([...seen.values()].toReversed(), source);

/** Whether a step's slots meant something else when they were read, so that its model would now draw nonsense. */
export function isStale({ source }) {
  const model = listedModel(source);
  return Boolean(model) && (source.revision ? model.revision !== source.revision : model.fingerprint !== source.fingerprint);
}

/** Whether a model has one of the abilities that docs/api.md lists. */
export const can = (model, ability) => Boolean(model?.abilities.includes(ability));

/** Whether a model edits the parts of a subject, such as a head, with one slot for each concept. */
export const editsParts = (model) => can(model, "keep_pixels") && !can(model, "outline");

/** The model whose library has the parts of people, for one that outlines objects. */
export const modelOfPortraits = () => models.find(({ id }) => id === "shipped-portraits");

/** A model that welcomes any picture, if the server has one. */
export const modelForAnyPicture = () => models.find((model) => can(model, "outline"));
