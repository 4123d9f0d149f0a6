// The picture's own objects: dragging them about, and the keys that move and remove them.

import { draggable, isDragging } from "../ui/drag.js";
import { byId, isCovered, isTyping } from "../ui/elements.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** The plan that a key has for a slot, if any. */
export function planOfKey(plans, slot, { key, altKey, ctrlKey, metaKey }) {
  if (altKey || ctrlKey || metaKey) return null;
  if (["Delete", "Backspace"].includes(key)) return plans.remove(slot);
  return slot.centre && key in DIRECTIONS ? plans.nudge(slot, DIRECTIONS[key]) : null;
}

export function mountMoving({ session, stage, selection, plans, carrying, completer }) {
  draggable(byId("picture"), (press) => {
    const { point: from, slot } = stage.aim(press);
    if (!slot?.centre) return null;
    const planAt = (zone, event) => {
      if (zone === "complete") return completer.aroundSlot(slot);
      if (zone === "prompt") return null;
      if (zone !== "picture") return plans.remove(slot);
      const { point } = stage.aim(event);
      return plans.move(slot, slot.centre.map((fraction, axis) => fraction + point[axis] - from[axis]));
    };
    const handling = carrying.handling(planAt);
    const lift = () => {
      selection.set(slot.key);
      return handling.lift();
    };
    return { kind: "object", firm: true, ...stage.lifted(slot), ...handling, lift };
  });

  window.addEventListener("keydown", (event) => {
    if (!session.step || event.defaultPrevented || isDragging() || isTyping(event) || isCovered()) return;
    if (event.key === "Escape") return selection.set(null);
    // With nothing selected, Delete takes the object under the pointer, and the arrows still scroll the page.
    const slot = selection.slot ?? (event.key in DIRECTIONS ? null : stage.pointedAt);
    const plan = slot?.centre && planOfKey(plans, slot, event);
    if (!plan) return;
    event.preventDefault();
    session.edit(plan.label, plan.change);
  });
}
