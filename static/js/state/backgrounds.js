// What stays of a picture when its own background goes, for a model that outlines objects.

import { library } from "./library.js";
import { objectWithKey, objectsOf } from "./objects.js";
import { groupOf, isUntouched } from "./outlines.js";
import { gathered, withSubject } from "./outlining.js";
import { partsOfPerson } from "./people.js";

/**
 * Resolves to {recipe, news}. The object that is `selected` stays, or else the subject, and so does whatever has been
 * added, changed or locked. The news says what went.
 */
export async function withoutBystanders(step, selected, signal) {
  const isSelected = objectWithKey(step, selected);
  const { recipe, keys } = isSelected
    ? { recipe: await gathered(step, selected, signal), keys: [selected] }
    : await withSubject(step, signal);
  const objects = objectsOf(recipe);
  // With no subject, there is no telling which of them the picture is of.
  if (keys.length === 0) return { recipe };
  const isChanged = (slot) => slot.colour || !isUntouched(recipe, slot) || partsOfPerson(recipe, slot).length > 0;
  const isMeant = (slot) => keys.includes(slot.key) || recipe.locks.includes(slot.key) || isChanged(slot);
  const kept = objects.filter(isMeant).flatMap((slot) => groupOf(recipe, slot));
  const dropped = objects.filter((slot) => !kept.includes(slot));
  if (dropped.length === 0) return { recipe };
  const stays = `${isSelected ? "selection" : "subject"}: ${library.listOf(objects.filter(({ key }) => keys.includes(key)))}`;
  const advice = isSelected ? "" : " To keep another, undo, and select or lock it.";
  return {
    recipe: { ...recipe, prompt: recipe.prompt.filter((slot) => !dropped.includes(slot)) },
    news: `Kept the ${stays}. Dropped with the old background: ${library.listOf(dropped)}.${advice}`,
  };
}
