// The faces of a photograph that shows several people, of whom one is chosen.

import { byId, element, refill } from "./elements.js";
import { exported } from "./export.js";
import { around, decode, toBlob } from "./images.js";
import { isEdited } from "../state/steps.js";

const FACE = { side: 96, zoom: 0.6 };

/** Fills `group` with a button for each person of a source, from left to right. `choose` is given their centre. */
export async function offerPeople(group, source, verb, choose) {
  const people = source?.people ?? [];
  group.hidden = people.length < 2;
  if (group.hidden || group.dataset.source === source.id) return;
  group.dataset.source = source.id;
  const picture = await decode(source.picture);
  if (group.dataset.source !== source.id) return;
  const buttons = people
    .toSorted((a, b) => a.centre[0] - b.centre[0])
    .map(({ centre, box, chosen }, index) => {
      const label = `${verb} person ${index + 1}`;
      const attributes = { type: "button", title: label, "aria-label": label, "aria-pressed": chosen };
      return element("button", { ...attributes, onclick: () => chosen || choose(centre) }, around(picture, box, FACE).canvas);
    });
  refill(group.lastElementChild, buttons);
}

export function mountPeople(session) {
  async function choose(at) {
    const step = await session.settled();
    const { name, original, model } = step.source;
    // What was done to one person becomes part of the picture in which the next is edited.
    const read = async () => toBlob(isEdited(step) ? await exported(step, { recipe: false }) : original);
    session.open(name, read, model, at);
  }
  session.addEventListener("step", () => offerPeople(byId("people"), session.step.source, "Edit", choose));
}
