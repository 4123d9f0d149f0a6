// The faces of a photograph that shows several people, of whom one is chosen.

import { defineEdit, modelOf, readFile, session } from "../state/index.js";
import { button, byId, refill } from "./elements.js";
import { exported } from "./export.js";
import { cropAround, decode } from "./images.js";

const FACE = { side: 96, zoom: 0.6 };

/** Fills the group `id` with a button for each person of a source, from left to right. `choose` is given their centre. */
export async function showPeople(id, source, verb, choose) {
  const group = byId(id);
  const { people = [] } = source;
  group.hidden = people.length < 2;
  if (group.hidden || group.dataset.source === source.id) return;
  group.dataset.source = source.id;
  const picture = await decode(source.picture);
  if (group.dataset.source !== source.id) return;
  const buttons = people
    .toSorted((a, b) => a.centre[0] - b.centre[0])
    .map(({ centre, box, chosen }, index) => {
      const title = `${verb} person ${index + 1}`;
      const onclick = () => chosen || choose(centre);
      return button({ title, "aria-label": title, "aria-pressed": chosen, onclick }, cropAround(picture, box, FACE).canvas);
    });
  refill(`${id}-faces`, buttons);
}

const choosing = defineEdit("person", async (step, { at }, signal) => {
  const { name, original, picture } = step.source;
  // What was done to one person becomes part of the picture in which the next is edited.
  const file = { name, at, original: step.picture === picture ? original : await exported(step, { recipe: false }) };
  return { step: await readFile(modelOf(step).name, file, signal) };
});

const editPerson = (at) => session.edit(choosing("Chose another person", { at }));

session.on("step", ({ source }) => showPeople("people", source, "Edit", editPerson));
