// The head that the library's parts are ranked for, and tried on.

import { anchorIn, shapeOf } from "./masks.js";
import { homeOf, idOf, personMeant } from "./people.js";

/**
 * The head of a step's person with that key, or else of its main one: {id, image, point}, where `point()` resolves to a
 * point on them in that image. It is null if there is nobody, or if they are the library's.
 */
export function headIn(step, key) {
  const { source } = step;
  if (!source.outlines) return { id: source.id, image: source.picture, point: async () => source.at };
  const person = personMeant(step, key);
  if (!person?.selector) return null;
  const own = person.donor ?? source;
  const mask = step.lifted.find(({ cut }) => cut === person.cut)?.mask;
  // A person's middle may lie on someone who stands in front of them.
  const find = async () => (mask && anchorIn(await shapeOf(mask))) ?? homeOf(step, person);
  let found;
  return { id: `${own.id}/${idOf(person)}`, image: own.picture, point: () => (found ??= find()) };
}
