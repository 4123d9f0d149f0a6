// What can be done with a part, be it a tile, a variation or a donor's: dragging, clicking and previewing it.

import { planComplete } from "../canvas/complete.js";
import { dragHandlers } from "../canvas/dragging.js";
import * as preview from "../canvas/preview.js";
import { aim } from "../canvas/stage.js";
import { applyPlan, library, planPart, session } from "../state/index.js";
import { draggable } from "../ui/drag.js";
import { isHover, listen } from "../ui/elements.js";

/** The item that `draggable` drags. */
export function dragItemOf(part, image) {
  const planAt = (zone, event) => {
    if (zone === "complete") return planComplete({ edit: planPart(part, {}).edit });
    return zone && planPart(part, zone === "picture" ? aim(event) : {});
  };
  return { kind: "part", image, ...dragHandlers(planAt, !library.isObject(part.concept) && planPart(part)) };
}

/** Makes a button stand for a part, and returns the button. */
export function withPartActions(button, part) {
  const change = (recipe) => planPart(part).change(recipe);
  const hide = () => preview.hide(change);
  draggable(button, () => dragItemOf(part, button.querySelector("img, canvas")));
  listen(button, {
    click: () => {
      applyPlan(planPart(part));
      // After a click, a preview of one more object would look like the result.
      preview.markApplied(change);
    },
    // On a move, not on entry: tiles that scroll under a resting pointer have not been asked for.
    pointermove: (event) => isHover(event) && preview.show(change),
    pointerleave: hide,
    // A press is about to become an edit, which should find the server idle.
    pointerdown: preview.cancelTimer,
    focus: () => button.matches(":focus-visible") && preview.show(change),
    blur: hide,
  });
  return button;
}

/** Marks a tile or a variation as current if its slot is in the prompt. */
export function markIfInPrompt(tile) {
  const id = tile.dataset.slotId ?? tile.dataset.variation;
  tile.ariaCurrent = session.step.prompt.some((slot) => slot.id === id);
}

session.on("step", () => document.querySelectorAll(".tile").forEach(markIfInPrompt));
