// A kept slot can be deleted from the library. So where slots keep their pixels, a picture holds the slot's own file as
// its `donor`, and sends that with every request.

import { toBase64 } from "../api/base64.js";
import { api } from "../api/client.js";
import { modelOf } from "./models.js";
import { hasPixelSlots } from "./steps.js";

const NOT_FOUND = 404;

const lacksFile = ({ id, donor }) => id?.startsWith("kept-") && !donor;

async function withFile(slot, model, files) {
  const fetched = async () => ({ id: slot.id, picture: await toBase64(await api.slotFile(model, slot.id)) });
  if (!files.has(slot.id)) files.set(slot.id, fetched());
  try {
    return { ...slot, donor: await files.get(slot.id) };
  } catch (error) {
    if (error.status !== NOT_FOUND) throw error;
    return slot;
  }
}

/** Resolves to a recipe whose kept slots have their files, unless they are gone already. Calls can share the `files`. */
export async function withKeptFiles(recipe, files = new Map()) {
  if (!hasPixelSlots(recipe.source) || !recipe.prompt.some(lacksFile)) return recipe;
  const { name } = modelOf(recipe);
  return { ...recipe, prompt: await Promise.all(recipe.prompt.map((slot) => (lacksFile(slot) ? withFile(slot, name, files) : slot))) };
}
